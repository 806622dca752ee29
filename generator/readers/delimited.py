"""CSV and TSV, with a header or, like COGS, without."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from generator.arithmetic import try_parse
from generator.common.textfile import lines_of
from generator.readers.columns import column_name, sounds_like_a_column
from generator.readers.source import Records, Source, numbered_lines, opening_lines

_DELIMITERS = ",;\t|"
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_RULE = re.compile(r"\s*:?-{3,}:?\s*")  # under a Markdown table's header
_HEADERLESS = ("input", "output", "category")


def try_with_header(text: str, source: Source) -> Records | None:
    opening = opening_lines(text)
    for index, (number, line) in enumerate(opening):
        for delimiter in _DELIMITERS:
            names = [column_name(cell) for cell in _cells(line.lstrip("#"), delimiter)]
            if not source.columns.are_among(names):
                continue
            for above, title in opening[:index]:
                if _is_sum(_cells(title, delimiter)):
                    raise source.error(above, f"a row of data stands above the header (line {number}); move it")
                source.note("lines above the header passed over", above, title)
            if repeated := [name for place, name in enumerate(names) if name and name in names[:place]]:
                raise source.error(number, f"the column {repeated[0]!r} is repeated; rename one")
            return _named_records(_rows(text, number, delimiter, source), names, source)
    return None


def try_headerless(text: str, source: Source) -> Records | None:
    """Only where the first line cannot be a header: it is a sum, or it is tab-separated sentences."""
    opening = opening_lines(text)
    first = opening[0][1]
    if source.columns.are_required:
        return None
    for delimiter in _DELIMITERS:
        cells = _cells(first.rstrip(delimiter), delimiter)
        # With three numbers, nothing says whether the answer is the second or the third.
        if _is_sum(cells) and (len(cells) == 2 or (len(cells) == 3 and not try_parse(cells[2]))):
            return _headerless_records(_rows(text, 0, delimiter, source), len(cells), source)
    cells = first.rstrip().split("\t")
    if _are_sentences(cells) and not any(_is_sum(line.split("\t")) for _, line in opening):
        return _headerless_records(_sentence_rows(text), len(cells), source)
    return None


def _are_sentences(cells: list[str]) -> bool:
    """As opposed to a row that starts with an id, or a header such as 'input text'."""
    if len(cells) not in (2, 3) or cells[0].strip().isdigit():
        return False
    sides = [cell.split() for cell in cells[:2]]
    return max(map(len, sides)) > 1 and not all(len(words) <= 3 and sounds_like_a_column(words) for words in sides)


def _sentence_rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """Quotation marks are part of a sentence, unless a spreadsheet has wrapped the whole cell in them."""
    for number, line in numbered_lines(text):
        cells = [cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell for cell in line.split("\t")]
        if any(cell.strip() for cell in cells):
            yield number, cells


def likely_header(text: str) -> str:
    lines = [line for _, line in opening_lines(text)]
    return next((line for line in lines if any(delimiter in line for delimiter in _DELIMITERS)), lines[0])


def _named_records(rows: Iterator[tuple[int, list[str]]], names: list[str], source: Source) -> Records:
    for number, cells in rows:
        record = dict(zip(names, cells, strict=False))
        if any(
            name and column_name(cell) == name for name, cell in islice(record.items(), 2)
        ) and source.columns.are_among([column_name(cell) for cell in cells]):
            if any(column_name(cell) != name for name, cell in record.items()):
                raise source.error(number, "a second, different header starts here; keep one table per file")
            source.note("repeated headers passed over", number, ",".join(cells))
            continue
        # A first column with no name is a row number, as pandas and R write.
        unnamed = [cell for name, cell in zip(names[1:], cells[1:], strict=False) if not name] + cells[len(names) :]
        if any(cell.strip() for cell in unnamed):
            raise source.error(
                number, "there are more cells than named columns; quote any value that holds the separator"
            )
        record.pop("", None)
        yield number, {**dict.fromkeys(filter(None, names), ""), **record}


def _headerless_records(rows: Iterator[tuple[int, list[str]]], width: int, source: Source) -> Records:
    for number, cells in rows:
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            raise source.error(number, f"expected {width} cells, as on the first line, but found {len(cells)}")
        source.note(f"rows with no header read as {', '.join(_HEADERLESS[:width])}", number, cells[0])
        yield number, dict(zip(_HEADERLESS[:width], cells, strict=False))


def _rows(text: str, after: int, delimiter: str, source: Source) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(islice(lines_of(text), after, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = after + 1
    try:
        for cells in reader:
            filled = [cell for cell in cells if cell.strip()]
            if after + reader.line_num > number and any("\n" in cell.strip() and delimiter in cell for cell in cells):
                raise source.error(number, "a quotation mark opens here and swallows the next rows; close or double it")
            if len(filled) == 1 and filled[0].startswith("#"):
                source.note("comment lines passed over", number, filled[0])
            elif not all(map(_RULE.fullmatch, filled)):
                yield number, cells
            number = after + reader.line_num + 1
    except csv.Error as error:
        raise source.error(number, f"cannot split this row ({error}); check its quotation marks and length") from None


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _is_sum(cells: list[str]) -> bool:
    expression = try_parse(cells[0]) if len(cells) > 1 and cells[1].strip() else None
    return bool(expression and expression.steps)
