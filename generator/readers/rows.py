"""Turn the records of any format into problems with facts."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from generator.arithmetic import Expression, has_expression_facts, modulus_of, parse, plain_signs, try_parse
from generator.common import limits
from generator.common.errors import InputError, excerpt
from generator.digits.columns import is_card_row, respelled
from generator.problem import Problem
from generator.readers.answers import WHOLE_DECIMAL, AmbiguousNumber, plain_answer, unwrap
from generator.readers.checks import (
    EMPTY_ROWS,
    ERROR_CODE,
    DamageSurvey,
    hint_at_final_answers,
    refuse_missing_input,
    set_aside_other_moduli,
    without_strays,
)
from generator.readers.columns import ROLES, column_name, lookup, without
from generator.readers.source import Records, Source, most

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
_OF_EVERY_EXPRESSION = tuple(parse("0").facts())
_TAKEN_NAMES = ("input", "output")
_ROW_NUMBERS = ("seed_id", "unnamed:_0", "__index_level_0__")
_GPT3 = re.compile(r"Q: What is (.+)\?\s+A:")
_GPT3_WORDS = {"plus": "+", "minus": "-", "times": "*"}
_CELLS_RUN_TOGETHER = re.compile(r"-?[0-9]+[,;\t] ?[^\W\d]")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]*[1-9][0-9]*")
_NO_NUMBER = re.compile(rf"{ERROR_CODE.pattern}|(?i:nan|n/?a|null|none)")
_to_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


class _Layout(NamedTuple):
    """What the keys of a record mean."""

    names: list[str]
    inputs: list[str]
    output: str
    others: list[str]  # the names that are neither an input nor the output
    has_paths: bool  # whether an input or the output may lie inside another column


class RowReader:
    """Does the part of reading that needs only one row at a time."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.rows = 0
        self._layouts: dict[tuple[str, ...], _Layout] = {}
        self._damage = DamageSurvey()

    @property
    def first_layout(self) -> _Layout | None:
        return next(iter(self._layouts.values()), None)

    def read(self, records: Records) -> Iterator[tuple[int, Problem, Expression | None]]:
        """Yield each row's number, its problem and, if its input is arithmetic, its expression."""
        source = self.source
        for number, record in records:
            if self.rows >= limits.ROWS:
                raise InputError(f"{source.path} has more than the limit of {limits.ROWS:,} rows")
            if all(value in (None, "") for value in record.values()):
                source.note(EMPTY_ROWS, number, "")
                continue
            if is_card_row(record) and not source.columns.are_among(list(map(column_name, record))):
                try:
                    record = respelled(record)
                except InputError as error:
                    raise source.error(number, str(error)) from None
            if (keys := tuple(record)) not in self._layouts:
                self._layouts[keys] = _layout(record, number, self.first_layout, source)
            layout = self._layouts[keys]
            cells = dict(zip(layout.names, record.values(), strict=True))
            try:
                text = _input(cells, layout.inputs)
                answer = _cell(lookup(cells, layout.output), "answer")
                problem, expression = _problem(text, answer, _other_cells(cells, layout), source.arithmetic)
            except (InputError, AmbiguousNumber) as error:
                raise source.error(number, str(error)) from None
            if problem.answer != answer:
                source.note("answers rewritten as plain numbers", number, answer)
            if not unicodedata.is_normalized("NFC", text + answer):
                source.note("rows kept with accents as separate characters (not in Unicode's form NFC)", number, text)
            cells[layout.output] = problem.answer
            self._damage.see(number, cells)
            self.rows += 1
            yield number, problem, expression

    def report_damage(self, is_arithmetic: bool) -> None:
        """Note in `source` what a spreadsheet seems to have done to the rows that were read."""
        if layout := self.first_layout:
            self._damage.report(self.source, self.rows, {layout.output} if is_arithmetic else set())


def to_problems(records: Records, source: Source) -> list[Problem]:
    """Return a problem for each record. What is passed over, tidied or suspect is noted in `source`."""
    reader = RowReader(source)
    rows = [(number, problem) for number, problem, _ in reader.read(records)]
    # `stream_arithmetic` leaves out the steps below, so it must turn down any file that they would change or note.
    set_aside_other_moduli([problem for _, problem in rows], source)
    problems = without_strays(rows, source)
    if layout := reader.first_layout:
        reader.report_damage(is_arithmetic=most(has_expression_facts(problem.facts) for problem in problems))
        hint_at_final_answers(problems, source)
        if not source.columns.input:
            columns = [name for name in layout.names if name != layout.output]
            refuse_missing_input(problems, columns, layout.inputs, source)
    _drop_needless_decimals(problems, source)
    if not any(has_expression_facts(problem.facts) and problem.facts["ops"] for problem in problems):
        _drop_facts_of_bare_numbers(problems)
    return problems


def input_text(cell: Any) -> str:
    """Return the `Problem.input` that a cell is read as."""
    problem, _ = _problem(_cell(cell, "input"), "0", {})
    return problem.input


