"""Lee et al.'s baseline, which completes the table of sums as a matrix of rank two."""

from . import config

__all__ = ["config"]
