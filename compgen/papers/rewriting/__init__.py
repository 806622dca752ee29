"""Learned rewriting: one model picks a bracket and another solves it, until a number is left."""

from . import config, seen_steps

__all__ = ["config", "seen_steps"]
