"""What each split contains, from the data audit's counts."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from compgen.report.names import Names, listed
from compgen.report.results import StudyResults
from compgen.report.tables import Table

_SIGNS = {"-": "−", "*": "×", "/": "÷"}


def contents(dataset: Mapping[str, Any], split: str, summary: pd.DataFrame | None = None) -> list[str]:
    """Return phrases that complete "its problems have ...", with the most telling first.

    Args:
        dataset: the split's entry of `Index.datasets`.
        split: its name.
        summary: the summary of the results, if they are all of this dataset. It gives the lengths of operands.
    """
    file = next((file for file in dataset["audit"]["files"] if file["path"] == split), None)
    if file is None:
        return []
    phrases = []
    if file["arithmetic_rows"] == file["rows"]:
        counts = list(map(int, file["ops"]))
        signs = listed(_SIGNS.get(sign, sign) for sign, count in file["operators"].items() if count)
        phrases.append(f"{_counted(counts, 'operator')} ({signs})")
        if max(counts) > 1:
            phrases.append(f"a depth of {_span(map(int, file['depth']))}")
        elif digits := _digits(summary, split, file["rows"]):
            phrases.insert(0, f"operands of up to {_counted([max(digits)], 'digit')}")
    unit = file["tokens"].removesuffix("s")
    return [
        *phrases,
        f"inputs of {_counted(file['input_length'], unit)}",
        f"answers of {_counted(file['answer_length'], unit)}",
    ]


def size(dataset: Mapping[str, Any], file: Mapping[str, Any]) -> str:
    """Return the number of rows of a split, which is one of the `files` of its dataset's audit."""
    draws = dataset.get("draws", {}).get(file["path"], 1)
    return f"{file['rows'] // draws:,}" + (f" in each of {draws} draws" if draws > 1 else "")


def splits_table(results: StudyResults, home: str, summary: pd.DataFrame, names: Names) -> Table:
    """Return a row for each split of the dataset in the folder `home`, which also gives its name in the files."""
    dataset = results.index.datasets[home]
    known = summary if len(results.index.datasets) == 1 else None
    files = sorted(dataset["audit"]["files"], key=lambda file: names.rank("split", file["path"]))
    rows = [
        [names.split(file["path"]), file["path"], listed(contents(dataset, file["path"], known)), size(dataset, file)]
        for file in files
    ]
    return Table("splits", "The splits", ["Split", "In the files", "Its problems have", "Rows"], rows, 3)


def _digits(summary: pd.DataFrame | None, split: str, rows: int) -> list[int]:
    """The lengths of the longer operand, if every row of the split was scored and has one."""
    if summary is None:
        return []
    own = summary[(summary["split"] == split) & (summary["slice"] == "digits")]
    is_whole = len(own) and own.groupby("model")["n"].sum().max() == rows and own["value"].str.isdecimal().all()
    return list(map(int, own["value"])) if is_whole else []


def _span(values: Iterable[int]) -> str:
    ordered = sorted(values)
    return f"{ordered[0]:,}" if ordered[0] == ordered[-1] else f"{ordered[0]:,} to {ordered[-1]:,}"


def _counted(values: Iterable[int], noun: str) -> str:
    span = _span(values)
    return f"{span} {noun}" if span == "1" else f"{span} {noun}s"
