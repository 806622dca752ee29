"""What each split contains, and what the audit's findings mean for the results."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from compgen.metrics.slices import ALL, OPERATOR_SET
from compgen.report.names import Names, capitalised, listed
from compgen.report.results import StudyResults
from compgen.report.tables import Table
from generator.problem import VALIDATION, is_for_training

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


# What the data audit's findings mean for the results: once for each kind, and beside the numbers that it affects.


_BY_OPERATOR = ("operator", OPERATOR_SET)
_CONCERNED = {
    "trivial_divisors": _BY_OPERATOR,
    "uneven_operators": _BY_OPERATOR,
    "confounded_factors": (ALL, "ops", "depth", "shape"),
}
# In the training data, these change what a model learns, which shows on every split.
_TAUGHT = ("trivial_divisors", "uneven_operators", "wrong_answers", "conflicting_answers")
# `rows` is the number of rows, `splits` names the splits, and `divisors` says how many divisions are trivial.
_MEANINGS = {
    "trivial_divisors": (
        "{divisors} in {splits} are by 1 or -1, so accuracy on / does not show that a model can divide."
    ),
    "uneven_operators": (
        "Some operators are much rarer than others in {splits}, so an operator's accuracy also reflects how often "
        "it occurs."
    ),
    "overlap": "{rows} of {splits} also occur in the training data, so a model can get them right from memory.",
    "commuted_overlap": (
        "{rows} of {splits} differ from a training problem only in the order of a sum or a product, so they test "
        "little that is new."
    ),
    "held_out_overlap": "{rows} of {splits} also occur in another held-out split, so the scores are not independent.",
    "repeats": "{rows} of {splits} repeat an earlier one, so there are fewer distinct problems than rows.",
    "conflicting_answers": (
        "{rows} of {splits} repeat an earlier one with another answer, so no model can get both right."
    ),
    "wrong_answers": (
        "{rows} of {splits} have a wrong answer in the data, so a model that calculates correctly is marked wrong, "
        "or is taught a mistake."
    ),
    "false_facts": "Some recorded columns of {splits} are false, so slices by those columns are not what they claim.",
    "not_arithmetic": "{rows} of {splits} are not valid arithmetic, so their answers could not be checked.",
    "confounded_factors": (
        "The problems of {splits} differ from the training data in several ways at once, so a drop in accuracy "
        "cannot be put down to any one of them."
    ),
    "not_out_of_distribution": (
        "Most problems of {splits} are like the training data, whatever the name says, so accuracy there does not "
        "show generalization out of distribution."
    ),
    "unseen_tokens": (
        "{rows} of {splits} have a token that the training data lacks, so a model trained on it may fail there for "
        "that reason alone."
    ),
}


@dataclass(frozen=True)
class Issue:
    """One kind of fault or warning, over all the splits that have it.

    Attributes:
        kind: the audit's name for it.
        severity: "fault" or "warning".
        meaning: a sentence that says what was found, and what follows for the results.
        splits: the splits that have it.
        details: the audit's own message for each.
    """

    kind: str
    severity: str
    meaning: str
    splits: list[str]
    details: list[str]

    @property
    def hides_division(self) -> bool:
        """Whether it says that the training data has little or no real division."""
        return self.kind == "trivial_divisors" and any(map(is_for_training, self.splits))

    def affects(self, facts: Collection[str], splits: Collection[str]) -> bool:
        """Whether it bears on accuracy by these facts, on these splits. The fact `all` stands for whole splits."""
        # A fault spoils every slice. A warning would only be noise if it stood beside them all.
        concerned = _CONCERNED.get(self.kind, facts if self.severity == "fault" else [ALL])
        if not set(facts) & set(concerned):
            return False
        if self.kind in _TAUGHT and any(map(is_for_training, self.splits)):
            return True
        shown = [split for split in splits if not is_for_training(split) and split != VALIDATION] or splits
        return bool(set(shown) & set(self.splits))


def audit_issues(datasets: Mapping[str, Mapping[str, Any]], names: Names) -> list[Issue]:
    """Return the faults and then the warnings of `Index.datasets`."""
    by_kind: dict[str, list[tuple[str, dict[str, Any]]]] = {}
    for home, dataset in datasets.items():
        for finding in dataset["audit"]["findings"]:
            if finding["severity"] != "note":
                by_kind.setdefault(finding["kind"], []).append((home, finding))
    issues = [_issue(kind, found, datasets, names) for kind, found in by_kind.items()]
    return sorted(issues, key=lambda issue: issue.severity != "fault")


def cautions_for(issues: Iterable[Issue], facts: Collection[str], splits: Collection[str]) -> list[str]:
    """Return the sentences to show beside accuracy by these facts, on these splits."""
    return [issue.meaning for issue in issues if issue.affects(facts, splits)]


def _issue(
    kind: str, found: list[tuple[str, dict[str, Any]]], datasets: Mapping[str, Mapping[str, Any]], names: Names
) -> Issue:
    splits = list(dict.fromkeys(finding["file"] for _, finding in found))
    every = {split for dataset in datasets.values() for split in dataset["splits"]}
    where = "the data" if len(every) > 2 and set(splits) == every else names.splits(splits)
    count = sum(finding["count"] for _, finding in found)
    divisions = sum(
        file["operators"]["/"]
        for home, finding in found
        for file in datasets[home]["audit"]["files"]
        if file["path"] == finding["file"]
    )
    divisors = f"All {count:,} divisions" if count == divisions else f"{count:,} of the {divisions:,} divisions"
    # Several datasets may share rows, and a row may overlap with several splits, so these counts cannot be added up.
    is_exact = len(datasets) == 1 and len(found) == len(splits) and count > 1
    facts = {
        "splits": where,
        "rows": f"{count:,} problems" if is_exact else "Some problems",
        "divisors": divisors if is_exact else "Most or all divisions",
    }
    unknown = f"{capitalised(kind.replace('_', ' '))} in {where}: {found[0][1]['message']}."
    details = [
        f"{f'{home}, ' if len(datasets) > 1 else ''}{names.split(finding['file'])}: {finding['message']}"
        for home, finding in found
    ]
    severity = "fault" if any(finding["severity"] == "fault" for _, finding in found) else "warning"
    return Issue(kind, severity, _MEANINGS[kind].format(**facts) if kind in _MEANINGS else unknown, splits, details)
