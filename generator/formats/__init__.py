"""Formats turn a problem into text and read an answer back. Importing this package registers the built-in ones."""

from generator.formats import notations, rewriting
from generator.formats.base import FORMATS, Format, Plain

__all__ = ["FORMATS", "Format", "Plain", "notations", "rewriting"]
