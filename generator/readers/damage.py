"""Report what a spreadsheet leaves of a cell, in any column."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from generator.readers.source import Source

DAMAGE = "possible spreadsheet damage"  # how each such note starts
ERROR_CODE = re.compile(r"#(?:N/A|NAME\?|VALUE!|REF!|DIV/0!|NUM!|NULL!|SPILL!|CALC!|ERROR!)")

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_YEAR = "(?:19|20)[0-9]{2}"
_DAY = "(?:0?[1-9]|[12][0-9]|3[01])"
_DATES = (
    rf"{_DAY}[-. ]+{_MONTH}(?:[- ][0-9]{{2,4}})?",
    rf"{_MONTH}[- ][0-9]{{1,2}}",
    rf"{_YEAR}-[01][0-9]-[0-3][0-9](?:[ T]00:00:00)?",
    rf"{_DAY}[/.]{_DAY}[/.]{_YEAR}",
)
# Shorter numbers keep all their digits, so scientific notation there is the writer's choice.
_MARKS = re.compile(
    rf"(?P<error>{ERROR_CODE.pattern}|Err:[0-9]{{3}}|#{{5,}})"
    r"|(?P<rounded>-?[0-9](?:[.,][0-9]+)?[eE]\+(?:1[1-9]|[2-9][0-9]|[0-9]{3}))"
    rf"|(?P<date>{'|'.join(_DATES)})"
)
_LONGEST_MARK = 32
_KINDS = {"error": "error codes", "rounded": "numbers rounded to scientific notation", "date": "dates"}


class DamageSurvey:
    """Collects suspect cells, since only a whole column shows whether dates belong in it."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)

    def see(self, number: int, cells: Mapping[str, Any]) -> None:
        """Look at the cells of the row on line `number`."""
        for column, value in cells.items():
            text = str(value) if isinstance(value, float) else value
            if not isinstance(text, str) or text.isdigit() or len(text) > _LONGEST_MARK:
                continue
            if mark := _MARKS.fullmatch(text.strip()):
                self._found[column, str(mark.lastgroup)].append((number, text))

    def report(self, source: Source, rows: int, numeric_columns: set[str]) -> None:
        """Note each kind of damage in each column. Dates fit a column that is mostly dates and need not be numbers."""
        for (column, kind), cells in self._found.items():
            if kind == "date" and 2 * len(cells) > rows and column not in numeric_columns:
                continue
            for number, text in cells:
                source.note(f"{DAMAGE} (save the column as text), {_KINDS[kind]} in {column!r}", number, text)
