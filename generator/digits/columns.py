"""What each column of a sum or difference asks of a model, and the layout in which such rows are published."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from generator.arithmetic import without_expression_facts
from generator.common import limits
from generator.common.errors import InputError, excerpt
from generator.problem import TRAIN, VALIDATION, Problem

if TYPE_CHECKING:
    import pyarrow

Naming = Literal["card", "later"]
# By operator: a plain column, one that generates, one that would pass a carry on, and the two kinds that take one in.
LABELS: dict[str, dict[str, tuple[str, ...]]] = {
    "card": {"+": ("BA", "MC1", "MS9", "UC1", "US9"), "-": ("BS", "MB1", "MD9", "UB1", "UD9")},
    "later": {"+": ("SA", "SC", "SS", "UC", "US"), "-": ("MD", "MB", "ME", "UB", "UD")},
}
STOPS = "s"
GENERATES = "g"
PROPAGATES = "p"
_PLACES = ("units", "tens", "hundreds", "thousands")
_CASCADE = re.compile("gp*")
_CHAIN = re.compile("g[gp]*")
_TYPED = re.compile(rf"\s*([0-9]{{1,{limits.DIGIT_OPERAND}}})\s*([-+])\s*([0-9]{{1,{limits.DIGIT_OPERAND}}})\s*=?\s*")


def column_kind(left: int, operator: str, right: int) -> str:
    excess = left + right - 9 if operator == "+" else right - left
    return PROPAGATES if excess == 0 else GENERATES if excess > 0 else STOPS


_KINDS = {
    operator: {(str(a), str(b)): column_kind(a, operator, b) for a in range(10) for b in range(10)} for operator in "+-"
}


class ColumnProblem(NamedTuple):
    """A sum, or a difference that is not negative, with its operands padded to one width."""

    left: str
    operator: str
    right: str

    def __str__(self) -> str:
        return self.left + self.operator + self.right

    @property
    def answer(self) -> str:
        """One digit wider than the operands."""
        return str(int(self.left) + int(self.operator + self.right)).zfill(len(self.left) + 1)

    @property
    def kinds(self) -> str:
        """A letter per column, from the units up."""
        return "".join(map(_KINDS[self.operator].__getitem__, zip(self.left, self.right, strict=True)))[::-1]

    def depths(self) -> dict[str, int]:
        kinds = self.kinds
        return {
            "cascade_depth": max(map(len, _CASCADE.findall(kinds)), default=0),
            "chain_depth": max(map(len, _CHAIN.findall(kinds)), default=0),
        }

    def carries_in(self) -> list[int]:
        """Into each answer digit, from the units up."""
        carries = [0]
        for kind in self.kinds:
            carries.append(carries[-1] if kind == PROPAGATES else int(kind == GENERATES))
        return carries

    def labels(self, naming: Naming = "card") -> list[str]:
        """One per answer digit, the overflow digit first."""
        plain, generating, poised, using, cascading = LABELS[naming][self.operator]
        labels: list[str] = []
        carry = False
        for kind in self.kinds + STOPS:
            if kind == PROPAGATES:
                # The later scheme sees that no carry can ever come into the units.
                labels.append(cascading if carry else poised if labels or naming == "card" else plain)
            else:
                labels.append(using if carry else generating if kind == GENERATES else plain)
                carry = kind == GENERATES
        return labels[::-1]

    def digits_right(self, prediction: str | None) -> list[bool]:
        """Beside `labels`."""
        return digits_right(self.answer, prediction)

    def describe(self) -> dict[str, Any]:
        return {"labels": self.labels(), "labels_later": self.labels("later"), **self.depths()}


def digits_right(answer: str, prediction: str | None) -> list[bool]:
    """For each digit of the answer. Numbers line up at the units; all are wrong in what is not a whole number."""
    if not (prediction and prediction.isdecimal()):
        return [False] * len(answer)
    given = prediction.lstrip("0").zfill(len(answer))
    overflow = len(given) - len(answer) + 1
    return [ours == true for ours, true in zip([given[:overflow], *given[overflow:]], answer, strict=True)]


def place_name(place: int) -> str:
    return _PLACES[place] if place < len(_PLACES) else f"1e{place}"


def normalize_column_problem(problem: Problem, facts: Callable[[ColumnProblem], dict[str, Any]]) -> Problem:
    """A typed or read sum or difference in its padded spelling, with `facts` in place of any that it claims."""
    if (question := try_column_problem(problem.input)) is None:
        return problem
    answer = problem.answer.lstrip("0").zfill(len(question.answer)) if problem.answer.isdecimal() else problem.answer
    own = {name: value for name, value in without_expression_facts(problem.facts).items() if name != "labels"}
    return Problem(str(question), answer, {**own, **facts(question)}, dict(problem.fields))


def try_column_problem(text: str) -> ColumnProblem | None:
    """The width is the longer operand's as typed, leading zeros included."""
    if not (typed := _TYPED.fullmatch(text)):
        return None
    width = max(len(typed[1]), len(typed[3]))
    question = ColumnProblem(typed[1].zfill(width), typed[2], typed[3].zfill(width))
    return None if question.operator == "-" and question.left < question.right else question


