"""`task: carries`. Importing this package registers it."""

from generator.tasks.carries.task import Carries

__all__ = ["Carries"]
