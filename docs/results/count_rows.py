"""Generate the data that the manual describes, and write what its rows hold to row-counts.csv.

python docs/results/count_rows.py
"""

import csv
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import compgen
from compgen.battery.floors import up_to_regrouping
from generator.arithmetic import parse_problem
from generator.common.errors import DataWarning
from generator.digits.columns import as_column_problem
from generator.expressions import has_wiped_subtree, trivial_steps
from generator.problem import TRAIN, Problem
from generator.splits import SplitSet

OUT = Path(__file__).resolve().with_name("row-counts.csv")
EXPRESSION_STUDIES = ("battery", "depth", "shape", "operator-pairs", "modular")
ANSWER_STUDIES = ("study1", "study2", "data-size-small", "length", "magnitude", "grid")
ENRICHMENTS = {"add_6digit": {}, "add_6digit without enrichment": {"data.enrichment": 0}}

Count = tuple[str, int, int]  # a measure, how many things have it, and how many there are


def count_answers(rows: list[Problem], training: list[Problem]) -> Iterator[Count]:
    ((commonest, _),) = Counter(row.answer for row in training).most_common(1)
    yield "commonest answer", sum(row.answer == commonest for row in rows), len(rows)


def subtrees_of(text: str) -> list[str]:
    """Return the text of each bracket, children first."""
    starts = []
    found = []
    for place, character in enumerate(text):
        if character == "(":
            starts.append(place)
        elif character == ")":
            found.append(text[starts.pop() : place + 1])
    return found


def children_of(text: str) -> list[str]:
    """Return those children of the root that are not operands."""
    return [each for each in subtrees_of(text)[:-1] if text.startswith(f"({each} ") or text.endswith(f" {each})")]


def count_expressions(rows: list[Problem], training: list[Problem]) -> Iterator[Count]:
    expressions = [parse_problem(row) for row in rows]
    trained = [parse_problem(row) for row in training]
    yield "negative answer", sum(each.value < 0 for each in expressions), len(rows)
    yield "zero answer", sum(each.value == 0 for each in expressions), len(rows)
    yield "wiped subtree", sum(map(has_wiped_subtree, expressions)), len(rows)

    trained_steps = {step for each in trained for step in each.steps}
    yield "unseen step", sum(not trained_steps.issuperset(each.steps) for each in expressions), len(rows)
    trained_texts = {each.bracketed(sort_sides=True) for each in trained}
    yield "swapped row", sum(each.bracketed(sort_sides=True) in trained_texts for each in expressions), len(rows)

    regrouped = set(map(up_to_regrouping, trained))
    yield "regrouped row", sum(up_to_regrouping(each) in regrouped for each in expressions), len(rows)
    subtrees = {text for row in training for text in subtrees_of(row.input)}
    yield "familiar children", sum(subtrees.issuperset(children_of(row.input)) for row in rows), len(rows)
    has_negative = [any(min(left, right) < 0 for left, _, right in each.steps) for each in expressions]
    yield "negative operand", sum(has_negative), len(rows)
    for name, operator in {"product": "*", "difference": "-"}.items():
        yield f"{name} at the root", sum(each.operators[-1] == operator for each in expressions), len(rows)

    steps = [step for each in expressions for step in each.steps]
    yield "trivial step", sum(sum(trivial_steps(each)) for each in expressions), len(steps)
    yield "two-digit step", sum(max(abs(left), abs(right)) >= 10 for left, _, right in steps), len(steps)
    for name, operators in {"product": "*", "sum or product": "+*", "difference or product": "-*"}.items():
        yield name, sum(operator in operators for _, operator, _ in steps), len(steps)


def count_carries(rows: Iterator[Problem]) -> Iterator[Count]:
    depths: Counter[int] = Counter()
    labels: Counter[str] = Counter()
    for row in rows:
        problem = as_column_problem(row.input, row.answer)
        assert problem is not None
        depths[problem.depths()["cascade_depth"]] += 1
        labels.update(problem.labels())
    for depth in sorted(depths):
        yield f"depth {depth}", depths[depth], depths.total()
    yield "US9", labels["US9"], labels.total()


def all_counts(folder: Path) -> Iterator[tuple[str, str, Count]]:
    """Yield the data's name, the split and the count."""
    for study in (*EXPRESSION_STUDIES, *ANSWER_STUDIES):
        splits = SplitSet(compgen.generate(study, folder / study, overrides={"sweep": None}))
        training = list(splits.problems(TRAIN))
        for split in splits.held_out:
            rows = list(splits.problems(split))
            counts = list(count_answers(rows, training))
            if study in EXPRESSION_STUDIES:
                counts += count_expressions(rows, training)
            yield from ((study, split, count) for count in counts)
    for name, overrides in ENRICHMENTS.items():
        splits = SplitSet(compgen.generate("add_6digit", folder / name, overrides=overrides))
        yield from ((name, TRAIN, count) for count in count_carries(splits.problems(TRAIN)))


def main() -> None:
    warnings.simplefilter("ignore", DataWarning)
    with tempfile.TemporaryDirectory() as folder:
        counts = list(all_counts(Path(folder)))
    with OUT.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["data", "split", "measure", "count", "n", "share"])
        writer.writerows((data, split, measure, count, n, count / n) for data, split, (measure, count, n) in counts)


if __name__ == "__main__":
    main()
