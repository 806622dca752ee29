"""Learned rewriting's format, its step labels and its loop. Importing this package registers the format."""

from generator.formats.rewriting.format import Rewriting

__all__ = ["Rewriting"]
