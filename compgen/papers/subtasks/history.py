"""The accuracy of each sub-task on the validation split, after every epoch."""

from collections import defaultdict
from statistics import fmean

from compgen.metrics.measures import Row
from generator.digits.columns import Naming, as_column_problem

LABEL_COLUMN = "val_label_"  # how these columns of history.csv begin


def accuracy_by_label(rows: list[Row], naming: Naming) -> dict[str, float]:
    verdicts = defaultdict(list)
    for row in rows:
        if problem := as_column_problem(row["input"], row["target"]):
            for label, right in zip(problem.labels(naming), problem.digits_right(row["prediction"]), strict=True):
                verdicts[label].append(right)
    return {LABEL_COLUMN + label: fmean(rights) for label, rights in sorted(verdicts.items())}
