"""Count right answers by split and slice, and work out the facts that every task's rows have."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from operator import add
from statistics import mean
from typing import TYPE_CHECKING, Any

from compgen.metrics.diagnostic import Row
from compgen.metrics.statistics import over_seeds
from generator.arithmetic import (
    BASIC_OPERATORS,
    has_expression_facts,
    magnitude,
    modulus_of,
    read_number,
    try_parse,
    whole_digits,
)
from generator.common.errors import InputError, suggest
from generator.derived_facts import plain_question, with_derived_facts
from generator.expressions import trivial_steps
from generator.problem import fact_values
from generator.tokens import answer_unit, input_unit, split_text

if TYPE_CHECKING:
    import pandas as pd

ALL = "all"
OPERATOR_SET = "operator_set"  # unlike those by operator, these slices are disjoint
DIVISION = "division"
REAL_DIVISION = "real /"  # not of 0, not by 1 or -1, and not of a number by itself or its negative
MAX_SLICE_VALUES = 1_000  # a fact with more is an identifier, and would bury the results
Grid = tuple[str, str]  # the facts across and up a heat map
GRIDS = (("ops", "depth"), ("digits_a", "digits_b"))
# A paper adds the titles of its own facts.
SLICE_TITLES = {
    "ops": "operator count",
    "operator_set": "the set of operators",
    "cascade_depth": "cascade depth",
    "chain_depth": "chain depth",
    "answer_digits": "digits in the answer",
    "operand_digits": "digits in the largest operand",
    "intermediate_digits": "digits in the largest value",
    "digits": "digits in the longer operand",
    "digits_a": "digits in the left operand",
    "digits_b": "digits in the right operand",
}
_FIRST_SLICES = (ALL, "ops", "depth", "operator", DIVISION, OPERATOR_SET)


def slices_of(facts: Mapping[str, Any]) -> dict[str, list[str]]:
    """By slice, the values that a row counts under."""
    slices = {
        f"{name} (fact)" if name in (ALL, OPERATOR_SET) else name: fact_values(fact) for name, fact in facts.items()
    }
    if isinstance(facts.get("operator"), list) and slices["operator"]:
        slices[OPERATOR_SET] = [" ".join(sorted(slices["operator"], key=value_order))]
    return {ALL: [ALL], **slices}


def grid_cell(facts: Mapping[str, Any], grid: Grid) -> tuple[int, int] | None:
    across, up = map(facts.get, grid)
    return (across, up) if isinstance(across, int) and isinstance(up, int) else None


class SliceCounts:
    """Counts of rows and right answers. `declared` are the study's own heat maps, whose facts may be of any kind."""

    def __init__(self, predictions: Iterable[dict[str, Any]], declared: Sequence[Grid] = ()) -> None:
        self.declared = declared
        # (split, slice) -> value -> rows, right, and right by the constant answer
        self._cells: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(lambda: [0, 0, 0]))
        self._has_constant = False  # an imported run does not know its training answers
        # (split, across, up) -> rows, right
        self.grids: dict[Grid, dict[tuple[str, Any, Any], list[int]]] = {grid: {} for grid in (*GRIDS, *declared)}
        self.covered: Counter[tuple[str, str]] = Counter()  # (split, slice) -> rows that have any of its values
        self.faults: Counter[tuple[str, str]] = Counter()  # (split, kind)
        alike: dict[tuple[str, str], tuple[dict[str, Any], list[int]]] = {}  # rows with the same facts count together
        for row in predictions:
            if fault := row.get("fault"):
                self.faults[row["split"], fault] += 1
            _, counts = alike.setdefault((row["split"], repr(row["facts"])), (row["facts"], [0, 0, 0]))
            counts[0] += 1
            counts[1] += row["correct"]
            counts[2] += row.get("constant_correct", 0)
            self._has_constant = "constant_correct" in row
        for (split, _), (facts, counts) in alike.items():
            self._add(split, facts, counts)
        self.unsliced = {name for (_, name), values in self._cells.items() if len(values) > MAX_SLICE_VALUES}

    def _add(self, split: str, facts: dict[str, Any], counts: list[int]) -> None:
        slices = slices_of(facts)
        self.covered.update({(split, name): counts[0] for name, values in slices.items() if values})
        totals = [self._cells[split, name][value] for name, values in slices.items() for value in values]
        for grid, cells in self.grids.items():
            places: Iterable[tuple[Any, Any] | None] = [grid_cell(facts, grid)]
            if grid in self.declared:
                places = product(slices.get(grid[0], ()), slices.get(grid[1], ()))
            totals += [cells.setdefault((split, *at), [0, 0]) for at in places if at]
        for total in totals:
            total[:] = map(add, total, counts)

    def absent_facts(self) -> dict[str, str]:
        """Return each fact of a declared heat map that no row has, with a hint at those that they do."""
        known = dict.fromkeys(name for _, name in self._cells if name != ALL)
        return {fact: suggest(fact, known) for grid in self.declared for fact in grid if fact not in known}

    def rows(self) -> Iterator[dict[str, Any]]:
        splits = list(dict.fromkeys(split for split, _ in self._cells))
        for split, name in sorted(self._cells, key=lambda key: (splits.index(key[0]), slice_order(key[1]))):
            values = {} if name in self.unsliced else self._cells[split, name]
            for value in sorted(values, key=value_order):
                n, correct, constant = values[value]
                counts = {
                    "n": n,
                    "correct": correct,
                    "accuracy": correct / n,
                    "constant": constant / n if self._has_constant else None,
                }
                yield {"split": split, "slice": name, "value": value, **counts}


