"""One small cell that is reused at every node of a tree, given or learned, and trained on final answers."""

from . import config

__all__ = ["config"]
