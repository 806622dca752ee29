"""Undo what spreadsheets do to a numeric answer, without touching its leading zeros."""

import re
from decimal import Decimal
from fractions import Fraction

from generator.arithmetic import Number, magnitude, plain_signs, read_number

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