def predictions_frame(rows: Sequence[Row], labels: Sequence[str] = ()) -> "pd.DataFrame":
    """Return rows of predictions as a table that starts with the columns `labels`, and has a column for each fact."""
    import pandas as pd

    names = dict.fromkeys([*labels, "input", "target", "prediction", "correct", "output"])
    for row in rows:
        names |= dict.fromkeys(row)
    columns = [name for name in names if name != "facts"]
    frame = pd.DataFrame(rows, columns=columns)
    frame["prediction"] = pd.Series([row["prediction"] for row in rows], dtype=object)
    facts = pd.DataFrame([row["facts"] for row in rows])
    facts = facts.rename(columns=lambda name: f"{name} (fact)" if name in columns else name)
    return pd.concat([frame, facts], axis="columns")


def accuracy(rows: "pd.DataFrame", by: str | Sequence[str] = ()) -> "pd.DataFrame":
    """Return the accuracy of some predictions, with its 95% confidence interval.

    Models and splits are never pooled. Seeds are averaged, and widen the interval as in a study's report.

    Args:
        rows: from `evaluate` or `load_predictions`.
        by: the columns to group by, such as "depth". A row whose fact is a list counts under each of its items,
            and one that lacks the fact is in no group.

    Returns:
        A row for each group, with `n`, `correct`, `accuracy`, `low` and `high`. The counts are those of one
        seed, or their mean over several.
    """
    import pandas as pd

    asked = [by] if isinstance(by, str) else list(by)
    for name in ("correct", *asked):
        if name not in rows:
            raise InputError(f"the rows have no column {name!r}. {suggest(name, map(str, rows.columns))}")
    apart = [name for name in ("model", "split") if name in rows and name not in asked and rows[name].nunique() > 1]
    keys = [*apart, *asked]
    for name in asked:
        rows = rows.reset_index(drop=True).explode(name)
        rows = rows[~rows[[name]].reset_index(names="_row").duplicated().to_numpy()]
    table = []
    for values, group in rows.groupby(keys) if keys else [((), rows)]:
        seeds = [own for _, own in group.groupby("seed")] if "seed" in group else [group]
        if "run" in group and group["run"].nunique() > len(seeds):
            raise InputError("these rows are of a sweep, whose runs would be pooled; add the swept keys to `by`")
        if len(group):
            counts = {"n": mean(map(len, seeds)), "correct": mean(int(own["correct"].sum()) for own in seeds)}
            summary = over_seeds([own["correct"].mean() for own in seeds], min(map(len, seeds)))
            table.append(dict(zip(keys, values, strict=True)) | counts | summary)
    return pd.DataFrame(table, columns=[*keys, "n", "correct", "accuracy", "low", "high"])


def slice_order(name: str) -> tuple[int, str]:
    return _FIRST_SLICES.index(name) if name in _FIRST_SLICES else len(_FIRST_SLICES), name


def value_order(value: str) -> tuple[int, Any]:
    """Numbers by size, then operators as usually listed, then other text."""
    if (number := read_number(value)) is not None:
        return 0, number
    return (1, BASIC_OPERATORS.index(value)) if value in tuple(BASIC_OPERATORS) else (2, value)


LENGTHS = ("input_length", "answer_length")


def with_size_facts(text: str, answer: str, facts: dict[str, Any], unit: str) -> dict[str, Any]:
    """Return a problem's facts, with its lengths, the sizes of its numbers and its trivial steps.

    Args:
        text: the problem's input.
        answer: its true answer.
        facts: those that it has already, which keep their names and values.
        unit: the data's `tokens` setting, which says whether lengths count characters or words.
    """
    facts = with_derived_facts(text, facts)
    derived: dict[str, Any] = {
        "input_length": len(split_text(text, input_unit(unit))),
        "answer_length": len(split_text(answer, answer_unit(unit))),
    }
    if has_expression_facts(facts):
        derived |= _sizes(text, modulus_of(facts))
    elif isinstance(facts.get("digits"), int):  # one operation, whose sizes its task gives
        derived |= {name: fact for name, fact in _sizes(text, None).items() if name == "trivial_steps"}
    return facts | {name: value for name, value in derived.items() if name not in facts}


@lru_cache(maxsize=1 << 16)  # every run of a study has the same rows
def _sizes(text: str, modulus: int | None) -> dict[str, Any]:
    expression = try_parse(text, modulus) or try_parse(plain_question(text) or "", modulus)
    if expression is None:
        return {}
    facts: dict[str, Any] = {
        "operand_digits": whole_digits(max(map(magnitude, expression.operands))),
        "intermediate_digits": whole_digits(expression.peak),
    }
    trivial = trivial_steps(expression)
    facts["trivial_steps"] = "some" if any(trivial) else "none"
    divisions = [is_trivial for is_trivial, sign in zip(trivial, expression.operators, strict=True) if sign == "/"]
    if divisions:
        facts[DIVISION] = "trivial /" if all(divisions) else REAL_DIVISION
    return facts
