"""Shintani's failure ladder: where in a sum the errors are."""

from . import config

__all__ = ["config"]
