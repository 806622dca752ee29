"""Read a numeric answer as spreadsheets and our own formats spell it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from generator.arithmetic import Number, magnitude, modulus_of, plain_signs, read_number, try_parse
from generator.common import limits
from generator.derived_facts import plain_question, with_expression_facts
from generator.digits.questions import try_question
from generator.formats.base import DigitOrder, read_numeral
from generator.problem import Problem
from generator.readers.source import Source, most, sample

FINAL_ANSWER_MARK = "####"  # in GSM8K, it stands between the working and the answer
WHOLE_DECIMAL = re.compile(r"(-?[0-9]+)[.,]0+")
_GROUPED = re.compile(r"(-?[1-9][0-9]{0,2}([,. '’_])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]0+)?")
_THOUSANDS = re.compile(r"-?[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?")
_DECIMAL_COMMA = re.compile(r"-?[0-9]+,[0-9]+")
_SCIENTIFIC = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?[eE][-+]?[0-9]{1,3}")
_FLOAT_DIGITS = 12  # those of a double that survive a few operations
_ACCOUNTING = re.compile(r"\(([0-9][0-9,. ]*)\)")


class AmbiguousNumber(ValueError):
    pass


def unwrap(cell: str) -> str:
    """Remove the ="..." or leading ' by which a spreadsheet is told to keep text as text."""
    if cell.startswith('="') and cell.endswith('"'):
        return cell[2:-1]
    return cell.removeprefix("'")


def final_answer(text: str) -> str:
    """Return what follows the last `####`, or else the whole text, without commas between thousands."""
    last = text.rpartition(FINAL_ANSWER_MARK)[2].strip()
    return last.replace(",", "") if _THOUSANDS.fullmatch(last) else last


def plain_answer(answer: str, value: Number) -> str:
    """The answer to an arithmetic input whose true value is `value`, in plain digits.

    The true value only tells apart the readings of a formatted number: a wrong answer stays wrong.
    """
    if answer.isascii() and answer.removeprefix("-").isdigit():
        return answer
    text = plain_signs(unwrap(answer)).removeprefix("+")
    if (negative := _ACCOUNTING.fullmatch(text)) and value < 0:
        text = f"-{negative[1]}"
    readings = []
    if whole := WHOLE_DECIMAL.fullmatch(text):
        readings.append("0" if whole[1] == "-0" else whole[1])
    elif read_number(text) is not None:
        readings.append(text)
    elif _DECIMAL_COMMA.fullmatch(text):
        readings.append(text.replace(",", "."))
    if grouped := _GROUPED.fullmatch(text):
        readings.append(grouped[1].replace(grouped[2], ""))
    if _SCIENTIFIC.fullmatch(text):
        exact = Decimal(text.replace(",", "."))
        if Fraction(exact) != value and (isinstance(value, int) or not agrees(f"{exact:f}", value)):
            raise AmbiguousNumber(f"{answer!r} is in scientific notation and has lost digits; save the column as text")
        readings.append(str(value) if isinstance(value, int) else f"{exact:f}")
    right = [reading for reading in readings if agrees(reading, value)]
    if len(readings) > 1 and not right:
        raise AmbiguousNumber(f"{answer!r} could mean {' or '.join(readings)}, and neither is right; write it plainly")
    return (right or readings or [answer])[0]


def agrees(answer: str, value: Number) -> bool:
    """Exact or, for a decimal, the value rounded, cut off, or with a float's noise in its last digits."""
    number = read_number(answer)
    if number is None or "." not in answer:
        return number == value
    digits = answer.partition(".")[2]
    error = magnitude(number - value)
    last_place = Fraction(1, 10 ** len(digits))
    is_cut_off = error < last_place and (number < value or (value < 0 and number <= 0))
    is_noise = len(answer.lstrip("-0.")) > _FLOAT_DIGITS and error * 10**_FLOAT_DIGITS <= magnitude(value)
    return 2 * error <= last_place or is_cut_off or is_noise


# Read back what our formats write: wrapped in `$`, padded, spaced, reversed, or with steps before the answer.


USUAL_ORDER = DigitOrder()
_OTHER_ORDERS = (
    DigitOrder(answer_reversed=True),
    DigitOrder(operands_reversed=True, answer_reversed=True),
    DigitOrder(is_binary=True),
    DigitOrder(answer_reversed=True, is_binary=True),
)
_BINARY_NUMBER = re.compile(rf"[01]{{1,{limits.DIGIT_OPERAND}}}")
_OPERAND = rf"([0-9]{{1,{limits.DIGIT_OPERAND}}})"
_PAIR = re.compile(rf"{_OPERAND}\s*([-+*])\s*{_OPERAND}")
_BEFORE_ANSWER = re.compile(r"[=\n]")
_STOP_MARK = "# \n"  # what `export --stop` usually puts after an answer


