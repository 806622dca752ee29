"""CSV, TSV and Markdown tables with a header."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from generator.arithmetic import try_parse
from generator.common.textfile import lines_of
from generator.readers.columns import ROLES, Columns, column_name
from generator.readers.source import Records, Source, opening_lines

Rows = Iterator[tuple[int, list[str]]]  # cells, with the number of their line

DELIMITERS = ",;\t|"
_MARKDOWN_RULE = re.compile(r"\s*(:?-+:?)?\s*")


def try_with_header(text: str, source: Source) -> Records | None:
    """Read a table whose header, among the opening lines, names the columns."""
    if source.location.header is False:
        return None
    opening = opening_lines(text)
    for index, (number, line) in enumerate(opening):
        for delimiter in DELIMITERS:
            names = [column_name(cell) for cell in cells_of(line.lstrip("#"), delimiter)]
            if not source.columns.are_among(names) or (index and all(map(str.isdecimal, filter(None, names)))):
                continue
            for above, title in opening[:index]:
                if is_sum(cells_of(title, delimiter)):
                    raise source.error(above, f"a row of data stands above the header (line {number}); move it")
                source.note("lines above the header passed over", above, title)
            return named_records(rows_of(text, number, delimiter, source), names, number, source)
    return None


def named_records(rows: Rows, names: list[str], header_line: int, source: Source) -> Records:
    """Yield each row as a record under the header's `names`."""
    if repeated := [name for place, name in enumerate(names) if name and name in names[:place]]:
        raise source.error(header_line, f"the column {repeated[0]!r} is repeated; rename one")
    if any(column.isdecimal() for role in ROLES for column in source.columns.chosen(role)):
        # Positions count the columns as the user sees them, unnamed ones included.
        inputs, output = source.columns.pick(dict.fromkeys(names), source.place(header_line))
        source.columns = Columns(input=inputs, output=output)
    for number, cells in rows:
        record = dict(zip(names, cells, strict=False))
        if any(name and column_name(cell) == name for name, cell in islice(record.items(), 2)):
            is_same = all(column_name(cell) == name for name, cell in record.items())
            if is_same and len(cells) >= len(list(filter(None, names))):
                source.note("repeated headers passed over", number, ",".join(cells))
                continue
            if source.columns.are_among([column_name(cell) for cell in cells]):
                raise source.error(number, "a second, different header starts here; keep one table per file")
        # A first column with no name is a row number, as pandas and R write.
        unnamed = [cell for name, cell in zip(names[1:], cells[1:], strict=False) if not name] + cells[len(names) :]
        if any(cell.strip() for cell in unnamed):
            raise source.error(
                number, "there are more cells than named columns; quote any value that holds the separator"
            )
        record.pop("", None)
        yield number, {**dict.fromkeys(filter(None, names), ""), **record}


def rows_of(text: str, after: int, delimiter: str, source: Source) -> Rows:
    """Yield the rows below line `after`, except blank ones, comments and the rule under a Markdown header."""
    reader = csv.reader(islice(lines_of(text), after, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = after + 1
    try:
        for cells in reader:
            if after + reader.line_num > number and any("\n" in cell.strip() and delimiter in cell for cell in cells):
                raise source.error(number, "a quotation mark opens here and swallows the next rows; close or double it")
            is_rule = delimiter == "|" and number == after + 1 and all(map(_MARKDOWN_RULE.fullmatch, cells))
            if not is_rule and holds_data(cells, number, source):
                yield number, cells
            number = after + reader.line_num + 1
    except csv.Error as error:
        raise source.error(number, f"cannot split this row ({error}); check its quotation marks and length") from None


def holds_data(cells: list[str], number: int, source: Source) -> bool:
    """Whether a row is neither blank nor a comment. A comment is noted."""
    filled = [cell for cell in cells if cell.strip()]
    if len(filled) == 1 and filled[0].startswith("#"):
        source.note("comment lines passed over", number, filled[0])
        return False
    return bool(filled)


def cells_of(line: str, delimiter: str) -> list[str]:
    """Split one line, or return no cells if it cannot be split."""
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def is_sum(cells: list[str]) -> bool:
    """Whether a row is arithmetic followed by an answer."""
    expression = try_parse(cells[0]) if len(cells) > 1 and cells[1].strip() else None
    return bool(expression and expression.steps)
