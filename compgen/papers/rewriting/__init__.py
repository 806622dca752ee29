"""Learned rewriting: one model picks a bracket and another solves it, until a number is left."""

from . import config

__all__ = ["config"]
