"""Typeset a table so that it fits a paper's column or page, at 7 points or more. It needs only booktabs."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

from compgen.config.style import Style
from generator.common.escaping import escape_latex

if TYPE_CHECKING:
    from compgen.report.tables import Table

_NUMBERS = re.compile(r"(?:[-+<>.\d e]|to)+")
_SIGNS = str.maketrans({"†": r"$\dagger$", "‡": r"$\ddagger$", "§": r"$\mathsection$"})
_POINTS_PER_INCH = 72.27
# The widths of characters in Computer Modern at 10 points, in ems and rounded up. Times is narrower.
_EMS = {
    **dict.fromkeys(".,:;'!|ijl", 0.29),
    **dict.fromkeys(" f", 0.34),
    **dict.fromkeys("()[]rstI", 0.4),
    **dict.fromkeys("acez", 0.45),
    **dict.fromkeys("0123456789go*/$†‡§", 0.5),
    **dict.fromkeys("w±+<>=&", 0.78),
    **dict.fromkeys("m%#", 0.84),
    **dict.fromkeys("MW", 1.03),
}
# By font size: how much wider Computer Modern's small sizes are drawn. Every venue's style sets Times, which is not.
_WIDENING = {9: 1.03, 8: 1.07, 7: 1.14}
_BOLD_WIDENING = 1.15
_LEAST_PADDING = 2  # points on each side of a cell
_USUAL_PADDING = 6
_LONGEST_LINE = 24  # characters, in a cell that has to be wrapped
_MOST_LINES = 50  # of a table that still fits on a page
_PLACES = {"column": "It fits one column: put it in `table`.", "page": "It needs the page's width: put it in `table*`."}
_LONG_PLACES = {
    "column": r"It is too long for a float: \input it between paragraphs.",
    "page": r"It is too long for a float: \input it between paragraphs, after \onecolumn.",
}

Cell = list[str]  # its lines


@dataclass(frozen=True)
class _Layout:
    place: str  # "column" or "page"
    room: float  # in points, as are the others
    size: int
    header: list[Cell]
    rows: list[list[Cell]]
    widths: list[float]

    def padding(self, columns: Sequence[int]) -> float:
        """The points that are left for each side of a cell, if these columns are set side by side."""
        return (self.room - sum(self.widths[column] for column in columns)) / max(2 * len(columns) - 2, 1)


def typeset(table: "Table", notes: Sequence[str], style: Style) -> str:
    """Return a table as LaTeX, under comments that give its notes and say where to put it.

    A table that is too wide or too long even at 7 points becomes several, each with the headings and the labels.
    """
    everything = range(len(table.header))
    for layout in _layouts(table, style):
        if layout.padding(everything) >= _LEAST_PADDING:
            break
    blocks = [
        _tabular(table, layout, columns, rows)
        for columns in _column_blocks(layout, table.text_columns)
        for rows in _row_blocks(layout)
    ]
    is_long = sum(map(len, blocks)) > _MOST_LINES + 10
    remarks = [table.title, rf"Needs \usepackage{{booktabs}}. {(_LONG_PLACES if is_long else _PLACES)[layout.place]}"]
    if any(map(_is_beyond_latin, "".join(line for block in blocks for line in block))):
        remarks.append("It has characters that pdfLaTeX cannot set: use XeLaTeX or LuaLaTeX, and a font that has them.")
    body = ["\n".join(block) for block in blocks]
    if table.footnotes:
        footnotes = r"\par ".join(map(_escaped, table.footnotes))
        body.append(rf"\noindent\parbox{{\linewidth}}{{\raggedright {footnotes}}}%")
    lines = [f"% {' '.join(remark.split())}" for remark in (*remarks, *table.notes, *notes)]
    lines.append(rf"\begingroup\fontsize{{{layout.size}}}{{{1.2 * layout.size:g}}}\selectfont")
    return "\n".join([*lines, "\n\\par\\smallskip\n".join(body), r"\endgroup", ""])


def _layouts(table: "Table", style: Style) -> Iterator[_Layout]:
    """From the most readable to the most compact."""
    for place in ["column"] if table.one_column else ["column", "page"]:
        tries = [*product(_WIDENING, ["nothing", "headings"]), *product(_WIDENING if place == "page" else [], ["all"])]
        if table.one_column:
            tries.append((min(_WIDENING), "all"))
        for size, wrapping in tries:
            rows = [
                [_lines(cell, _LONGEST_LINE) if wrapping == "all" else [cell] for cell in row] for row in table.rows
            ]
            header = [[heading] for heading in table.header]
            if wrapping != "nothing":
                header = [_heading(text, [row[column] for row in rows]) for column, text in enumerate(table.header)]
            scale = size * (1 if style.venue else _WIDENING[size])
            bold = 1 if style.venue else _BOLD_WIDENING
            widths = [max(map(_ems, heading)) for heading in header]
            for number, row in enumerate(rows):
                for column, cell in enumerate(row):
                    ems = max(map(_ems, cell))
                    if (number, column) in table.bold:
                        ems += (bold - 1) * _ems(cell[0].partition(" ")[0])
                    widths[column] = max(widths[column], ems)
            room = style.inches(place) * _POINTS_PER_INCH - 1
            yield _Layout(place, room, size, header, rows, [scale * width for width in widths])


def _lines(text: str, characters: int) -> Cell:
    return textwrap.wrap(text, characters) or [""]


def _heading(text: str, cells: list[Cell]) -> Cell:
    """As narrow as its column's cells, without breaking an ordinary word."""
    longest = max(map(len, [*(line for cell in cells for line in cell), *text.split(), " "]))
    return _lines(text, min(longest, _LONGEST_LINE))


