"""The operators that an expression may hold: ours, and any that a user registers."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import cache
from itertools import product
from operator import add, mod, mul, sub
from pathlib import Path
from typing import Any, NamedTuple

from generator.common.errors import InputError
from generator.common.seeding import stable_hash
from generator.common.user_code import file_hash, files_imported_by

Number = int | Fraction
_SYMBOL = re.compile(r"[A-Za-z]+|[^\w\s().=,+*/~-]+")
_PROBES = list(product((-7, -2, 0, 1, 2, 3, 5, 12, 31), repeat=2))


class Operator(NamedTuple):
    function: Callable[[Any, Any], Any]
    precedence: int  # the higher binds first
    commutes: bool
    code: str = ""  # of a user's operator, a hash that changes when it is edited
    module: str = ""  # the one that registered it


class Operators:
    """Operators by their symbols, in the order in which they are listed."""

    def __init__(self, built_in: dict[str, Operator]) -> None:
        self.parts = built_in

    def register(self, symbol: str, function: Callable[[int, int], int | None]) -> None:
        """Let expressions use an operator, written between its operands as in `(3 gcd 12)`.

        Without brackets, it binds less tightly than + does.

        Args:
            symbol: a word, or signs that arithmetic does not use, such as `^` or `<<`.
            function: gives the whole number that two whole numbers make. Where there is none, it returns None
                or raises ArithmeticError or ValueError, and no such row is drawn.
        """
        caller = sys._getframe(1)
        module = caller.f_globals.get("__name__", "")
        if not (isinstance(symbol, str) and _SYMBOL.fullmatch(symbol)):
            raise InputError(f"{symbol!r} cannot be an operator; give a word, or signs other than ( ) . = , + - * / ~")
        taken = self.parts.get(symbol)
        if taken and taken.code and taken.module.rpartition(".")[2] != module.rpartition(".")[2]:
            raise InputError(f"the operator {symbol!r} is already registered; choose another symbol")
        values = {pair: value_of(function, symbol, *pair) for pair in _PROBES}
        commutes = all(value == values[right, left] for (left, right), value in values.items())
        file = Path(caller.f_code.co_filename)
        files = sorted(map(file_hash, files_imported_by(file))) if file.is_file() else []
        code = stable_hash([files, [str(value) for value in values.values()]])
        self.parts[symbol] = Operator(function, 0, commutes, code, module)

    def __contains__(self, symbol: object) -> bool:
        return symbol in self.parts

    def __getitem__(self, symbol: str) -> Operator:
        return self.parts[symbol]

    def __iter__(self) -> Iterator[str]:
        return iter(self.parts)

    def code_of(self, symbols: Iterable[str]) -> dict[str, str]:
        """Return the hash of each of these that is a user's."""
        return {symbol: self.parts[symbol].code for symbol in sorted(set(symbols)) if self.parts[symbol].code}

    def split(self, text: str) -> list[str]:
        """Return the symbols of a text such as "+ max", "+max" or "*+". Any other character stands alone."""
        return self.tokens.findall(text.replace(",", " "))

    @property
    def pattern(self) -> str:
        """A regular expression that matches any symbol."""
        return _pattern(*self.parts)

    @property
    def tokens(self) -> re.Pattern[str]:
        """Finds the numbers, operators and other characters of a text."""
        return re.compile(rf"[0-9]+(?:\.[0-9]+)?|{self.pattern}|\S")


@cache
def _pattern(*symbols: str) -> str:
    return "|".join(map(re.escape, sorted(symbols, key=len, reverse=True)))


def value_of(function: Callable[[Any, Any], Any], symbol: str, left: Number, right: Number) -> Number | None:
    """Return an operator's value, or None where it has none."""
    try:
        value = function(left, right)
    except (ArithmeticError, ValueError):
        return None
    if value is None or isinstance(value, Fraction):
        return value
    if isinstance(value, float):
        return int(value) if value.is_integer() else None
    if not hasattr(value, "__index__"):
        raise InputError(f"the operator {symbol!r} gave {value!r} for {left} and {right}; return a whole number")
    return int(value)


def _divide(left: Number, right: Number) -> Number:
    return left // right if left % right == 0 else Fraction(left, right)


OPERATORS = Operators(
    {
        "+": Operator(add, 1, True),
        "-": Operator(sub, 1, False),
        "*": Operator(mul, 2, True),
        "/": Operator(_divide, 2, False),
        "%": Operator(mod, 2, False),  # with the divisor's sign, as in Python
        "max": Operator(max, 0, True),
        "min": Operator(min, 0, True),
    }
)
