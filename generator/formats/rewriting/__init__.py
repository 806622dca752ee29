"""Learned rewriting's formats, their step labels and the loop. Importing this package registers the formats."""

from generator.formats.rewriting.column_format import ColumnRewriting
from generator.formats.rewriting.format import Rewriting

__all__ = ["ColumnRewriting", "Rewriting"]
