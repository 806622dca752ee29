"""One small cell that is reused at every node of a given parse tree, and trained on final answers alone."""

from . import config

__all__ = ["config"]
