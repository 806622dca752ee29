"""Diagnostics add measures, and a section of the report, to a study."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from inspect import getattr_static
from typing import Any, ClassVar

from generator.common.errors import InputError
from generator.common.registry import Part, Registry, is_built_in
from generator.problem import Problem

Row = dict[str, Any]  # a line of predictions.jsonl
Key = tuple[str, str, str]  # a split, a measure, and which of its values
COVERED = "covered"  # the measure of how many of a split's rows the others are about


class Measures:
    """One diagnostic's numbers for one run. Each is kept under a key of (split, measure, value)."""

    def __init__(self) -> None:
        self.sums: dict[Key, list[float]] = defaultdict(lambda: [0, 0, 0])  # the total, its count, and their rows
        self.amounts: set[str] = set()  # the measures that are not shares
        self.counts: dict[str, Counter[Any]] = defaultdict(Counter)  # by name; these are not averaged over seeds

    def share(self, key: Key, hits: float, count: int, rows: int | None = None) -> None:
        """Add `hits` out of `count` to a proportion, such as an accuracy.

        `rows` is the number of problems that the `count` things come from, if that is not one each.
        The confidence interval is based on it.
        """
        if count:
            sums = self.sums[key]
            sums[:] = sums[0] + hits, sums[1] + count, sums[2] + (count if rows is None else rows)

    def amount(self, key: Key, total: float, count: int) -> None:
        """Add the `total` of `count` values to a mean that is not a proportion."""
        self.amounts.add(key[1])
        self.share(key, total, count)

    def mean(self, key: Key) -> float | None:
        return self.sums[key][0] / self.sums[key][1] if key in self.sums else None


class Diagnostic(Part):
    """Measures something about a study's runs. Override any of its hooks, and register it with `DIAGNOSTICS`.

    A study turns it on with `diagnostics: [name]`. That scores finished runs again if need be, but never trains them.
    """

    # If False, `annotate` uses only `predictor.score` and `predictor.run`, and so works for a served model too.
    needs_weights: ClassVar[bool] = True
    section_title: ClassVar[str | None] = None  # of its plain table in the report; None is its registered name

    @classmethod
    def is_automatic(cls, config: dict[str, Any]) -> bool:
        """Whether a run with this `config`, as in run.json, gets the diagnostic although the study does not list it."""
        return False

    def annotate(self, predictor: Any, split: str, problems: Sequence[Problem], rows: list[Row]) -> None:
        """Add JSON values to the rows of a held-out split, in place.

        Args:
            predictor: has the torch module as `model`, and `score(problems)`, which decodes and judges others.
            split: the split's name.
            problems: its problems.
            rows: their predictions, in the same order. They are stored in predictions.jsonl.
        """

    def validation_metrics(self, rows: list[Row], data: dict[str, Any]) -> dict[str, float]:
        """Return further columns of history.csv, from the predictions for `val` after an epoch.

        `data` is the study's `data:` section.
        """
        return {}

    def training_metrics(self, predictor: Any, problems: Sequence[Problem]) -> dict[str, float]:
        """Return further columns of history.csv after an epoch, from the model and the rows that it trains on.

        Args:
            predictor: as for `annotate`, with the weights of that epoch.
            problems: all the stored training rows. Scoring many of them after each epoch is slow.
        """
        return {}

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        """Add one run's numbers for a held-out split to `measures`, from its stored predictions alone.

        `data` is the study's `data:` section.
        """

    def section(self, summary: Any, results: Any) -> Any:
        """Return a `Section` of the report, or None for a plain table of every measure.

        Args:
            summary: a DataFrame with a row for each `model`, `split`, `measure` and `value`. It has the `mean`
                over seeds, the 95% interval from `low` to `high`, and the number of rows `n`.
            results: the study's runs, for a section that needs more than the summary.
        """
        return None


DIAGNOSTICS: Registry[Diagnostic] = Registry("diagnostic", built_ins="compgen.built_ins")


def diagnostics_for(config: dict[str, Any], listed: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Return the automatic diagnostics of a run with this `config`, and those that its study lists."""
    by_name = {name: DIAGNOSTICS.parse(name) for name, kind in DIAGNOSTICS.parts.items() if kind.is_automatic(config)}
    by_name |= {diagnostic.part_name: diagnostic for diagnostic in listed}
    return list(by_name.values())


def annotate_rows(
    diagnostic: Diagnostic, predictor: Any, split: str, problems: Sequence[Problem], rows: list[Row]
) -> None:
    """Call the diagnostic's `annotate`, and refuse any change to what the rows already held."""
    before = [dict(row) for row in rows]
    diagnostic.annotate(predictor, split, problems, rows)
    if len(rows) != len(before) or any(new | old != new for old, new in zip(before, rows, strict=True)):
        raise InputError(
            f"the diagnostic {diagnostic.part_name!r} changed a prediction's existing columns; "
            "it may only add columns under new names"
        )


def annotators(diagnostics: Iterable[Diagnostic]) -> dict[str, Any]:
    """The identities of the diagnostics that add columns which a finished run may lack. run.json records them."""
    return {
        diagnostic.part_name: diagnostic.identity()
        for diagnostic in diagnostics
        if overrides(diagnostic, "annotate") and not _is_always_stored(diagnostic)
    }


def overrides(diagnostic: Diagnostic, hook: str) -> bool:
    """Whether the diagnostic has its own version of a hook."""
    return getattr_static(diagnostic, hook) is not getattr_static(Diagnostic, hook)


def _is_always_stored(diagnostic: Diagnostic) -> bool:
    """Such a built-in diagnostic annotates a run whether or not its study lists it."""
    return is_built_in(type(diagnostic)) and overrides(diagnostic, "is_automatic")
