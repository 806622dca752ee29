"""Consistency when the sides of one + or * are swapped. It stands where Hupkes et al. substitute a synonym."""

from compgen.metrics.measures import Measures, Row
from generator.expressions.swaps import single_swaps

from .scores import CONSISTENCY, add_accuracy, agree

CONSISTENT_WHEN_WRONG = "consistency when wrong"


def measure(split: str, rows: list[Row], measures: Measures) -> None:
    """Measure the pairs of neighbouring rows that are one swap apart, as `swapped_pairs` draws them."""
    neighbours = zip(rows[::2], rows[1::2], strict=False)
    pairs = [(first, second) for first, second in neighbours if second["input"] in single_swaps(first["input"])]
    if not pairs:
        return
    add_accuracy(measures, split, pairs)
    for first, second in pairs:
        is_consistent = agree(first["prediction"], second["prediction"])
        measures.share((split, CONSISTENCY, ""), is_consistent, 1)
        if not (first["correct"] and second["correct"]):
            measures.share((split, CONSISTENT_WHEN_WRONG, ""), is_consistent, 1)
