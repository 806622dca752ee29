"""Parse arithmetic and work out its value and facts, exactly and without `eval`."""

import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from generator.common import limits
from generator.common.errors import InputError, excerpt
from generator.operators import OPERATORS, value_of
from generator.operators import Number as Number
from generator.problem import Problem

BASIC_OPERATORS = "+-*/"  # those of the published data, and the default ones
ALPHABET = "0123456789+-*/() "  # in the published token order
Step = tuple[Number, str, Number]
magnitude: Callable[[Number], Number] = abs  # type: ignore[assignment]  # mypy loses the type of a union

_SIGNS = str.maketrans(
    dict.fromkeys("×·⋅∗✕＊", "*")
    | dict.fromkeys("÷∕／", "/")
    | dict.fromkeys("−–‐‑－", "-")
    | dict.fromkeys("\u00a0\u2009\u202f\u3000", " ")
    | dict(zip("０１２３４５６７８９＋（）＝", "0123456789+()=", strict=True))
)
_CHARACTERS = re.compile(r"[0-9.+\-*/()\s]+")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)|-?[0-9]+/[1-9][0-9]*")
_PADDED = re.compile(r"0(?<![0-9.]0)[0-9]+")  # with the 0 first, a search can skip from zero to zero
NEGATE = "~"
_PLAIN = {symbol: OPERATORS[symbol].function for symbol in "+-*"}  # most steps, which need no check

_LEAF = "_"
_BRANCH = "o"

# A shape is the set of these that a tree satisfies.
_BALANCED = 1
_LEFT = 2
_RIGHT = 4


class NotArithmetic(InputError):
    """The text is not an expression, or has no value."""


class Expression(NamedTuple):
    value: Number
    depth: int
    shape: str
    steps: list[Step]  # (left, operator, right), children first
    operators: list[str]  # that of each step
    operands: list[Number]  # from the left
    postfix: list[Number | str]
    values: list[Number]  # that of each item of `postfix`
    modulus: int | None = None

    @property
    def peak(self) -> Number:
        """The largest absolute value of any node, operands included."""
        return max(map(magnitude, self.values))

    def operator_counts(self) -> dict[str, int]:
        """Those of the basic operators, and of any other that it has."""
        own = self.operators
        return {symbol: own.count(symbol) for symbol in OPERATORS.parts if symbol in BASIC_OPERATORS or symbol in own}

    def facts(self) -> dict[str, Any]:
        return expression_facts(self.operator_counts(), self.depth, self.shape, self.value)

    def bracketed(self, sort_sides: bool = False) -> str:
        """As the generator writes it. With `sort_sides`, swapping the sides of + or * makes no difference."""
        stack: list[str] = []
        for item in self.postfix:
            if not isinstance(item, str):
                stack.append(str(item))
            elif item == NEGATE:
                stack[-1] = "-" + stack[-1]
            else:
                right = stack.pop()
                left = stack.pop()
                if sort_sides and right < left and OPERATORS[item].commutes:
                    left, right = right, left
                stack.append(f"({left} {item} {right})")
        return stack[0]

    def reduced(self, steps: int) -> "Expression":
        """What is left when its first `steps` operations have been done."""
        items: list[Number | str] = []
        to_do = self.steps[:steps][::-1]
        for item in self.postfix:
            if item == NEGATE and not isinstance(last := items[-1], str):
                items[-1] = -last
            elif to_do and isinstance(item, str):
                items[-2:] = [apply_operator(*to_do.pop(), self.modulus)]
            else:
                items.append(item)
        return _evaluate(items, self.modulus)

    def node_values(self) -> list[Number]:
        """Beside `postfix`."""
        return list(self.values)

    def operator_pairs(self) -> set[tuple[str, str]]:
        """Each (parent, child) pair of operators."""
        tops: list[str] = []
        pairs = set()
        for item in self.postfix:
            if not isinstance(item, str):
                tops.append("")
            elif item != NEGATE:
                for child in (tops.pop(), tops.pop()):
                    if child:
                        pairs.add((item, child))
                tops.append(item)
        return pairs


def expression_facts(counts: dict[str, int], depth: int, shape: str, value: Number) -> dict[str, Any]:
    return {
        "ops": sum(counts.values()),
        "depth": depth,
        "shape": shape,
        "operator": [operator for operator, count in counts.items() if count],
        "answer_digits": whole_digits(value),
    }


