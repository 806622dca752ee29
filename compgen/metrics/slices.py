"""Count right answers by split and slice."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from operator import add
from typing import Any

from generator.arithmetic import OPERATORS, read_number
from generator.common.errors import suggest
from generator.problem import fact_values

ALL = "all"
OPERATOR_SET = "operator_set"  # unlike those by operator, these slices are disjoint
DIVISION = "division"
REAL_DIVISION = "real /"  # not of 0, not by 1 or -1, and not of a number by itself or its negative
MAX_SLICE_VALUES = 1_000  # a fact with more is an identifier, and would bury the results
Grid = tuple[str, str]  # the facts across and up a heat map
GRIDS = (("ops", "depth"), ("digits_a", "digits_b"))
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


def slice_order(name: str) -> tuple[int, str]:
    return _FIRST_SLICES.index(name) if name in _FIRST_SLICES else len(_FIRST_SLICES), name


def value_order(value: str) -> tuple[int, Any]:
    """Numbers by size, then operators as usually listed, then other text."""
    if (number := read_number(value)) is not None:
        return 0, number
    return (1, OPERATORS.index(value)) if value in tuple(OPERATORS) else (2, value)
