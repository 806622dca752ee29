"""Quirke et al.'s sub-tasks of addition and subtraction."""

from . import config

__all__ = ["config"]
