"""What every test of the profile keeps of a run: its accuracy, the constant answer's, and where the two differ."""

from collections.abc import Sequence

from compgen.metrics.measures import Measures, Row

ACCURACY = "accuracy"
CONSISTENCY = "consistency"
CONSTANT = "constant"
AGAINST_CONSTANT = "against constant"  # counts, by split and group: 1 if only the model is right, -1 if only it is not


def add_accuracy(measures: Measures, split: str, groups: Sequence[Sequence[Row]]) -> None:
    """Measure the accuracy of a run, and of the constant answer, on a split.

    Args:
        measures: receives the numbers.
        split: the split's name.
        groups: its rows, with those that are not independent together. A confidence interval counts each group once,
            and the test against the constant answer takes each group's first row.
    """
    rows = [row for group in groups for row in group]
    measures.share((split, ACCURACY, ""), sum(row["correct"] for row in rows), len(rows), len(groups))
    if all("constant_correct" in row for row in rows):
        measures.share((split, CONSTANT, ""), sum(row["constant_correct"] for row in rows), len(rows), len(groups))
        for place, (row, *_) in enumerate(groups):
            if gain := row["correct"] - row["constant_correct"]:
                measures.counts[AGAINST_CONSTANT][split, place] = gain


def agree(first: str | None, second: str | None) -> bool:
    """Whether two answers are the same text. An answer that could not be read agrees with none."""
    return first is not None and first == second
