"""`task: ladder`. Importing this package registers it."""

from generator.tasks.ladder.task import Ladder

__all__ = ["Ladder"]
