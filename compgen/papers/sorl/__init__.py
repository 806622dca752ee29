"""SoRL: a GPT that learns to put abstraction tokens between the tokens of its text."""

from . import config

__all__ = ["config"]
