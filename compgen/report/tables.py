"""Accuracy tables, and their plain-text, Markdown and LaTeX forms."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from compgen.metrics.slices import ALL, slice_order, value_order
from compgen.store.run_spec import slug
from compgen.text_table import text_table
from generator.common.escaping import escape_latex, escape_markdown
from generator.problem import VALIDATION, is_for_training

SLICE_TITLES = {
    "ops": "operator count",
    "operator_set": "the set of operators",
    "cascade_depth": "cascade depth",
    "chain_depth": "chain depth",
    "c1": "the carry into the tens",
    "c2": "the carry into the hundreds",
    "c3": "the carry into the thousands",
    "answer_digits": "digits in the answer",
    "digits": "digits in the longer operand",
    "digits_a": "digits in the left operand",
    "digits_b": "digits in the right operand",
}
_NUMBERS = re.compile(r"(?:[-+<>.\d e]|to)+")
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
        notes: sentences under the table.
    """

    name: str
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int
    notes: Sequence[str] = ()

    def text(self) -> str:
        return text_table(self.header, self.rows, right_aligned=range(self.text_columns, len(self.header)))

    def markdown(self, notes: Sequence[str]) -> str:
        def line(cells: Sequence[str]) -> str:
            return f"| {' | '.join(map(escape_markdown, cells))} |"

        rule = "|" + "---|" * self.text_columns + "---:|" * (len(self.header) - self.text_columns)
        lines = [f"**{escape_markdown(self.title)}**", "", line(self.header), rule, *map(line, self.rows), ""]
        return "\n".join([*lines, *(f"- {escape_markdown(note)}" for note in (*self.notes, *notes)), ""])

    def latex(self, notes: Sequence[str]) -> str:
        is_number = [column >= self.text_columns for column in range(len(self.header))]

        def line(cells: Sequence[str]) -> str:
            return " & ".join(map(_latex_cell, cells, is_number)) + r" \\"

        columns = "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)
        remarks = self.title, r"Needs \usepackage{booktabs}.", *self.notes, *notes
        comments = [f"% {' '.join(note.split())}" for note in remarks]
        body = [r"\toprule", line(self.header), r"\midrule", *map(line, self.rows), r"\bottomrule"]
        return "\n".join([*comments, rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}", ""])


def _latex_cell(text: str, is_number: bool) -> str:
    """Numbers get true dashes and minus signs, and room between them."""
    escaped = escape_latex(text)
    if not is_number or not _NUMBERS.fullmatch(text):
        return escaped
    ranged = re.sub(r"(?<=\d)-", "--", escaped)
    return re.sub(r"(?<![\de-])-(?=\d)", "$-$", ranged).replace(" ", " " if "to" in text else r"\enspace ")


def held_out(summary: pd.DataFrame) -> pd.DataFrame:
    """The splits that had no part in training or selection; failing those, val, and then train."""
    untrained = summary[~summary["split"].map(is_for_training).astype(bool)]
    return next((rows for rows in (untrained[untrained["split"] != VALIDATION], untrained) if len(rows)), summary)


def build_tables(summary: pd.DataFrame, legend: Sequence[str]) -> list[Table]:
    """The table by split, then one for each fact."""
    tables = [_table(ALL, summary[summary["slice"] == ALL])]
    facts = held_out(summary[summary["slice"] != ALL])
    for name in sorted(set(facts["slice"]), key=slice_order):
        rows = facts[facts["slice"] == name]
        if rows["value"].nunique() <= MAX_TABLE_VALUES:
            tables.append(_table(name, rows))
    return [replace(table, notes=legend) for table in tables]


def _table(name: str, summary: pd.DataFrame) -> Table:
    splits = list(summary["split"].unique())
    cells = sorted(summary.to_dict("records"), key=lambda row: (splits.index(row["split"]), value_order(row["value"])))
    labels = {"split": "split", **({} if name == ALL else {"value": name}), "model": "model"}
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
    stem, by = ("split", "split") if name == ALL else (slug(name), SLICE_TITLES.get(name, name))
    return Table(f"accuracy_by_{stem}", f"Accuracy (%) by {by}", [*labels.values(), *numbers], rows, len(labels))


def percent(share: Any) -> str:
    """Rounding never turns a near miss into 0.0 or 100.0."""
    if pd.isna(share):
        return "-"
    text = f"{100 * share:.1f}"
    if 1e-9 < share < 1 - 1e-9:
        return {"0.0": "<0.1", "100.0": ">99.9"}.get(text, text)
    return text


def percent_range(low: Any, high: Any) -> str:
    return "-" if pd.isna(low) else f"{percent(low)}-{percent(high)}"


def signed(value: Any, scale: float = 100, decimals: int = 1) -> str:
    return "-" if pd.isna(value) else f"{scale * value:+.{decimals}f}"


def signed_range(low: Any, high: Any, scale: float = 100, decimals: int = 1) -> str:
    return "-" if pd.isna(low) else f"{signed(low, scale, decimals)} to {signed(high, scale, decimals)}"