def whole_digits(number: Number) -> int:
    """How many digits stand before the decimal point."""
    return len(str(abs(int(number))))


def has_expression_facts(facts: Mapping[str, Any]) -> bool:
    """Whether these facts were worked out from an expression. A user's column named `ops` holds text."""
    return isinstance(facts.get("ops"), int)


def without_expression_facts(facts: Mapping[str, Any]) -> dict[str, Any]:
    """For a single operation, where a reader's are the same in every row."""
    return {name: value for name, value in facts.items() if name not in ("ops", "depth", "shape")}


def plain_signs(text: str) -> str:
    """Replace typographic signs and spaces with their ASCII forms."""
    return text if text.isascii() else text.translate(_SIGNS)


@lru_cache(maxsize=1 << 12)  # a few small numbers make up most of any file
def read_number(text: str) -> Number | None:
    """The exact value of an integer, a decimal or a fraction; None for other text."""
    if len(text) > limits.EXPRESSION_DIGITS or not _NUMBER.fullmatch(text):
        return None
    return _simplest(Fraction(text)) if "." in text or "/" in text else int(text)


def parse(text: str, modulus: int | None = None) -> Expression:
    """Usual precedence, left to right. A sign belongs to its operand and is not an operator."""
    body = plain_signs(text).rstrip().removesuffix("=")
    try:
        return _evaluate(_postfix(body), modulus)
    except NotArithmetic as error:
        raise NotArithmetic(f"{excerpt(text)} is not arithmetic: {error}") from None


def try_parse(text: str, modulus: int | None = None) -> Expression | None:
    try:
        return parse(text, modulus)
    except NotArithmetic:
        return None


def modulus_of(facts: Mapping[str, Any]) -> int | None:
    """A row whose fact `modulus` is a whole number above 1 has every step reduced by it."""
    number = read_number(str(facts["modulus"])) if "modulus" in facts else None
    return number if isinstance(number, int) and number > 1 else None


def parse_problem(problem: Problem) -> Expression:
    return parse(problem.input, modulus_of(problem.facts))


def problem_key(text: str, expression: Expression | None) -> str:
    """Equal for one problem however it is spaced or bracketed. Leading zeros make another problem."""
    return " ".join([expression.bracketed(), *_PADDED.findall(text)]) if expression else text


def solve(text: str) -> Problem:
    """The problem that a typed expression stands for."""
    expression = parse(text)
    question = plain_signs(text).strip().removesuffix("=").rstrip()
    return Problem(question, str(expression.value), expression.facts())


def describe(text: str) -> dict[str, Any]:
    """A typed expression's row: the published fields and the facts, side by side."""
    problem = solve(text)
    expression = parse(text)
    value, peak = (number if isinstance(number, int) else str(number) for number in (expression.value, expression.peak))
    fields = {"result": value, "num_operations": len(expression.steps), "intermediate_max": peak}
    counts = expression.operator_counts()
    return {"input": problem.input, "output": problem.answer, **problem.facts, **fields, "operator_counts": counts}


def _tokens(text: str) -> list[str]:
    """Split a text into numbers and signs."""
    if "." not in text and _CHARACTERS.fullmatch(text):
        for sign in "+-*/()":  # much faster than the pattern
            text = text.replace(sign, f" {sign} ")
        return text.split()
    tokens = []
    for match in OPERATORS.tokens.finditer(text):
        if not (match[0] in OPERATORS or _CHARACTERS.fullmatch(match[0])):
            raise NotArithmetic(f"unknown character {match[0]!r}")
        tokens.append(match[0])
    return tokens


