"""Tasks make problems. Importing this package registers the built-in ones."""

from generator.tasks import carries, digits, expressions, files, ladder, listops, mcd, published, sequences
from generator.tasks.base import TASKS, Task

__all__ = [
    "TASKS",
    "Task",
    "carries",
    "digits",
    "expressions",
    "files",
    "ladder",
    "listops",
    "mcd",
    "published",
    "sequences",
]