def _ems(text: str) -> float:
    total = 0.0
    for character in text.replace(" ± ", "±"):
        if unicodedata.east_asian_width(character) in "WF":
            total += 1
        else:
            total += _EMS.get(character, 0.76 if character.isupper() else 0.56)
    if _NUMBERS.fullmatch(text):  # their spaces and minus signs are set wider
        total += 0.17 * text.count(" ") + 0.22 * text.count("-")
    return total


def _is_beyond_latin(character: str) -> bool:
    return character.isalpha() and "LATIN" not in unicodedata.name(character, "")


def _column_blocks(layout: _Layout, labels: int) -> list[list[int]]:
    """The fewest blocks that fit, of about equal size. Each starts with the columns of labels."""
    numbers = list(range(labels, len(layout.header)))
    blocks = [list(range(labels))]
    for count in range(1, len(numbers) + 1):
        size = -(-len(numbers) // count)
        blocks = [[*range(labels), *numbers[start : start + size]] for start in range(0, len(numbers), size)]
        if all(layout.padding(block) >= _LEAST_PADDING for block in blocks):
            break
    return blocks


def _row_blocks(layout: _Layout) -> list[list[int]]:
    blocks: list[list[int]] = [[]]
    lines = 0
    for number, row in enumerate(layout.rows):
        height = max(map(len, row))
        if lines + height > _MOST_LINES:
            blocks.append([])
            lines = 0
        blocks[-1].append(number)
        lines += height
    return blocks


def _tabular(table: "Table", layout: _Layout, columns: list[int], rows: list[int]) -> list[str]:
    def lines_of(cells: list[Cell], row: int | None) -> Iterator[str]:
        height = max(len(cells[column]) for column in columns)
        for line in range(height):
            texts = []
            for column in columns:
                blanks = [""] * (height - len(cells[column]))
                padded = [*blanks, *cells[column]] if row is None else [*cells[column], *blanks]
                texts.append(_cell(padded[line], column >= table.text_columns, (row, column) in table.bold))
            yield " & ".join(texts) + r" \\"

    alignment = "".join("l" if column < table.text_columns else "r" for column in columns)
    padding = int(10 * min(max(layout.padding(columns), _LEAST_PADDING), _USUAL_PADDING)) / 10
    lines = [rf"\setlength{{\tabcolsep}}{{{padding:g}pt}}\noindent\begin{{tabular}}{{@{{}}{alignment}@{{}}}}"]
    lines += [r"\toprule", *lines_of(layout.header, None), r"\midrule"]
    for row in rows:
        lines += lines_of(layout.rows[row], row)
    return [*lines, r"\bottomrule", r"\end{tabular}%"]


def _escaped(text: str) -> str:
    """The footnote signs come from the mathematics font, as LaTeX may have them in text only as bitmaps."""
    return escape_latex(text).translate(_SIGNS)


def _cell(text: str, is_number: bool, is_bold: bool) -> str:
    """Numbers get true dashes and minus signs, and room between them."""
    text, _, spread = text.partition(" ± ") if is_number else (text, "", "")
    typed = _escaped(text)
    if is_number and _NUMBERS.fullmatch(text):
        typed = re.sub(r"(?<=\d)-", "--", typed)
        typed = re.sub(r"(?<![\de-])-(?=\d)", "$-$", typed).replace(" ", " " if "to" in text else r"\enspace ")
    if is_bold:
        typed = rf"\textbf{{{typed}}}"
    return rf"{typed}$\pm${_escaped(spread)}" if spread else typed
