"""The layout of the `arithmetic-sorl-data` card: lists of digits and token ids, and a config.json."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from generator.common.errors import InputError, excerpt
from generator.problem import TRAIN, VALIDATION, Problem

if TYPE_CHECKING:
    import pyarrow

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
