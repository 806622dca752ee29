"""CSV, TSV and Markdown tables, with a header or without."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from generator.arithmetic import try_parse
from generator.common.errors import InputError, excerpt
from generator.common.textfile import lines_of
from generator.listops import try_listops
from generator.readers.answers import agrees
from generator.readers.columns import ROLES, Columns, column_name, option_for, sounds_like_a_column
from generator.readers.source import Records, Source, location_option, most, numbered_lines, opening_lines, sample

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


def try_by_inputs(text: str, source: Source, is_input: Callable[[str], object]) -> Records | None:
    """Read a table in which most opening rows hold a known input. Its first row is the header if it holds none."""
    opening = opening_lines(text)
    for delimiter in DELIMITERS:
        rows = [(number, cells_of(line, delimiter)) for number, line in opening]
        wide = [(number, cells) for number, cells in rows if len(cells) > 1]
        keyed = [number for number, cells in wide if any(is_input(cell.strip()) for cell in cells)]
        if not keyed or 2 * len(keyed) < len(rows):
            continue
        number, first = wide[0]
        if number in keyed:
            names = [f"column_{position}" for position in range(1, len(first) + 1)]
            return named_records(rows_of(text, 0, delimiter, source), names, number, source)
        return named_records(rows_of(text, number, delimiter, source), list(map(column_name, first)), number, source)
    return None


def only_column(text: str, path: Path) -> list[str]:
    """Return the cells of a table of one column, blank ones included. A comma in one need not be quoted."""
    try:
        return [",".join(cells) for cells in csv.reader(lines_of(text))]
    except csv.Error as error:
        raise InputError(f"{path} cannot be split into cells ({error}); check its quotation marks") from None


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
            if after + reader.line_num > number and _is_several_rows(cells, delimiter):
                raise source.error(number, "a quotation mark opens here and swallows the next rows; close or double it")
            is_rule = delimiter == "|" and number == after + 1 and all(map(_MARKDOWN_RULE.fullmatch, cells))
            if not is_rule and holds_data(cells, number, source):
                yield number, cells
            number = after + reader.line_num + 1
    except csv.Error as error:
        raise source.error(number, f"cannot split this row ({error}); check its quotation marks and length") from None


def _is_several_rows(cells: list[str], delimiter: str) -> bool:
    """Whether each line of a quoted row could be a whole row. A comma in a sentence or a number parts no cells."""
    lines = delimiter.join(cells).strip("\n").split("\n")
    if len(lines) < 2 or len(cells) < 2:
        return False
    bare = [re.sub(r", |(?<=\d),(?=\d{3}(?!\d))", "", line) for line in lines]
    are_sums = all(is_sum(line.split(delimiter)) and line.count(delimiter) == len(cells) - 1 for line in lines)
    return are_sums or all(line.count(delimiter) == len(cells) - 1 for line in bare)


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


# Tables that do not name their columns: read by position, by a guess from all their rows, or refused.


_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_NAME = re.compile(r"[^\W\d]+(?: [^\W\d]+){0,2}")
_NUMBER = re.compile(r"[-+]?\d[\d.,/]*(?:[eE][-+]?\d+)?")
_FEATURE_TAGS = re.compile(r"[A-Z0-9.+/()]+(?:;[A-Z0-9.+/(),{}]+)+")  # as in V;PST


class _Layout(NamedTuple):
    """Positions from 1. `is_clear` says that no other reading is likely."""

    inputs: list[int]
    output: int
    is_clear: bool = False


@dataclass
class _Grid:
    delimiter: str
    rows: list[tuple[int, list[str]]]
    width: int
    sample: list[list[str]]  # of rows that fill the width, with their cells stripped

    def column(self, position: int) -> list[str]:
        return [cells[position - 1] for cells in self.sample]


def try_table(text: str, source: Source) -> Records | None:
    """Read a table by the positions that were chosen or, failing that, where its layout is clear."""
    columns = source.columns
    by_position = any(map(columns.positions, ROLES))
    if columns.are_required and not by_position:
        return None
    # What is passed over counts only if the file proves to be a table.
    trial = Source(source.location, columns)
    if not (delimiter := _delimiter(text, by_position)) or not (grid := _grid(text, delimiter, trial)):
        return None
    has_header = _has_header(grid, source)
    layout = _chosen_layout(grid, source) if by_position else _likeliest_layout(grid, source)
    if not by_position and (has_header or not layout.is_clear):
        # Sentences often hold an equals sign, and must not go on to be read as equations.
        if delimiter == "\t" and _has_phrases(grid) and not any(map(is_sum, grid.sample)):
            raise refusal(text, source)
        return None
    source.adopt_notes(trial)
    if not has_header:
        source.columns = Columns()
        return _records(grid, layout, source)
    number, header = grid.rows[0]
    source.note("header lines found by a guess (see the setting `header`)", number, delimiter.join(header))
    source.columns = Columns.from_values({"input": layout.inputs, "output": layout.output})
    return named_records(iter(grid.rows[1:]), list(map(column_name, header)), number, source)


def refusal(text: str, source: Source) -> InputError:
    """Return the error for a file that no layout reads, with the likeliest option that would."""
    place = str(source.path)
    delimiter = _delimiter(text, is_a_table=True)
    grid = _grid(text, delimiter, source) if delimiter else None
    if grid is None:
        lines = [line for _, line in opening_lines(text)]
        seen = next((line for line in lines if any(map(line.__contains__, DELIMITERS))), lines[0])
        siblings = [path for path in sorted(source.path.parent.iterdir()) if path.stem == source.path.stem]
        answers = next((path for path in siblings if path != source.path), "ANSWERS")
        return InputError(
            f"{source.columns.describe_missing(place, seen)}; start the file with such a header, or write lines like "
            f"2+3=5. If the answers are in another file, give {location_option(input=source.path, output=answers)}. "
            f"If each is on the line after its question, give {location_option(file=source.path, alternating='true')}"
        )
    first = grid.rows[0][1]
    if _has_header(grid, source):
        return source.columns.not_found(place, dict.fromkeys(map(column_name, first)))
    layout = _likeliest_layout(grid, source)
    example = grid.sample[0]
    question = " ".join(example[position - 1] for position in layout.inputs)
    return InputError(
        f"{source.columns.describe_missing(place, grid.delimiter.join(first))}, and its rows can be read in several "
        f"ways. For inputs like {excerpt(question, 40)} with answers like {excerpt(example[layout.output - 1], 40)}, "
        f"give {option_for(input=layout.inputs, output=[layout.output])}; otherwise give other positions"
    )


def _delimiter(text: str, is_a_table: bool) -> str | None:
    """Commas and semicolons occur in ordinary text too, so they count only beside arithmetic, or if `is_a_table`."""
    if not any(delimiter in text for delimiter in DELIMITERS):
        return None
    lines = sample(line for _, line in numbered_lines(text) if line.strip(DELIMITERS + " ") and line[0] != "#")
    tables = {}
    for delimiter in DELIMITERS:
        rows = [_split(line, delimiter) for line in lines]
        if 2 * sum(_filled_width(cells) > 1 for cells in rows) >= max(len(rows), 1):
            tables[delimiter] = rows
    sums = {delimiter: sum(map(is_sum, rows)) for delimiter, rows in tables.items()}
    if not tables:
        return None
    best = max(sums, key=sums.__getitem__)
    if "\t" in tables and 2 * sums[best] <= len(lines):
        return "\t"
    if sums[best]:
        return best
    evenness = {delimiter: max(Counter(map(len, rows)).values()) for delimiter, rows in tables.items()}
    return max(evenness, key=evenness.__getitem__) if is_a_table else None


def _split(line: str, delimiter: str) -> list[str]:
    """Between tabs, quotation marks are part of a sentence, unless a spreadsheet has wrapped the whole cell in them."""
    if delimiter != "\t":
        return cells_of(line, delimiter)
    return [cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell for cell in line.split("\t")]


def _filled_width(cells: list[str]) -> int:
    return max((position for position, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _grid(text: str, delimiter: str, source: Source) -> _Grid | None:
    if delimiter == "\t":
        split = ((number, _split(line, delimiter)) for number, line in numbered_lines(text))
        rows = [(number, cells) for number, cells in split if holds_data(cells, number, source)]
    else:
        rows = list(rows_of(text, 0, delimiter, source))
    widths = Counter(_filled_width(cells) for _, cells in rows)
    width = max(widths, default=0)
    if any(len(cells) < width for _, cells in rows):
        width = max(widths, key=lambda width: (widths[width], width))
    whole = sample((cells for _, cells in rows if len(cells) >= width), "\t".join)
    grid = _Grid(delimiter, rows, width, [[cell.strip() for cell in cells[:width]] for cells in whole])
    if width < 2:
        return None
    # Among rows of words, a lone cell at the top is a title only if a header follows. Otherwise it lacks its answer.
    titles = list(takewhile(lambda row: _filled_width(row[1]) == 1 and not try_parse(row[1][0]), rows))
    below = replace(grid, rows=rows[len(titles) :])
    if not titles or not (most(map(is_sum, grid.sample)) or _has_header(below, source)):
        return grid
    for number, cells in titles:
        source.note("title lines passed over", number, cells[0])
    return below


def _has_header(grid: _Grid, source: Source) -> bool:
    """A header has usual names, or is plain words above a column whose every other cell is more than that."""
    if source.location.header is not None:
        return source.location.header
    first = [cell.strip() for cell in grid.rows[0][1][: grid.width]]
    if sum(map(sounds_like_a_column, first)) >= 2:
        return True
    names = list(filter(None, first))
    if len(set(map(column_name, names))) < max(len(names), 2) or not all(map(_NAME.fullmatch, names)):
        return False
    below = [cells for cells in grid.sample if cells != first]
    are_single_words = all(len(name) > 2 and " " not in name and not name.isupper() for name in names)
    for index, name in enumerate(first):
        cells = [row[index] for row in below]
        if name and cells and all(re.search("[0-9]", cell) for cell in cells):
            return True
        if are_single_words and len(cells) > 2 and all(" " in cell for cell in cells):
            return True
    return False


def _chosen_layout(grid: _Grid, source: Source) -> _Layout:
    inputs, outputs = map(source.columns.positions, ROLES)
    if grid.width == 2:
        inputs = inputs or [3 - outputs[0]]
        outputs = outputs or [3 - inputs[0]]
    chosen = inputs + outputs
    if not inputs or len(outputs) != 1 or outputs[0] in inputs or not all(1 <= each <= grid.width for each in chosen):
        layout = _likeliest_layout(grid, source)
        raise InputError(
            f"{source.path} has {grid.width} columns, counted from 1; choose different ones for the input and the "
            f"answer, as in {option_for(input=layout.inputs, output=[layout.output])}"
        )
    return _Layout(inputs, outputs[0], is_clear=True)


def _likeliest_layout(grid: _Grid, source: Source) -> _Layout:
    """Judge from all the rows alike, so that it makes no difference which comes first."""
    first = grid.column(1)
    second = grid.column(2)
    if any(map(is_sum, grid.sample)):
        if grid.width == 2 or (grid.width == 3 and not most(map(try_parse, grid.column(3)))):
            return _Layout([1], 2, is_clear=True)
        # With several numbers, nothing but their values says which is the answer.
        solved = [position for position in range(2, grid.width + 1) if most(map(_solves, grid.column(position), first))]
        return _Layout([1], solved[0] if solved else 2)
    if most(map(_NUMBER.fullmatch, first)):
        if grid.width > 2:
            return _Layout([1], 2) if most(map(try_parse, second)) and not _has_sums(second) else _Layout([2], 3)
        if most(map(try_listops, second)) or (_has_sums(second) and most(map(_solves, first, second))):
            return _Layout([2], 1, is_clear=True)
        are_labels = len(set(first)) < len(first) and most(" " in cell for cell in second)
        return _Layout([2], 1) if are_labels else _Layout([1], 2, is_clear=source.location.header is False)
    if grid.width == 2:
        # Among single words, a header cannot be told from a row.
        return _Layout([1], 2, is_clear=_has_phrases(grid) or source.location.header is False)
    return _layout_of_wide_text(grid)


def _layout_of_wide_text(grid: _Grid) -> _Layout:
    if grid.width == 3:
        for features, form in ((3, 2), (2, 3)):
            if most(map(_FEATURE_TAGS.fullmatch, grid.column(features))):
                return _Layout([1, features], form, is_clear=True)
    are_sentences = most(" " in cell for cell in grid.column(1))
    # A first column of single words, before two of phrases or of few values, tags the rows.
    has_few_values = 4 * len(set(grid.column(1))) <= len(grid.sample)
    is_third_text = most(" " in cell for cell in grid.column(3))
    if not are_sentences and most(" " in cell for cell in grid.column(2)) and (has_few_values or is_third_text):
        return _Layout([2], 3)
    rows = [cells for _, cells in grid.rows if len(cells) > 2]
    inputs, answered, told_apart = (
        len({tuple(cells[index].strip() for index in indices) for cells in rows}) for indices in ((0,), (0, 1), (0, 2))
    )
    if 10 * (min(answered, told_apart) - inputs) > len(rows):
        return _Layout([1, 3], 2)
    return _Layout([1], 2, is_clear=grid.width == 3 and most(" " in cells[0] + cells[1] for cells in grid.sample))


def _has_phrases(grid: _Grid) -> bool:
    return any(len(cell.split()) > 1 for _, cells in grid.rows for cell in cells[:2])


def _has_sums(cells: list[str]) -> bool:
    return most((expression := try_parse(cell)) and expression.steps for cell in cells)


def _solves(answer: str, question: str) -> bool:
    expression = try_parse(question)
    return expression is not None and agrees(answer, expression.value)


def _records(grid: _Grid, layout: _Layout, source: Source) -> Records:
    roles = {**dict.fromkeys(layout.inputs, "input"), layout.output: "output"}
    others = [position for position in range(1, grid.width + 1) if position not in roles]
    names = {position: f"column_{position}" if len(others) > 1 else "category" for position in others}
    reading = ", ".join((roles | names)[position] for position in range(1, grid.width + 1))
    for number, cells in grid.rows:
        if len(cells) < grid.width or _filled_width(cells) > grid.width:
            raise source.error(number, f"expected {grid.width} cells, as on the other lines, but found {len(cells)}")
        source.note(f"rows with no header read as {reading}", number, cells[0])
        parts = [cells[position - 1].strip() for position in layout.inputs]
        record = {"input": " ".join(filter(None, parts)), "output": cells[layout.output - 1]}
        yield number, record | {name: cells[position - 1] for position, name in names.items()}