def _layout(record: dict[str, Any], number: int, first: _Layout | None, source: Source) -> _Layout:
    names = [column_name(key).encode(errors="backslashreplace").decode() for key in record]
    if len(set(names)) < len(names):
        raise source.error(number, "two columns have the same name, up to case; rename one")
    inputs, output = source.columns.pick(dict(zip(names, record.values(), strict=True)), source.place(number))
    chosen = [*inputs, output]
    others = [name for name in names if name not in chosen]
    layout = _Layout(names, inputs, output, others, has_paths=any("." in column for column in chosen))
    by_position = any(column.isdecimal() for role in ROLES for column in source.columns.chosen(role))
    if by_position and first and (first.inputs, first.output) != (layout.inputs, layout.output):
        raise source.error(number, "its keys stand in other positions than the first row's; choose columns by name")
    return layout


def _input(cells: dict[str, Any], columns: list[str]) -> str:
    """Join the input's columns. Some may be empty, as a question's context may, but none may be absent."""
    if len(columns) == 1:
        return _cell(lookup(cells, columns[0]), "input")
    values = [lookup(cells, column) for column in columns]
    if absent := [name for name, value in zip(columns, values, strict=True) if value is None and name not in cells]:
        raise InputError(f"it has no {absent[0]!r}; check that path")
    return _cell(" ".join(_cell(value, "input") for value in values if _text(value)), "input")


def _other_cells(cells: dict[str, Any], layout: _Layout) -> dict[str, Any]:
    if layout.has_paths:
        return without(cells, (*layout.inputs, layout.output))
    return {name: cells[name] for name in layout.others}


def _problem(
    text: str, answer: str, others: dict[str, Any], arithmetic: bool = True
) -> tuple[Problem, Expression | None]:
    if not arithmetic:
        return Problem(text, answer, *_facts_and_fields(others, None)), None
    text = _without_gpt3_wording(text)
    nested = others["facts"] if isinstance(others.get("facts"), dict) else {}
    modulus = others.get("modulus", nested.get("modulus"))
    bare = unwrap(text)
    expression = try_parse(bare, None if modulus is None else modulus_of({"modulus": _label(modulus)}))
    if expression and expression.steps:  # a bare number may belong to any task
        text = plain_signs(bare).removesuffix("=").strip()
        if _NO_NUMBER.fullmatch(answer):
            raise InputError(f"the answer is missing ({answer!r}); fill it in or remove the row")
        if _CELLS_RUN_TOGETHER.match(answer):
            raise InputError(f"the answer {excerpt(answer)} holds a further cell; give the file a header row")
        # Beside decimal operands, 4.0 is how the answer is meant to be written.
        if not ("." in text and re.fullmatch(r"-?[0-9]+\.0+", answer)):
            answer = plain_answer(answer, expression.value)
    elif ERROR_CODE.fullmatch(text):
        raise InputError(f"a spreadsheet replaced the input with {text!r}; save the column as text")
    return Problem(text, answer, *_facts_and_fields(others, expression)), expression


def _without_gpt3_wording(text: str) -> str:
    if not (question := _GPT3.fullmatch(text)):
        return text
    spelled = " ".join(_GPT3_WORDS.get(word, word) for word in question[1].split())
    return spelled if try_parse(spelled) else text


def _facts_and_fields(columns: dict[str, Any], expression: Expression | None) -> tuple[dict[str, Any], dict[str, Any]]:
    if isinstance(columns.get("facts"), dict):
        nested = columns.pop("facts")
        columns = {**{column_name(name): value for name, value in nested.items()}, **columns}
    facts = expression.facts() if expression else {}
    fields = {}
    is_arithmetic = expression is not None
    for name, raw in columns.items():
        read = _read_plain_cell if type(raw) in (str, int) else _read_cell
        key, value, is_fact = read(name, raw, is_arithmetic)
        if value == "":
            continue
        if is_fact:
            facts[key] = value
        else:
            fields[key] = value
    return facts, fields


def _read_cell(name: str, raw: Any, is_arithmetic: bool) -> tuple[str, str | list[str], bool]:
    """Return the name and the value that a further cell is kept as, and whether it is a fact or else a field."""
    value = list(map(_label, raw)) if isinstance(raw, list) else _label(raw)
    recorded = _RECORDED.get(name) if is_arithmetic else None
    if name in _ROW_NUMBERS or (recorded and recorded.fullmatch(plain_signs(str(value)))):
        return name, value, False
    return f"{name}_column" if recorded or name in _TAKEN_NAMES else name, value, True


_read_plain_cell = lru_cache(maxsize=1 << 12)(_read_cell)  # most columns have few values, which rows then share


def _cell(value: Any, role: str) -> str:
    if isinstance(value, list) and len(value) == 1:
        (value,) = value
    if isinstance(value, list | dict):
        raise InputError(
            f"the {role} is a list or an object; choose one part of it with a dotted path, as in doc.text or answers.0"
        )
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
        value = _to_json(value)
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
            and not (has_expression_facts(problem.facts) and problem.facts["ops"])
            and (whole := WHOLE_DECIMAL.fullmatch(problem.answer))
        ):
            source.unit = "row"
            source.note("answers rewritten as plain numbers", row, problem.answer)
            problem.answer = whole[1]


def _drop_facts_of_bare_numbers(problems: list[Problem]) -> None:
    """In a file with no operator, a string of digits is something to copy or sort, and no expression."""
    for problem in problems:
        if has_expression_facts(problem.facts):
            for name in _OF_EVERY_EXPRESSION:
                problem.facts.pop(name, None)
