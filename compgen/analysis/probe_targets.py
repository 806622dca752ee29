"""What a probe is asked to read at each token of a prompt."""

import math
from collections.abc import Sequence

from generator.arithmetic import Number, magnitude, modulus_of, try_parse
from generator.problem import Problem

DEPTH = "depth"
POSITION = "position"
LOG_SIZE = "value: log size"
TARGETS = (DEPTH, POSITION, "value: sign", LOG_SIZE, "value: units", "value: tens")


def token_targets(tokens: Sequence[str], problem: Problem) -> list[list[float]]:
    """A row per token and a column per target; the value's are NaN until there is one.

    A bracket is inside itself. The running value is that of the last bracket closed or, at the last token, the whole's.
    """
    rows = []
    opened = []
    modulus = modulus_of(problem.facts)
    value: Number | None = None
    for place, token in enumerate(tokens):
        opened += [place] * token.count("(")
        depth = len(opened)
        closed = None
        for _ in range(min(token.count(")"), depth)):
            closed = "".join(tokens[opened.pop() : place + 1])
        closed = problem.input if place == len(tokens) - 1 else closed
        if closed and (expression := try_parse(closed, modulus)):
            value = expression.value
        rows.append([depth, place, *_aspects(value)])
    return rows


def _aspects(value: Number | None) -> list[float]:
    if value is None:
        return [math.nan] * 4
    whole = int(magnitude(value))
    return [(value > 0) - (value < 0), math.log10(1 + whole), whole % 10, whole // 10 % 10]
