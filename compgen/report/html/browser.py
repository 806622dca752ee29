"""The data behind the report's browser of predictions."""

from typing import Any

from compgen.metrics.measures import Row
from compgen.metrics.slices import ALL, slices_of
from compgen.report.results import StudyResults
from generator.arithmetic import NEGATE, modulus_of, try_parse

_LONGEST_TEXT = 600
_LARGEST_TREE = 255
Node = tuple[str, int, str]  # a sign or number, how many children it has, and its value; in postfix order


def browser_data(results: StudyResults) -> dict[str, Any]:
    """`problems` and `slices` are listed once, and rows refer to them by number."""
    problems: dict[tuple[str, str, str], tuple[int, list[Any]]] = {}
    slices: dict[tuple[str, str], int] = {}

    def number(row: Row) -> int:
        key = row["input"], row["target"], repr(row["facts"])
        if key not in problems:
            own = [(name, value) for name, values in slices_of(row["facts"]).items() for value in values if name != ALL]
            numbers = [slices.setdefault(pair, len(slices)) for pair in own]
            problems[key] = len(problems), [_cut(row["input"]), _cut(row["target"]), numbers, tree(row)]
        return problems[key][0]

    runs = []
    for run in results.finished:
        sizes = {cell["split"]: cell["n"] for cell in run.counts if cell["slice"] == ALL}
        splits = [
            {"name": split, "n": sizes[split], "rows": [[number(row), *_answered(row)] for row in rows]}
            for split, rows in run.summary.browsed.items()
        ]
        runs.append({"name": f"{run.entry.arm}, seed {run.entry.seed}", "splits": splits})
    return {"runs": runs, "problems": [problem for _, problem in problems.values()], "slices": list(slices)}


def tree(row: Row) -> list[Node]:
    expression = try_parse(row["input"], modulus_of(row["facts"])) if len(row["input"]) <= _LONGEST_TEXT else None
    if expression is None or len(expression.postfix) > _LARGEST_TREE:
        return []
    return [
        ("-", 1, str(value))
        if item == NEGATE
        else (item, 2, str(value))
        if isinstance(item, str)
        else (str(item), 0, "")
        for item, value in zip(expression.postfix, expression.node_values(), strict=True)
    ]


def _answered(row: Row) -> list[Any]:
    """The output is there only if it holds more than the prediction."""
    working = [] if row["output"] == row["prediction"] else [_cut(row["output"])]
    return [int(row["correct"]), row["prediction"] and _cut(row["prediction"]), *working]


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}… ({len(text):,} characters in all)"
