"""Position schemes that go by each digit's place in its number."""

from . import config

__all__ = ["config"]
