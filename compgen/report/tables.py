"""Accuracy tables, and their plain-text, Markdown and LaTeX forms."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from compgen.config.style import Style
from compgen.metrics.slices import ALL, DIVISION, REAL_DIVISION, slice_order, value_order
from compgen.report.latex import typeset
from compgen.report.names import Names, capitalised
from compgen.store.run_spec import slug
from compgen.text_table import text_table
from generator.common.escaping import escape_markdown
from generator.problem import VALIDATION, is_unseen

MAX_TABLE_VALUES = 60  # larger slices are left to the CSV files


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
        "95% interval": lambda row: percent_range(row["low"], row["high"]),
        "seeds": lambda row: " ".join(map(percent, row["by_seed"])),
        "constant": lambda row: percent(row["constant"]),
        "published": lambda row: percent(row["published"]),
    }
    if all(len(row["by_seed"]) == 1 for row in cells):
        del numbers["seeds"]
    if summary["published"].isna().all():
        del numbers["published"]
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
