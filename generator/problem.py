"""What every task makes and every other part reads."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

TRAIN = "train"
VALIDATION = "val"
TEST = "test"
IN_TRAIN = "_in_train"  # ends the name of a split of the training rows that a held-out split had
ANSWER_BY_RULE = "answer_by_rule"  # the field in which a deliberate exception keeps its true answer


@dataclass(slots=True)
class Problem:
    """One question and its answer.

    Each of `facts` becomes a slice in the report; a fact whose value is a list puts the problem
    in one slice per item. `fields` are further columns of the stored row, and are not sliced.
    """

    input: str
    answer: str
    facts: dict[str, Any] = field(default_factory=dict)
    fields: dict[str, Any] = field(default_factory=dict)

    def row(self) -> dict[str, Any]:
        return {**self.fields, "input": self.input, "output": self.answer, "facts": self.facts}


@dataclass
class Split:
    """`notes` go in the manifest, and may be filled while `problems` is being consumed.

    Texts under notes["warnings"] are shown to the user. notes["tokens"] = "words" on the first
    split makes models read words rather than characters. notes["draws"] = n says that a further
    training split is n equal blocks, of which each seed takes one.
    """

    name: str
    problems: Iterable[Problem]
    notes: dict[str, Any] = field(default_factory=dict)


def fact_values(value: Any) -> list[str]:
    """The slices that one fact puts a problem in."""
    items = value if isinstance(value, list) else [value]
    return list(dict.fromkeys(str(item) for item in items if item is not None))


def is_for_training(split: str) -> bool:
    return split == TRAIN or split.startswith(f"{TRAIN}_")


def is_unseen(split: str) -> bool:
    """Whether a split is neither for training nor made of training rows."""
    return not (is_for_training(split) or split.endswith(IN_TRAIN))


def standard_order(names: Iterable[str]) -> list[str]:
    """train, val and test first; the other splits stay as given."""
    ranks = {TRAIN: 0, VALIDATION: 1, TEST: 2}
    return sorted(names, key=lambda name: ranks.get(name, len(ranks)))