def read_back(problems: list[Problem], source: Source, plain: bool) -> list[Problem]:
    """Return a file's problems, spelled plainly if that is asked for or if they are wrapped in `$`.

    Other spellings are kept, since a user may mean a model to learn from that very text.
    """
    if not source.arithmetic:
        return problems
    rows = _sample(problems)
    order = digit_order(rows)
    if plain or most(map(_is_wrapped, rows)):
        return _respelled(problems, order, source)
    if order != USUAL_ORDER:
        source.remarks.append(f"{_describe(order)}; they are kept so, and checked as such")
    return problems


def digit_order(problems: Iterable[Problem]) -> DigitOrder:
    """Return the order of digits under which most answers are right; the usual one unless another is clearly so."""
    rows = _sample(problems)
    usual = sum(_is_right(problem, USUAL_ORDER) for problem in rows)
    if usual == len(rows) or not most(plain_question(problem.input) for problem in rows):
        return USUAL_ORDER
    right = {order: sum(_is_right(problem, order) for problem in rows) for order in _OTHER_ORDERS}
    best = max(right, key=right.__getitem__)
    # One wrong answer may be the right one reversed by chance.
    return best if right[best] >= usual + 2 and 2 * right[best] > len(rows) else USUAL_ORDER


def question_in(text: str, order: DigitOrder) -> str | None:
    """Return the question that an input asks, with no padding and its digits in the usual order."""
    question = plain_question(text)
    if question and order.is_binary:
        question = _in_base_ten(question)
    if not (pair := _PAIR.fullmatch(question or "")):
        return question
    step = -1 if order.operands_reversed else 1
    return f"{int(pair[1][::step])}{pair[2]}{int(pair[3][::step])}"


def number_in(answer: str, order: DigitOrder) -> str | None:
    """Return the number that an answer ends in, after any steps, or None if it ends in something else."""
    last = _BEFORE_ANSWER.split(final_answer(plain_signs(answer).rstrip(_STOP_MARK)))[-1]
    text = last.replace(" ", "").strip("$")
    if order.answer_reversed:
        text = text[::-1]
    if order.is_binary:
        text = _in_base_ten(text) or ""
    return (read_numeral(text) or text) if read_number(text) is not None else None


def _in_base_ten(text: str) -> str | None:
    if re.search("[2-9.]", text):
        return None
    return _BINARY_NUMBER.sub(lambda number: str(int(number[0], 2)), text)


def _sample(problems: Iterable[Problem]) -> list[Problem]:
    return sample(problems, lambda problem: problem.input + problem.answer)


def _is_wrapped(problem: Problem) -> bool:
    has_marks = problem.input.startswith("$") and problem.answer.rstrip(_STOP_MARK).endswith("$")
    return has_marks and problem.input.count("$") == 1 and plain_question(problem.input) is not None


def _is_right(problem: Problem, order: DigitOrder) -> bool:
    question = question_in(problem.input, order)
    answer = number_in(problem.answer, order) if question else None
    if question is None or answer is None:
        return False
    if expression := try_parse(question, modulus_of(problem.facts)):
        return agrees(answer, expression.value)
    function = try_question(question)
    return function is not None and function.answer == answer


def _respelled(problems: list[Problem], order: DigitOrder, source: Source) -> list[Problem]:
    source.unit = "row"
    respelled = []
    for row, problem in enumerate(problems, 1):
        question = question_in(problem.input, order)
        answer = number_in(problem.answer, order)
        if question is None or answer is None:
            respelled.append(problem)
            continue
        if (question.replace(" ", ""), answer) != (problem.input.replace(" ", ""), problem.answer):
            change = "rows respelled as plain arithmetic (a `format` such as wrapped or padded writes them again)"
            source.note(change, row, f"{problem.input.removesuffix('=')}={problem.answer}")
        expression = try_parse(question, modulus_of(problem.facts))
        facts = with_expression_facts(problem.facts, expression) if expression else problem.facts
        respelled.append(replace(problem, input=question, answer=answer, facts=facts))
    if order != USUAL_ORDER:
        source.remarks.append(f"{_describe(order)}, and were respelled; choose a `format` that writes them so")
    return respelled


def _describe(order: DigitOrder) -> str:
    if order.is_binary:
        reversal = ", the answers from their units up" if order.answer_reversed else ""
        return f"the numbers are written in base 2{reversal}"
    return f"the {'operands and ' if order.operands_reversed else ''}answers are written from their units up"
