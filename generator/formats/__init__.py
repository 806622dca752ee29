"""Formats turn a problem into text and read an answer back. Importing this package registers the built-in ones."""

from generator.formats import notations, one_line, rewriting, scratchpads
from generator.formats.base import FORMATS, Format, Plain

__all__ = ["FORMATS", "Format", "Plain", "notations", "one_line", "rewriting", "scratchpads"]
