"""The data behind the report's browser of predictions."""

from typing import Any

from compgen.metrics.measures import Row
from compgen.metrics.slices import ALL, slices_of
from compgen.report.names import Names
from compgen.report.results import FinishedRun, StudyResults
from generator.arithmetic import NEGATE, modulus_of, try_parse
from generator.common.errors import InputError
from generator.common.paths import stated_in
from generator.formats import FORMATS, Format
from generator.problem import VALIDATION, Problem, is_for_training

_LONGEST_TEXT = 600
_OUTPUT_CHARACTERS = 20_000_000  # in one report
_LARGEST_TREE = 255
Node = tuple[str, int, str]  # a sign or number, how many children it has, and its value; in postfix order


def browser_data(results: StudyResults, names: Names) -> dict[str, Any]:
    """Return what browser.js reads. `problems` and `slices` are listed once, and rows refer to them by number."""
    problems: dict[tuple[str, str, str], tuple[int, list[Any]]] = {}
    slices: dict[tuple[str, str], int] = {}

    def number(row: Row) -> int:
        key = row["input"], row["target"], repr(row["facts"])
        if key not in problems:
            own = [(name, value) for name, values in slices_of(row["facts"]).items() for value in values if name != ALL]
            numbers = [slices.setdefault(pair, len(slices)) for pair in own]
            problems[key] = len(problems), [_cut(row["input"]), _cut(row["target"]), numbers, tree(row)]
        return problems[key][0]

    longest = _longest_output(results)
    runs = []
    for run in sorted(results.finished, key=lambda run: names.rank("model", run.entry.arm)):
        text_format = _format(run)
        sizes = {cell["split"]: cell["n"] for cell in run.counts if cell["slice"] == ALL}
        splits = [
            {
                "name": names.split(split),
                "held_out": not is_for_training(split) and split != VALIDATION,
                "n": sizes[split],
                "rows": [[number(row), *_answered(row, text_format, longest)] for row in run.summary.browsed[split]],
            }
            for split in names.ordered("split", run.summary.browsed)
        ]
        name = f"{names.model(run.entry.arm)}, seed {run.entry.seed}"
        runs.append({"name": name, "key": (text_format or Format).output_key, "splits": splits})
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


def _format(run: FinishedRun) -> Format | None:
    try:
        return FORMATS.parse(stated_in(run.record.config["format"], run.path.parent.parent))
    except InputError:  # its plugin is not loaded
        return None


def _longest_output(results: StudyResults) -> int:
    """Outputs are shown whole, unless the page would be too large to open. Then the longest are cut."""
    lengths = [len(row["output"]) for run in results.finished for rows in run.summary.browsed.values() for row in rows]
    longest = max(lengths, default=0)
    while longest > _LONGEST_TEXT and sum(min(length, longest) for length in lengths) > _OUTPUT_CHARACTERS:
        longest //= 2
    return longest


def _answered(row: Row, text_format: Format | None, longest: int) -> list[Any]:
    """The verdict and the prediction; the output if it holds more than that; and the place of its first mistake."""
    answered = [int(row["correct"]), row["prediction"] and _cut(row["prediction"])]
    if row["output"] == row["prediction"]:
        return answered
    span = None
    if text_format and row.get("fault"):
        span = text_format.locate_error(Problem(row["input"], row["target"], row["facts"]), row["output"])
    if span is None:
        return [*answered, _cut(row["output"], longest)]
    return [*answered, _cut(row["output"], max(longest, span[1])), [*span, row["fault"]]]


def _cut(text: str, longest: int = _LONGEST_TEXT) -> str:
    return text if len(text) <= longest else f"{text[:longest]}… ({len(text):,} characters in all)"
