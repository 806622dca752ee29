"""Tables of text, and how they are written as Markdown and LaTeX."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from compgen.config.schema import Style
from compgen.metrics.slices import ALL, DIVISION, REAL_DIVISION, slice_order, value_order
from compgen.metrics.statistics import solving_seeds
from compgen.report.names import Names, capitalised
from compgen.store.record import slug
from compgen.text_table import text_table
from generator.common.escaping import escape_latex, escape_markdown
from generator.problem import VALIDATION, is_unseen

MAX_TABLE_VALUES = 60  # larger slices are left to the CSV files
PUBLISHED_NOTE = "Published:"  # how the note on that column begins
_ALL_SIGNS = "†‡§¶‖"


class Mark(NamedTuple):
    """A footnote that goes with some models, by their display names, into every table."""

    sign: str
    models: set[str]
    footnote: str


@dataclass(frozen=True)
class Table:
    """A table of the report. Its cells are text, and are escaped for each kind of file.

    Attributes:
        name: names its files in tables/.
        title: its caption.
        header: the heading of each column.
        rows: the cells, row by row.
        text_columns: how many of the first columns hold labels. The rest hold numbers, and are aligned right.
        notes: sentences under the table. In LaTeX they are comments.
        bold: the row and column of each cell whose number is bold.
        footnotes: the meaning of each sign in the cells. In LaTeX they are typeset.
        cautions: what a reader must know about these numbers.
        one_column: whether its LaTeX must fit one column, even if that takes several blocks.
    """

    name: str
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int
    notes: Sequence[str] = ()
    bold: Sequence[tuple[int, int]] = ()
    footnotes: Sequence[str] = ()
    cautions: Sequence[str] = ()
    one_column: bool = False

    def displayed(self, names: Names) -> "Table":
        """Return the table with display names and the study's order, in the columns headed `model` or `split`."""
        keys = self.header[: self.text_columns]
        first_seen: dict[tuple[str, ...], int] = {}
        ranks = [
            [
                (names.rank(key, row[column]), first_seen.setdefault(tuple(row[: column + 1]), number))
                for column, key in enumerate(keys)
            ]
            for number, row in enumerate(self.rows)
        ]
        order = list(range(len(self.rows)))
        # Without a chosen order the rows stay as they are, as they may be sorted by their numbers.
        if any(len({rank for rank, _ in column}) > 1 for column in zip(*ranks, strict=True)):
            order.sort(key=ranks.__getitem__)
        rows = [[*map(names.show, keys, self.rows[number]), *self.rows[number][len(keys) :]] for number in order]
        header = self.header
        if header[0].islower():  # otherwise its headings are already as they are to be shown
            header = [capitalised(text) if re.fullmatch(r"[a-z]{2,}( .*)?", text) else text for text in header]
        bold = [(order.index(row), column) for row, column in self.bold]
        return replace(self, header=header, rows=rows, bold=bold)

    def marked(self, marks: Sequence[Mark], all_models: Collection[str]) -> "Table":
        """Return the table with each mark's sign after its models' names, and its footnote.

        A table that names none of `all_models` may be about any of them, so it gets every footnote.
        """
        header = list(self.header)
        rows = [list(row) for row in self.rows]
        labels = [(header, column) for column in range(len(header))]
        labels += [(row, column) for row in rows for column in range(self.text_columns)]
        shown = {cells[column].rstrip(_ALL_SIGNS) for cells, column in labels}.intersection(all_models)
        marks = [mark for mark in marks if not shown or shown & mark.models]
        for mark in marks:
            for cells, column in labels:
                if cells[column].rstrip(_ALL_SIGNS) in mark.models and mark.sign not in cells[column]:
                    cells[column] += mark.sign
        footnotes = [*self.footnotes, *(f"{mark.sign} {mark.footnote}" for mark in marks)]
        return replace(self, header=header, rows=rows, footnotes=footnotes)

    def text(self) -> str:
        """Return the table as aligned plain text."""
        return text_table(self.header, self.rows, right_aligned=range(self.text_columns, len(self.header)))

    def markdown(self, notes: Sequence[str]) -> str:
        """Return the table as Markdown, with further `notes` after its own."""
        rows = [list(map(escape_markdown, row)) for row in (self.header, *self.rows)]
        for row, column in self.bold:
            number, sign, spread = rows[row + 1][column].partition(" ± ")
            rows[row + 1][column] = f"**{number}**{sign}{spread}"
        header, *body = (f"| {' | '.join(cells)} |" for cells in rows)
        rule = "|" + "---|" * self.text_columns + "---:|" * (len(self.header) - self.text_columns)
        remarks = (f"- {escape_markdown(note)}" for note in (*self.footnotes, *self.notes, *self.cautions, *notes))
        return "\n".join([f"**{escape_markdown(self.title)}**", "", header, rule, *body, "", *remarks, ""])

    def latex(self, notes: Sequence[str], style: Style | None = None) -> str:
        """Return the table as LaTeX that fits the widths of `style`, with further `notes` after its own."""
        return typeset(self, [*self.cautions, *notes], style or Style())


