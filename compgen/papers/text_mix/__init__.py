"""Lee et al.'s measure of how well a model that is trained on sums and text has learned the text."""

from . import config

__all__ = ["config"]