def _postfix(text: str) -> list[Number | str]:
    tokens = _tokens(text)
    if not tokens:
        raise NotArithmetic("it is empty")
    if len(text) > limits.EXPRESSION_DIGITS and sum(map(str.isdigit, text)) > limits.EXPRESSION_DIGITS:
        raise InputError(f"{excerpt(text)} has more than the limit of {limits.EXPRESSION_DIGITS:,} digits")
    postfix: list[Number | str] = []
    waiting: list[str] = []
    nesting = 0
    wants_operand = True
    for token in tokens:
        if wants_operand:
            if token == "(":
                waiting.append(token)
                nesting += 1
                if nesting > limits.BRACKET_NESTING:
                    raise InputError(f"{excerpt(text)} nests past the limit of {limits.BRACKET_NESTING:,} brackets")
            elif token[0].isdigit():
                number = _simplest(Fraction(token)) if "." in token else int(token)
                while waiting and waiting[-1] == NEGATE:
                    number = -number
                    waiting.pop()
                postfix.append(number)
                wants_operand = False
            elif token == "-":
                waiting.append(NEGATE)
            elif token != "+":
                raise NotArithmetic(f"{token!r} stands where a number should")
        elif token == ")":
            if not nesting:
                raise NotArithmetic("a ')' has no '('")
            while (operator := waiting.pop()) != "(":
                postfix.append(operator)
            nesting -= 1
        elif token in OPERATORS.parts:
            while waiting and waiting[-1] != "(" and _binds_first(waiting[-1], token):
                postfix.append(waiting.pop())
            waiting.append(token)
            wants_operand = True
        else:
            raise NotArithmetic(f"{token!r} stands where an operator should")
    if wants_operand or nesting:
        raise NotArithmetic("it ends where a number should be" if wants_operand else "a '(' is never closed")
    postfix.extend(reversed(waiting))
    return postfix


def _binds_first(earlier: str, later: str) -> bool:
    return earlier == NEGATE or OPERATORS[earlier].precedence >= OPERATORS[later].precedence


def _evaluate(postfix: list[Number | str], modulus: int | None) -> Expression:
    stack: list[Number] = []
    values: list[Number] = []
    operands: list[Number] = []
    steps: list[Step] = []
    operators: list[str] = []
    tree = ""
    for item in postfix:
        if not isinstance(item, str):
            value = item
            operands.append(item)
            tree += _LEAF
        elif item == NEGATE:
            value = apply_operator(0, "-", stack.pop(), modulus)
        else:
            right = stack.pop()
            left = stack.pop()
            plain = None if modulus else _PLAIN.get(item)
            value = plain(left, right) if plain else apply_operator(left, item, right, modulus)
            steps.append((left, item, right))
            operators.append(item)
            tree += _BRANCH
        stack.append(value)
        values.append(value)
    depth, shape = _depth_and_shape(tree)
    result = stack[0] % modulus if modulus and not steps else stack[0]
    return Expression(result, depth, shape, steps, operators, operands, postfix, values, modulus)


@lru_cache(maxsize=1 << 12)  # many expressions have the same tree
def _depth_and_shape(tree: str) -> tuple[int, str]:
    """`tree` is in postfix order, with `_LEAF` for each operand and `_BRANCH` for each operator."""
    stack: list[tuple[int, int, int]] = []  # operators, depth, shape
    for node in tree:
        if node == _LEAF:
            stack.append((0, 0, _BALANCED | _LEFT | _RIGHT))
            continue
        right_ops, right_depth, right_shape = stack.pop()
        left_ops, left_depth, left_shape = stack.pop()
        fits = _BALANCED * (-2 < left_ops - right_ops < 2) + _LEFT * (not right_ops) + _RIGHT * (not left_ops)
        stack.append((left_ops + right_ops + 1, max(left_depth, right_depth) + 1, fits & left_shape & right_shape))
    _, depth, shape = stack[0]
    if shape & _BALANCED:
        return depth, "balanced"
    return depth, {_LEFT: "chain-left", _RIGHT: "chain-right"}.get(shape, "mixed")


def apply_operator(left: Number, operator: str, right: Number, modulus: int | None) -> Number:
    if operator == "/" and (modulus or not right):
        raise NotArithmetic("it divides, which a modulus rules out" if modulus else "it divides by zero")
    own = OPERATORS.parts[operator]
    if own.code and (left.denominator > 1 or right.denominator > 1):
        raise NotArithmetic(f"{operator} takes whole numbers")
    value = own.function(left, right) if operator in _PLAIN else value_of(own.function, operator, left, right)
    if value is None:
        raise NotArithmetic(f"{left} {operator} {right} has no value")
    return value % modulus if modulus else value


def require_basic_operators(expression: Expression, subject: str) -> None:
    """Refuse an expression with another operator than + - * and /, for a method that knows only those."""
    for operator in expression.operators:
        if operator not in BASIC_OPERATORS:
            raise InputError(f"{subject} knows only + - * and /, and not {operator!r}")


def _simplest(number: Fraction) -> Number:
    return number.numerator if number.denominator == 1 else number
