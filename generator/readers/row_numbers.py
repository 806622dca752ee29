"""A split given as row numbers into another file, as the MCD splits of SCAN and CFQ are."""

import re
from pathlib import Path

from generator.common import limits
from generator.common.errors import InputError, excerpt
from generator.common.textfile import read_text
from generator.problem import Problem
from generator.readers.layouts.structured import json_values, lists_in
from generator.readers.location import Location
from generator.readers.source import Source, numbered_lines
from generator.readers.strays import PASSED_OVER_ROWS

_ROW_NUMBER = re.compile(r"([0-9]{1,12})(?:\.0+)?")


def select_rows(problems: list[Problem], source: Source) -> list[Problem]:
    """Return the problems that the location's file of row numbers lists, in its order."""
    location = source.location
    if dropped := [change for change in PASSED_OVER_ROWS if change in source.changes]:
        raise InputError(f"{source.path} has {dropped[0]}, so its row numbers are ambiguous; fill in those rows")
    first = location.first_row
    selected = []
    for place, text in _entries(Path(str(location.rows)), source):
        if not (match := _ROW_NUMBER.fullmatch(text)):
            raise InputError(f"{place}: {excerpt(text)} is not a row number; mend or remove it")
        if not first <= int(match[1]) < first + len(problems):
            raise InputError(
                f"{place}: there is no row {text}, as those of {source.path} are numbered {first} to "
                f"{first + len(problems) - 1:,}; check the file or, if they count from {1 - first}, "
                f"set first_row: {1 - first}"
            )
        selected.append(problems[int(match[1]) - first])
    if not selected:
        raise InputError(f"{location.rows} lists no rows")
    source.remarks.append(f"{len(selected):,} of {len(problems):,} rows were taken by number, counting from {first}")
    return selected


def _entries(path: Path, source: Source) -> list[tuple[str, str]]:
    """Return the place and text of each entry: in a JSON list, or in text between commas, spaces or line ends."""
    text = read_text(path, limits.DATA_FILE_BYTES)
    if not text.lstrip().startswith(("{", "[")):
        return [
            (f"{path}, line {number}", entry)
            for number, line in numbered_lines(text)
            for entry in re.findall(r"[^\s,;]+", line)
        ]
    documents = [value for _, value in json_values(text, Source(Location.of(path), source.columns))]
    if len(documents) > 1:
        raise InputError(f"{path} holds several JSON values; give one list of row numbers, or one object of lists")
    (listed,) = documents
    if isinstance(listed, dict):
        lists = lists_in(listed)
        key = source.location.key or (next(iter(lists)) if len(lists) == 1 else None)
        if key not in lists:
            choices = " or ".join(f"key: {name}" for name in lists) or "a list to it"
            raise InputError(f"{path}: say which list holds this split's row numbers, by adding {choices}")
        listed = lists[key]
    return [(f"{path}, item {number}", str(entry)) for number, entry in enumerate(listed, 1)]