def as_column_problem(text: str, answer: str) -> ColumnProblem | None:
    """A row as a plain sum or difference, bracketed or not, if that is what its answer says it is."""
    question = try_column_problem(text[1:-1] if text[:1] + text[-1:] == "()" else text)
    return question if question and answer.lstrip("0") == question.answer.lstrip("0") else None


def naming_in(data: Mapping[str, Any]) -> Naming:
    """The sub-task labels that a study's `data:` section asks for."""
    return "later" if data.get("naming") == "later" else "card"


# The layout of the `arithmetic-sorl-data` card: lists of digits and token ids, and a config.json.


CONFIG = "config.json"
_TOKENS = "0123456789+=-"  # by id
_IDS = bytes.maketrans(_TOKENS.encode(), bytes(range(len(_TOKENS))))
_BY_ID = {str(number): token for number, token in enumerate(_TOKENS)}
_DIGIT_LISTS = ("x_digits", "y_digits", "z_digits")
_OPERATIONS = {"+": "add", "-": "sub"}
SCHEMA = {
    **dict.fromkeys(("tokens", *_DIGIT_LISTS), "list of int64"),
    "labels": "list of string",
    "op": "string",
    "complexity": "string",
    "cascade_depth": "int64",
}


def card_table(problems: Sequence[Problem], layout: "pyarrow.Schema") -> "pyarrow.Table":
    """For rows of `task: carries`."""
    import numpy as np
    import pyarrow

    def id_lists(texts: list[str]) -> pyarrow.ListArray:
        ids = np.frombuffer("".join(texts).encode().translate(_IDS), np.uint8).astype(np.int64)
        return pyarrow.ListArray.from_arrays(np.cumsum([0, *map(len, texts)], dtype=np.int32), ids)

    signs = [problem.facts["operator"] for problem in problems]
    depths = [problem.facts["cascade_depth"] for problem in problems]
    columns = [
        id_lists([f"{problem.input}={problem.answer}" for problem in problems]),
        id_lists([problem.input[: len(problem.input) // 2] for problem in problems]),
        id_lists([problem.input[len(problem.input) // 2 + 1 :] for problem in problems]),
        id_lists([problem.answer for problem in problems]),
        [problem.fields["labels"] for problem in problems],
        [_OPERATIONS[sign] for sign in signs],
        [f"{'S' if sign == '+' else 'M'}{depth}" for sign, depth in zip(signs, depths, strict=True)],
        depths,
    ]
    return pyarrow.table(columns, schema=layout)


def card_config(digits: int, operation: str, rows: Mapping[str, int]) -> dict[str, Any]:
    return {"n_digits": digits, "ops": operation, "train_size": rows.get(TRAIN, 0), "val_size": rows.get(VALIDATION, 0)}


def is_card_row(record: Mapping[str, Any]) -> bool:
    return isinstance(record.get("tokens"), list) and "op" in record and "input" not in record


def respelled(record: Mapping[str, Any]) -> dict[str, Any]:
    """With `input` and `output` in place of the columns that spell the problem, which must agree."""
    text = "".join(_spelled(record["tokens"]))
    question, _, answer = text.partition("=")
    sign = "+" if "+" in question else "-"
    if text.count("=") != 1 or question.count(sign) != 1:
        raise InputError(f"its tokens spell {excerpt(text)}, which is not like 12+34=046; mend or remove the row")
    claims = {**dict(zip(_DIGIT_LISTS, (*question.split(sign), answer), strict=True)), "op": _OPERATIONS[sign]}
    for name, spelled in claims.items():
        given = record.get(name, spelled)
        if ("".join(map(str, given)) if isinstance(given, list) else given) != spelled:
            raise InputError(f"its {name} disagrees with its tokens, {excerpt(text)}; mend or remove the row")
    others = {name: value for name, value in record.items() if name not in (*claims, "tokens", "x", "y")}
    return {"input": question, "output": answer, **others}


def _spelled(ids: list[Any]) -> Iterator[str]:
    for number in map(str, ids):
        if number not in _BY_ID:
            raise InputError(f"{excerpt(number)} is not one of the card's token ids, 0 to 12; mend or remove the row")
        yield _BY_ID[number]
