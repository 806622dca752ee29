"""Read a user's data file, whatever its format, into problems. The content decides the format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from generator.common import limits
from generator.common.errors import InputError
from generator.common.textfile import decode, read_bytes
from generator.problem import Problem
from generator.readers import delimited, lines, structured
from generator.readers.columns import Columns, InputColumnOnly, column_name
from generator.readers.rows import to_problems
from generator.readers.source import Records, Source


@dataclass
class DataFile:
    problems: list[Problem]
    notes: list[str]  # what was passed over or tidied; nothing else is


def read_problems(path: Path | str, columns: Columns | None = None) -> DataFile:
    source = Source(Path(path), columns or Columns())
    problems = to_problems(_records(source), source)
    if not problems:
        raise InputError(f"{path} holds no rows")
    return DataFile(problems, source.describe_changes())


@dataclass
class Table:
    """A file's rows as it holds them, before any column is given a meaning."""

    path: Path
    rows: list[tuple[int, dict[str, Any]]]  # each with its number, and its values by column
    unit: str  # what the numbers count: "line" or "row"
    notes: list[str]  # what was passed over

    def place(self, number: int) -> str:
        """Return where a row stands, for a message."""
        return f"{self.path}, {self.unit} {number}"


def read_table(path: Path | str, input_column: str | None = None) -> Table:
    """Read any table that `read_problems` reads, whatever its other columns.

    Column names are in lower case, with `_` for spaces. Values are not tidied, and may be empty.
    Numbers in JSON stay text; lists, objects and Parquet's types stay as they are.

    Args:
        path: the file.
        input_column: a column by which to recognise the header; by default, any usual name for inputs.
    """
    source = Source(Path(path), InputColumnOnly(input=input_column))
    rows = [(number, {column_name(key): value for key, value in row.items()}) for number, row in _records(source)]
    return Table(source.path, rows, source.unit, source.describe_changes())


def files_behind(path: Path) -> list[Path]:
    """The files that reading `path` opens: two for a PCFG split."""
    return list(lines.parallel_files(path) or [path])


def _records(source: Source) -> Records:
    if pair := lines.parallel_files(source.path):
        return lines.read_parallel(*pair, source)
    content = read_bytes(source.path, limits.DATA_FILE_BYTES)
    if content.startswith(b"PAR1") or source.suffix == ".parquet":
        return structured.read_parquet(content, source)
    text = decode(content, source.path)
    if not text or text.isspace():
        return iter(())
    for reader in (
        structured.try_json,
        delimited.try_with_header,
        lines.try_scan,
        delimited.try_headerless,
        lines.try_equations,
    ):
        if (records := reader(text, source)) is not None:
            return records
    raise source.columns.not_found(f"{source.path}", delimited.likely_header(text))
