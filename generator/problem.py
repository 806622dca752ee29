"""What every task makes and every other part reads."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from generator.common.errors import InputError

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


class Problems(list[Problem]):
    """A split's rows as a list. It and its slices remember how the data is cut into tokens.

    Attributes:
        split: the split's name.
        unit: the data's `tokens` setting.
        characters: those that the task has every model know.
        words: likewise.
        held_out: the data's held-out rows. Their words have ids too, as in a study.
    """

    split = ""
    unit = "characters"
    characters = ""
    words: Sequence[str] = ()
    held_out: Sequence[Problem] = ()

    @classmethod
    def of(cls, given: Iterable[Problem]) -> "Problems":
        """Return the rows as such a list, or raise InputError if there are none or they are something else."""
        if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
            raise InputError(f'give a list of Problems, such as data["test"], not a {type(given).__name__}')
        rows = given if isinstance(given, Problems) else cls(given)
        for row in rows:
            if not (isinstance(row, Problem) and isinstance(row.input, str) and isinstance(row.answer, str)):
                raise InputError(f"each row must be a Problem whose input and answer are text, not {row!r}")
        if not rows:
            raise InputError("there are no rows")
        return rows

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        if not isinstance(index, slice):
            return found
        part = Problems(found)
        vars(part).update(vars(self))
        return part


def commonest_answer(problems: Iterable[Problem]) -> str:
    """Return the answer of the majority baseline, given the training rows."""
    return Counter(problem.answer for problem in problems).most_common(1)[0][0]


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
