"""Arithmetic expressions: their trivial steps and their swaps."""

from collections.abc import Iterator

from generator.arithmetic import NEGATE, Expression, Number
from generator.operators import OPERATORS

# Steps that can be done without arithmetic, and zeros that make other steps irrelevant.


def is_trivial_step(left: Number, operator: str, right: Number, value: Number) -> bool:
    """Whether an operand or the result is 0, or a factor, divisor or quotient is 1 or -1."""
    if not (left and right and value):
        return True
    if operator == "*":
        return left in (1, -1) or right in (1, -1)
    if operator == "/":
        return right in (1, -1) or value in (1, -1)
    return False


def trivial_steps(expression: Expression) -> list[bool]:
    """Whether each of an expression's steps is trivial."""
    if {0, 1, -1}.isdisjoint(expression.values):
        return [False] * len(expression.steps)
    nodes = zip(expression.postfix, expression.values, strict=True)
    values = [value for item, value in nodes if isinstance(item, str) and item != NEGATE]
    return [is_trivial_step(*step, value) for step, value in zip(expression.steps, values, strict=True)]


def has_wiped_subtree(expression: Expression) -> bool:
    """Whether a zero factor or dividend makes the operations on its other side irrelevant to the answer."""
    has_operator: list[bool] = []  # for each subtree that waits for its parent
    steps = iter(expression.steps)
    for item in expression.postfix:
        if not isinstance(item, str):
            has_operator.append(False)
        elif item != NEGATE:
            left, operator, right = next(steps)
            right_is_subtree = has_operator.pop()
            left_is_subtree = has_operator.pop()
            if operator in ("*", "/") and ((left == 0 and right_is_subtree) or (right == 0 and left_is_subtree)):
                return True
            has_operator.append(True)
    return False


# Expressions that differ only in the order of the sides of a + or a *.


def up_to_swaps(text: str) -> str:
    """Return `bracketed(sort_sides=True)` of a generated row, whose spelling spares it the parse."""
    stack = []
    for word in text.split(" "):
        stack.append(word.strip("()"))
        for _ in range(word.count(")")):
            left, operator, right = stack[-3:]
            if right < left and OPERATORS[operator].commutes:
                left, right = right, left
            stack[-3:] = [f"({left} {operator} {right})"]
    return stack[0]


def single_swaps(text: str, of_any_operator: bool = False) -> Iterator[str]:
    """Each other text that swapping the sides of one operator that commutes gives, in the generator's spelling."""
    starts: list[int] = []
    signs: list[int] = []  # of each open bracket, where its operator starts, or 0 until that is met
    for place, character in enumerate(text):
        if character == "(":
            starts.append(place + 1)
            signs.append(0)
        elif character == " " and signs and not signs[-1]:
            signs[-1] = place + 1
        elif character == ")" and starts:
            start = starts.pop()
            sign = signs.pop()
            left = text[start : sign - 1]
            operator, _, right = text[sign:place].partition(" ")
            commutes = of_any_operator or (operator in OPERATORS and OPERATORS[operator].commutes)
            if sign and left != right and commutes:
                yield f"{text[:start]}{right} {operator} {left}{text[place:]}"