def held_out(summary: pd.DataFrame) -> pd.DataFrame:
    """The splits that had no part in training or selection; failing those, val, and then train."""
    untrained = summary[summary["split"].map(is_unseen).astype(bool)]
    return next((rows for rows in (untrained[untrained["split"] != VALIDATION], untrained) if len(rows)), summary)


def rows_by(fact: str, summary: pd.DataFrame) -> pd.DataFrame:
    """Return a fact's rows of the summary. Accuracy on / says little alone, so that on real divisions goes with it."""
    is_shown = summary["slice"] == fact
    if fact == "operator":
        is_shown |= (summary["slice"] == DIVISION) & (summary["value"] == REAL_DIVISION)
    return summary[is_shown]


def slice_rows(summary: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the rows of the summary for the table by split, under `all`, and for the table of each fact."""
    by_slice = {ALL: summary[summary["slice"] == ALL]}
    facts = held_out(summary[summary["slice"] != ALL])
    for name in sorted(set(facts["slice"]), key=slice_order):
        rows = rows_by(name, facts)
        if rows["value"].nunique() <= MAX_TABLE_VALUES:
            by_slice[name] = rows
    return by_slice


def slice_table(name: str, summary: pd.DataFrame, names: Names, notes: Sequence[str]) -> Table:
    """Return the table of one slice's rows of the summary, with every seed, the interval and the baseline."""
    splits = list(summary["split"].unique())
    cells = sorted(summary.to_dict("records"), key=lambda row: (splits.index(row["split"]), value_order(row["value"])))
    labels = {"split": "split", **({} if name == ALL else {"value": names.title(name)}), "model": "model"}
    numbers = {
        "n": lambda row: str(row["n"]),
        "accuracy": lambda row: percent(row["accuracy"]),
        "95% interval": lambda row: share_solving(row["by_seed"]) or percent_range(row["low"], row["high"]),
        "seeds": lambda row: " ".join(map(percent, row["by_seed"])),
        "majority": lambda row: percent(row["constant"]),
        "published": lambda row: percent(row["published"]),
    }
    if all(len(row["by_seed"]) == 1 for row in cells):
        del numbers["seeds"]
    if summary["published"].isna().all():
        del numbers["published"]
        notes = [note for note in notes if not note.startswith(PUBLISHED_NOTE)]
    rows = [[*(row[key] for key in labels), *(show(row) for show in numbers.values())] for row in cells]
    stem, by = ("split", "split") if name == ALL else (slug(name), names.fact(name))
    return Table(f"accuracy_by_{stem}", f"Accuracy (%) by {by}", [*labels.values(), *numbers], rows, len(labels), notes)


def percent(share: Any) -> str:
    """Rounding never turns a near miss into 0.0 or 100.0."""
    if pd.isna(share):
        return "-"
    text = f"{100 * share:.1f}"
    if 1e-9 < share < 1 - 1e-9:
        return {"0.0": "<0.1", "100.0": ">99.9"}.get(text, text)
    return text


def share_solving(by_seed: Sequence[float | None]) -> str:
    """Return what stands in place of an interval where seeds split into solving and failing, and otherwise nothing."""
    seeds = [accuracy for accuracy in by_seed if accuracy is not None]
    solving = solving_seeds(seeds)
    return f"{solving} of {len(seeds)} solve" if solving else ""


def percent_range(low: Any, high: Any) -> str:
    if pd.isna(low):
        return "-"
    # A dash before > or < would read as an arrow.
    separator = " to " if percent(high)[0] in "<>" else "-"
    return f"{percent(low)}{separator}{percent(high)}"


def signed(value: Any, scale: float = 100, decimals: int = 1) -> str:
    return "-" if pd.isna(value) else f"{scale * value:+.{decimals}f}"


def signed_range(low: Any, high: Any, scale: float = 100, decimals: int = 1) -> str:
    return "-" if pd.isna(low) else f"{signed(low, scale, decimals)} to {signed(high, scale, decimals)}"


_NUMBERS = re.compile(r"(?:[-+<>.\d e]|to)+")
_SIGNS = str.maketrans(
    {"†": r"$\dagger$", "‡": r"$\ddagger$", "§": r"$\mathsection$", "¶": r"$\mathparagraph$", "‖": r"$\|$"}
)
_CHARACTERS_PER_INCH = 19  # about, at 8 points
_LONGEST_LINE = 24  # characters, in a cell that has to be wrapped
_MOST_LINES = 50  # of a table that still fits on a page
_SHRINK_TO_FIT = r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_PLACES = {"column": "It fits one column: put it in `table`.", "page": "It needs the page's width: put it in `table*`."}
_LONG_PLACES = {
    "column": r"It is too long for a float: \input it between paragraphs.",
    "page": r"It is too long for a float: \input it between paragraphs, after \onecolumn.",
}

Cell = list[str]  # its lines


def typeset(table: Table, notes: Sequence[str], style: Style) -> str:
    """Return a table as LaTeX, under comments that give its notes and say where to put it.

    A table that is too wide or too long becomes several, each with the headings and the labels. Widths are
    only estimated here, and LaTeX shrinks a table that is still too wide.
    """
    rows = [[textwrap.wrap(cell, _LONGEST_LINE) or [""] for cell in row] for row in table.rows]
    header = []
    widths = []
    for column, heading in enumerate(table.header):
        lines = [line.replace(" ± ", "±") for row in rows for line in row[column]]
        longest = min(max(map(len, [*lines, *heading.split(), " "])), _LONGEST_LINE)
        header.append(textwrap.wrap(heading, longest) or [""])
        widths.append(longest + 2)
    fits_column = sum(widths) <= style.inches("column") * _CHARACTERS_PER_INCH
    place = "column" if table.one_column or fits_column else "page"
    blocks = []
    for columns in _column_blocks(widths, table.text_columns, style.inches(place) * _CHARACTERS_PER_INCH):
        for numbers in _row_blocks(rows):
            blocks.append(_tabular(table, header, {number: rows[number] for number in numbers}, columns))
    places = _LONG_PLACES if sum(map(len, blocks)) > _MOST_LINES + 10 else _PLACES
    remarks = [table.title, rf"Needs \usepackage{{booktabs, graphicx}}. {places[place]}"]
    body = ["\n".join(block) for block in blocks]
    if any(map(_is_beyond_latin, "".join(body))):
        remarks.append("It has characters that pdfLaTeX cannot set: use XeLaTeX or LuaLaTeX, and a font that has them.")
    if table.footnotes:
        footnotes = r"\par ".join(map(_escaped, table.footnotes))
        body.append(rf"\noindent\parbox{{\linewidth}}{{\raggedright {footnotes}}}%")
    lines = [f"% {' '.join(remark.split())}" for remark in (*remarks, *table.notes, *notes)]
    lines.append(r"\begingroup\fontsize{8}{9.6}\selectfont\setlength{\tabcolsep}{3pt}")
    return "\n".join([*lines, "\n\\par\\smallskip\n".join(body), r"\endgroup", ""])


def _is_beyond_latin(character: str) -> bool:
    return character.isalpha() and "LATIN" not in unicodedata.name(character, "")


def _column_blocks(widths: list[int], labels: int, room: float) -> list[list[int]]:
    """Return the fewest blocks of columns that fit, of about equal size. Each starts with the columns of labels."""
    numbers = list(range(labels, len(widths)))
    blocks = [list(range(labels))]
    for count in range(1, len(numbers) + 1):
        size = math.ceil(len(numbers) / count)
        blocks = [[*range(labels), *numbers[start : start + size]] for start in range(0, len(numbers), size)]
        if all(sum(widths[column] for column in block) <= room for block in blocks):
            break
    return blocks


def _row_blocks(rows: list[list[Cell]]) -> list[list[int]]:
    blocks: list[list[int]] = [[]]
    lines = 0
    for number, row in enumerate(rows):
        height = max(map(len, row))
        if lines + height > _MOST_LINES:
            blocks.append([])
            lines = 0
        blocks[-1].append(number)
        lines += height
    return blocks


def _tabular(table: Table, header: list[Cell], rows: dict[int, list[Cell]], columns: list[int]) -> list[str]:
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
    lines = [_SHRINK_TO_FIT, rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}"]
    lines += [r"\toprule", *lines_of(header, None), r"\midrule"]
    for number, cells in rows.items():
        lines += lines_of(cells, number)
    return [*lines, r"\bottomrule", r"\end{tabular}}%"]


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
