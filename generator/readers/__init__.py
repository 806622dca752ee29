"""Read a user's data file or DataFrame, whatever its layout, into problems. The content decides the layout."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from generator.arithmetic import Expression, read_number
from generator.common import limits
from generator.common.errors import InputError
from generator.common.textfile import decode, read_bytes, stray_returns, to_text, with_plain_line_ends
from generator.problem import Problem
from generator.readers import lines, structured, tables
from generator.readers.answers import USUAL_ORDER, digit_order, read_back
from generator.readers.checks import select_rows
from generator.readers.columns import Columns, HeaderNames, column_name
from generator.readers.rows import RowReader, to_problems
from generator.readers.source import Location, Records, Source, location_option

if TYPE_CHECKING:
    import pandas as pd

_LAYOUTS = (
    structured.try_json,
    lines.try_scratchpads,
    tables.try_with_header,
    lines.try_scan,
    tables.try_table,
    lines.try_alternating,
    lines.try_equations,
)


@dataclass
class DataFile:
    problems: list[Problem]
    notes: list[str]  # what was passed over or tidied; nothing else is


@dataclass
class Table:
    """A file's rows as it holds them, before any column is given a meaning."""

    path: Path
    rows: list[tuple[int, dict[str, Any]]]  # each with its number, and its values by column
    unit: str  # what the numbers count: "line" or "row"
    notes: list[str]  # what was passed over
    is_delimited: bool = False  # as CSV is, where a blank cell cannot be told from an empty text

    def place(self, number: int) -> str:
        """Return where a row stands, for a message."""
        return f"{self.path}, {self.unit} {number}"


def read_problems(
    path: Path | str | Location, columns: Columns | None = None, plain: bool = False, arithmetic: bool = True
) -> DataFile:
    """Read a split.

    Args:
        path: its file, or a `Location`, which may be typed as a YAML mapping.
        columns: which hold the input and the answer; by default, those with usual names.
        plain: spell arithmetic that is worded, or written in one of our formats, as in 88+907 and 995.
        arithmetic: False keeps every input and answer as text, and works out no facts from them.
    """
    source = Source(Location.of(path), columns or Columns(), arithmetic)
    pair = _parallel_files(source)
    problems = to_problems(lines.read_parallel(*pair, source) if pair else _records(source), source)
    if not problems:
        raise InputError(f"{source.path} holds no rows")
    problems = read_back(problems, source, plain)
    if source.location.rows:
        problems = select_rows(problems, source)
    return DataFile(problems, source.describe_changes())


def stream_arithmetic(
    path: Path | str, columns: Columns, take: Callable[[Problem, Expression], None]
) -> list[str] | None:
    """Read a file of plain arithmetic as `read_problems` does, but hand over each row instead of keeping them all.

    In other files, what a row means can depend on later rows: it may be a title, or have its digits reversed.

    Args:
        path: the file.
        columns: which hold the input and the answer.
        take: is called with each row's problem and expression.

    Returns:
        The file's notes, or None if it turns out to need `read_problems`. The rows taken must then be thrown away.
    """
    source = Source(Location.of(path), columns)
    # A pipe could not be read a second time.
    if not source.path.is_file() or source.location.rows or _parallel_files(source):
        return None
    reader = RowReader(source)
    is_plain = True

    def taken() -> Iterator[Problem]:
        nonlocal is_plain
        for _, problem, expression in reader.read(_records(source)):
            has_number = read_number(problem.answer) is not None
            if not (expression and expression.steps and has_number) or "modulus" in problem.facts:
                is_plain = False
                return
            take(problem, expression)
            yield problem

    order = digit_order(taken())  # this goes through all the rows, and keeps only a sample
    if not (is_plain and reader.rows and order == USUAL_ORDER):
        return None
    reader.report_damage(is_arithmetic=True)
    return source.describe_changes()


