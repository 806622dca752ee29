"""Parse ListOps (Nangia and Bowman 2018), such as `[MAX 2 9 [MIN 4 7 ] 0 ]`, and work out its value and facts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

CLOSE = "]"
DIGITS = tuple("0123456789")
_PARSE_BRACKETS = str.maketrans("()", "  ")


def _median(values: list[int]) -> int:
    ordered = sorted(values)
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) // 2


OPERATIONS: dict[str, Callable[[list[int]], int]] = {
    "MIN": min,
    "MAX": max,
    "MED": _median,  # rounded down
    "SM": lambda values: sum(values) % 10,
}


@dataclass(frozen=True, slots=True)
class ListExpression:
    """A parsed ListOps input.

    Attributes:
        text: its tokens with a space between, and without the round brackets in which files give the parse.
        sorted_text: a text that is the same whatever the order of each operator's arguments.
        value: its answer.
        operators: the name of each operator, from the left.
        depth: the number of operators on the longest path.
    """

    text: str
    sorted_text: str
    value: int
    operators: list[str]
    depth: int

    def facts(self) -> dict[str, Any]:
        """Return the facts that the report slices by."""
        used = [name for name in OPERATIONS if name in self.operators]
        return {"ops": len(self.operators), "depth": self.depth, "operator": used}


def try_listops(text: str) -> ListExpression | None:
    """Return the expression, or None if the text is not ListOps. A bare digit could be of any task, and gives None."""
    if "[" not in text:
        return None
    tokens = text.translate(_PARSE_BRACKETS).replace(CLOSE, f" {CLOSE} ").split()
    outermost: list[tuple[int, str]] = []
    open_lists: list[tuple[str, list[tuple[int, str]]]] = []  # each operator, with its arguments' values and texts
    operators = []
    depth = 0
    for token in tokens:
        if token[0] == "[" and token[1:] in OPERATIONS:
            open_lists.append((token[1:], []))
            operators.append(token[1:])
            depth = max(depth, len(open_lists))
        elif token in DIGITS and open_lists:
            open_lists[-1][1].append((int(token), token))
        elif token == CLOSE and open_lists and open_lists[-1][1]:
            operator, arguments = open_lists.pop()
            values, texts = zip(*sorted(arguments), strict=True)
            parent = open_lists[-1][1] if open_lists else outermost
            parent.append((OPERATIONS[operator](list(values)), f"[{operator}{''.join(texts)}]"))
        else:
            return None
    if open_lists or len(outermost) != 1:
        return None
    value, sorted_text = outermost[0]
    return ListExpression(" ".join(tokens), sorted_text, value, operators, depth)
