"""Turn the records of any format into problems with facts."""

import json
import math
import re
from dataclasses import replace
from typing import Any

from generator.arithmetic import Expression, modulus_of, plain_signs, try_parse
from generator.common import limits
from generator.common.errors import InputError, excerpt
from generator.digits.hf_layout import is_card_row, respelled
from generator.problem import Problem
from generator.readers.answers import WHOLE_DECIMAL, AmbiguousNumber, plain_answer, unwrap
from generator.readers.columns import column_name
from generator.readers.source import Records, Source
from generator.readers.strays import without_strays

# What a file may claim about an arithmetic input. The audit checks these; the slices use the true values.
# A column of such a name whose values mean something else is the user's own.
_NUMBER = r"-?[0-9][0-9.,/]*"
_RECORDED = {
    name: re.compile(pattern)
    for name, pattern in {
        **dict.fromkeys(("ops", "num_operations", "depth", "answer_digits", "result", "intermediate_max"), _NUMBER),
        "shape": r"balanced|mixed|chain(-left|-right)?",
        "operator": r"""[-+*/\[\]"', ]+""",
        "operator_counts": r"\{.*\}",
        "expression": r"[-+*/()0-9.= ]+",
    }.items()
}
_TAKEN_NAMES = ("input", "output")
_ROW_NUMBERS = ("seed_id", "unnamed:_0", "__index_level_0__")
_GPT3 = re.compile(r"Q: What is (.+)\?\s+A:")
_GPT3_WORDS = {"plus": "+", "minus": "-", "times": "*"}
_CELLS_RUN_TOGETHER = re.compile(r"-?[0-9]+[,;\t] ?[^\W\d]")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]*[1-9][0-9]*")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|VALUE!|REF!|DIV/0!|NUM!)|(?i:nan|n/?a|null|none)")


def to_problems(records: Records, source: Source) -> list[Problem]:
    problems: list[Problem] = []
    not_arithmetic: dict[int, int] = {}
    layouts: dict[tuple[str, ...], tuple[list[str], str, str]] = {}
    for number, record in records:
        if len(problems) >= limits.ROWS:
            raise InputError(f"{source.path} has more than the limit of {limits.ROWS:,} rows")
        if all(value in (None, "") for value in record.values()):
            continue
        if is_card_row(record):
            try:
                record = respelled(record)
            except InputError as error:
                raise source.error(number, str(error)) from None
        if (keys := tuple(record)) not in layouts:
            names = [column_name(key).encode(errors="backslashreplace").decode() for key in keys]
            if len(set(names)) < len(names):
                raise source.error(number, "two columns have the same name, up to case; rename one")
            layouts[keys] = names, *source.columns.pick(names, source.place(number))
        names, input_name, answer_name = layouts[keys]
        cells = dict(zip(names, record.values(), strict=True))
        try:
            text = _cell(cells.pop(input_name), "input")
            answer = _cell(cells.pop(answer_name), "answer")
            problem = _problem(text, answer, cells)
        except (InputError, AmbiguousNumber) as error:
            raise source.error(number, str(error)) from None
        if problem.answer != answer:
            source.note("answers rewritten as plain numbers", number, answer)
        if "ops" not in problem.facts:
            not_arithmetic[len(problems)] = number
        problems.append(problem)
    problems = without_strays(problems, not_arithmetic, source)
    _drop_needless_decimals(problems, source)
    return problems


def with_single_spaces(problem: Problem) -> Problem:
    """For word tokens, where the amount of space between words means nothing."""
    return replace(problem, input=" ".join(problem.input.split()), answer=" ".join(problem.answer.split()))


def _problem(text: str, answer: str, others: dict[str, Any]) -> Problem:
    if question := _GPT3.fullmatch(text):
        spelled = " ".join(_GPT3_WORDS.get(word, word) for word in question[1].split())
        text = spelled if try_parse(spelled) else text
    nested = others["facts"] if isinstance(others.get("facts"), dict) else {}
    modulus = _label(others.get("modulus", nested.get("modulus")))
    expression = try_parse(unwrap(text), modulus_of({"modulus": modulus}) if modulus else None)
    if expression and expression.steps:  # a bare number may belong to any task
        text = plain_signs(unwrap(text)).removesuffix("=").strip()
        if _SPREADSHEET_ERROR.fullmatch(answer):
            raise InputError(f"the answer is missing ({answer!r}); fill it in or remove the row")
        if _CELLS_RUN_TOGETHER.match(answer):
            raise InputError(f"the answer {excerpt(answer)} holds a further cell; give the file a header row")
        # Beside decimal operands, 4.0 is how the answer is meant to be written.
        if not ("." in text and re.fullmatch(r"-?[0-9]+\.0+", answer)):
            answer = plain_answer(answer, expression.value)
    elif text.startswith("#") and _SPREADSHEET_ERROR.fullmatch(text):
        raise InputError(f"a spreadsheet replaced the input with {text!r}; save the column as text")
    return Problem(text, answer, *_facts_and_fields(others, expression))


def _facts_and_fields(columns: dict[str, Any], expression: Expression | None) -> tuple[dict[str, Any], dict[str, Any]]:
    if isinstance(columns.get("facts"), dict):
        nested = columns.pop("facts")
        columns = {**{column_name(name): value for name, value in nested.items()}, **columns}
    facts = expression.facts() if expression else {}
    fields = {}
    for name, raw in columns.items():
        value = [_label(item) for item in raw] if isinstance(raw, list) else _label(raw)
        if value == "":
            continue
        recorded = _RECORDED.get(name) if expression else None
        if name in _ROW_NUMBERS or (recorded and recorded.fullmatch(plain_signs(str(value)))):
            fields[name] = value
        else:
            facts[f"{name}_column" if recorded or name in _TAKEN_NAMES else name] = value
    return facts, fields


def _cell(value: Any, role: str) -> str:
    if isinstance(value, list | dict):
        raise InputError(f"the {role} is a list or an object; it must be text")
    if isinstance(value, float) and abs(value) >= 2**53:
        raise InputError(f"the {role} {value!r} is a float too large to be exact; store the column as text")
    text = _text(value)
    if not text:
        raise InputError(f"the {role} is missing; fill it in or remove the row")
    if len(text) > limits.TEXT_CHARACTERS:
        raise InputError(
            f"the {role} {excerpt(text)} is longer than the limit of {limits.TEXT_CHARACTERS:,} characters"
        )
    return text


def _text(value: Any) -> str:
    if type(value) is str and value.isascii():  # nearly every cell
        return value.strip()
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    elif value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    elif isinstance(value, bool | dict | list):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = str(value).strip()
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise InputError(f"{excerpt(text)} is not valid Unicode")
    return text


def _label(value: Any) -> str:
    """A slice's name: the same whether the file typed it as 3, "3" or 3.0."""
    text = _text(value)
    return text[:-2] if text.endswith(".0") and text[:-2].removeprefix("-").isdigit() else text


def _drop_needless_decimals(problems: list[Problem], source: Source) -> None:
    """A column of whole numbers that was saved as floats, for inputs that are not arithmetic."""
    if any(_DECIMAL.fullmatch(problem.answer) for problem in problems):
        return
    for row, problem in enumerate(problems, 1):
        if (
            "." in problem.answer
            and not problem.facts.get("ops")
            and (whole := WHOLE_DECIMAL.fullmatch(problem.answer))
        ):
            source.unit = "row"
            source.note("answers rewritten as plain numbers", row, problem.answer)
            problem.answer = whole[1]
