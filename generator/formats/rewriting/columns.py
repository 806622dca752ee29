"""How the column solver reads a piece and writes its replacement. Characters are moved here, and never valued."""

import re

BLANK = "_"
SLOTS = "ABTUXYZ"  # in a template; `filled_in` says what each stands for
TEMPLATE_WIDTH = 21
HEADER = 3  # a prompt starts with the left sign, the operator and the right sign

_PIECE = re.compile(r"\((-?)([0-9]+) ([-+*/]) (-?)([0-9]+)\)")


def in_columns(piece: str) -> str | None:
    """Return the solver's prompt, or None if the piece is not two numbers and an operator.

    After the header come two characters for each column, from the units up, and a spare column on top.
    A divisor stands under the highest digits of its dividend, as in long division.
    """
    if not (parts := _PIECE.fullmatch(piece)):
        return None
    left_sign, left, operator, right_sign, right = parts.groups()
    if operator == "/":
        right = right.ljust(len(left), BLANK)
    width = max(len(left), len(right)) + 1
    filler = "0" if operator in "+-" else BLANK
    columns = _by_column(left.rjust(width, filler), right.rjust(width, filler))
    return (left_sign or BLANK) + operator + (right_sign or BLANK) + columns


def column_count(prompt: str) -> int:
    return (len(prompt) - HEADER) // 2


def as_output(template: str, line: str, carries: str) -> str:
    """What the solver writes: a template, and for each column the carry that enters it and a character of the line."""
    return template.ljust(TEMPLATE_WIDTH, BLANK) + _by_column(carries, line.rjust(len(carries), BLANK))


def filled_in(piece: str, output: str) -> str:
    """Return the output's template, with each slot replaced by its digits."""
    parts = _PIECE.fullmatch(piece)
    assert parts
    left = parts[2]
    line = output[TEMPLATE_WIDTH + 1 :: 2][::-1].replace(BLANK, "")
    slots = {
        "A": left,
        "B": parts[5],
        "T": left[:-1],  # its tens
        "U": left[-1],  # its units
        "X": line.lstrip("0") or "0",  # the line as a number
        "Y": line[:-1],
        "Z": line,
    }
    return "".join(slots.get(character, character) for character in output[:TEMPLATE_WIDTH].replace(BLANK, ""))


def _by_column(upper: str, lower: str) -> str:
    return "".join(map("".join, zip(reversed(upper), reversed(lower), strict=True)))
