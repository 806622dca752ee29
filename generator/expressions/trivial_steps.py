"""Steps that can be done without arithmetic, and zeros that make other steps irrelevant."""

from generator.arithmetic import NEGATE, Expression, Number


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
    nodes = zip(expression.postfix, expression.node_values(), strict=True)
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
            if operator in "*/" and ((left == 0 and right_is_subtree) or (right == 0 and left_is_subtree)):
                return True
            has_operator.append(True)
    return False
