"""Tasks make problems. Importing this package registers the built-in ones."""

from generator.tasks import digits, expressions, files, published
from generator.tasks.base import TASKS, Task

__all__ = ["TASKS", "Task", "digits", "expressions", "files", "published"]