def read_table(
    path: Path | str, header_names: Sequence[str], is_input: Callable[[str], object] = lambda cell: False
) -> Table | None:
    """Read a table, JSON or Parquet, whatever its columns mean. Return None if the file is other text.

    Column names are in lower case, with `_` for spaces. Without a header they are column_1, column_2 and so on.
    Values are not tidied, and may be empty. Numbers in JSON stay text; lists, objects and Parquet's types stay too.

    Args:
        path: the file.
        header_names: any one of them marks the header.
        is_input: tells a cell that holds a known input, by which a table with no such header is recognised.
    """
    source = Source(Location.of(path), HeaderNames(names=tuple(map(column_name, header_names))))
    content = read_bytes(source.path, limits.DATA_FILE_BYTES)
    records: Records | None
    is_delimited = False
    if content.startswith(b"PAR1"):
        records = structured.read_parquet(content, source)
    else:
        text = decode(content, source.path)
        records = structured.try_json(text, source) if "{" in text else None
        if records is None:
            records = tables.try_with_header(text, source) or tables.try_by_inputs(text, source, is_input)
            is_delimited = True
    if records is None:
        return None
    rows = [(number, {column_name(key): value for key, value in row.items()}) for number, row in records]
    return Table(source.path, rows, source.unit, source.describe_changes(), is_delimited)


def files_behind(path: Path | str | Location) -> list[Path]:
    """Return the files that reading `path` opens: two if they are parallel, and any that holds row numbers."""
    location = Location.of(path)
    files = list(_parallel_files(Source(location, Columns())) or [location.path])
    return [*files, Path(location.rows)] if location.rows else files


def _parallel_files(source: Source) -> tuple[Path, Path] | None:
    location = source.location
    if location.input and location.output:
        return Path(location.input), Path(location.output)
    if pair := lines.by_suffix(source.path):
        return pair
    if location.alternating or not (pair := lines.by_word(source.path)):
        return None
    # Files such as source.txt and target.txt may also be two whole data sets.
    alone = Source(Location(file=str(source.path)), Columns())
    try:
        to_problems(_records(alone), alone)
    except InputError:
        source.remarks.append(f"{pair[0].name} and {pair[1].name} were read as inputs and answers, line by line")
        return pair
    option = location_option(input=pair[0], output=pair[1])
    source.remarks.append(f"this file was read alone; if it holds only one side of each row, give {option}")
    return None


def _records(source: Source) -> Records:
    content = read_bytes(source.path, limits.DATA_FILE_BYTES)
    if content.startswith(b"PAR1") or source.suffix == ".parquet":
        return structured.read_parquet(content, source)
    text = to_text(content, source.path)
    if strays := stray_returns(text):
        source.caveat = f"line {strays[0]} has a carriage return inside it, which was counted as the end of a line"
        source.remarks.append(source.caveat)
    text = with_plain_line_ends(text)
    if not text or text.isspace():
        return iter(())
    if source.location.alternating:
        return lines.read_alternating(text, source)
    for layout in _LAYOUTS:
        if (records := layout(text, source)) is not None:
            return records
    raise tables.refusal(text, source)


FRAME = "DataFrame"  # what messages and results call it


def read_frame(frame: "pd.DataFrame", columns: Columns, plain: bool = False, arithmetic: bool = True) -> DataFile:
    """Read the rows as `read_problems` does. Messages count them from 1, whatever the frame's index."""
    if len(frame) > limits.ROWS:
        raise InputError(f"the {FRAME} has more than the limit of {limits.ROWS:,} rows")
    if frame.columns.has_duplicates:
        raise InputError(f"two columns of the {FRAME} have the same name; rename one")
    source = Source(Location(file=FRAME), columns, arithmetic)
    source.unit = "row"
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    records = ({str(column): value for column, value in row.items()} for row in rows)
    problems = to_problems(enumerate(records, 1), source)
    if not problems:
        raise InputError(f"the {FRAME} holds no rows")
    return DataFile(read_back(problems, source, plain), source.describe_changes())
