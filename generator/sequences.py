"""The standard tasks of length generalization. Each draws an input of a given length, and works out its answer."""

from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from itertools import accumulate, combinations, permutations
from random import Random
from typing import NamedTuple

from generator.arithmetic import parse
from generator.common.seeding import randbelow, shuffled

Row = tuple[list[str], list[str]]  # the symbols of an input, and those of its answer
MODULUS = 5
_DYCK_DEPTH = 3
_BRACKETS = ["(0", "(1", ")0", ")1"]
_ACTIONS = ["pop", "push0", "push1"]


class Kind(NamedTuple):
    """One task.

    Attributes:
        draw: makes a row from a random stream, a length and the number of symbols.
        symbols: the default number of symbols, or 0 if the task fixes them.
        words: lists every word of its inputs and answers, for a number of symbols.
        shortest: the shortest input. Longer ones come in steps of `step`.
        targets: for a task that tracks a state, whether it is asked for at the `last` position or at `every` one.
    """

    draw: Callable[[Random, int, int], Row]
    symbols: int
    words: Callable[[int], list[str]]
    shortest: int = 1
    step: int = 1
    targets: str | None = None


def _numerals(count: int) -> list[str]:
    return list(map(str, range(count)))


def _uniform(rng: Random, length: int, symbols: int) -> list[int]:
    return [randbelow(rng, symbols) for _ in range(length)]


def _row(inputs: list[int], answer: list[int]) -> Row:
    return list(map(str, inputs)), list(map(str, answer))


def _parity(rng: Random, length: int, _: int) -> Row:
    bits = _uniform(rng, length, 2)
    return _row(bits, [total % 2 for total in accumulate(bits)])


def _cycle(rng: Random, length: int, _: int) -> Row:
    moves = _uniform(rng, length, 3)
    return _row(moves, [place % MODULUS for place in accumulate(move - 1 for move in moves)])


@cache
def _products(degree: int, is_alternating: bool) -> list[list[int]]:
    """[a][b] is a and then b, for permutations numbered in lexicographic order."""
    elements = list(permutations(range(degree)))
    if is_alternating:
        elements = [
            each for each in elements if sum(first > second for first, second in combinations(each, 2)) % 2 == 0
        ]
    numbers = {element: number for number, element in enumerate(elements)}
    return [[numbers[tuple(second[place] for place in first)] for second in elements] for first in elements]


def _group(degree: int, is_alternating: bool, rng: Random, length: int, _: int) -> Row:
    products = _products(degree, is_alternating)
    elements = _uniform(rng, length, len(products))
    return _row(elements, list(accumulate(elements, lambda so_far, element: products[so_far][element])))


def _majority(rng: Random, length: int, symbols: int) -> Row:
    while True:
        if symbols == 2:
            zeros = randbelow(rng, length + 1)
            inputs = shuffled([0] * zeros + [1] * (length - zeros), rng)
        else:
            inputs = _uniform(rng, length, symbols)
        (commonest, most), *others = Counter(inputs).most_common(2)
        if not others or others[0][1] < most:
            return _row(inputs, [commonest])


def _rearranged(rearrange: Callable[[list[int]], list[int]], rng: Random, length: int, symbols: int) -> Row:
    inputs = _uniform(rng, length, symbols)
    return _row(inputs, rearrange(inputs))


def _stack(rng: Random, length: int, _: int) -> Row:
    start = list(map(str, _uniform(rng, 1 + randbelow(rng, length - 1), 2)))
    actions = [_ACTIONS[number] for number in _uniform(rng, length - len(start), len(_ACTIONS))]
    stack = list(start)
    for action in actions:
        stack = stack[:-1] if action == "pop" else [*stack, action[-1]]
    return start + actions, stack[::-1] or ["empty"]


def _dyck(rng: Random, length: int, _: int) -> Row:
    is_positive = rng.random() < 0.5
    while True:
        brackets: list[str] = []
        opened: list[int] = []
        for left in range(length, 0, -1):
            if len(opened) in (left, _DYCK_DEPTH) or (opened and rng.random() < 0.5):
                brackets.append(f"){opened.pop()}")
            else:
                opened.append(randbelow(rng, 2))
                brackets.append(f"({opened[-1]}")
        if is_positive:
            return brackets, ["1"]
        if rng.random() < 0.5:
            brackets = [_BRACKETS[number] for number in _uniform(rng, length, len(_BRACKETS))]
        else:
            while True:
                brackets[randbelow(rng, length)] = _BRACKETS[randbelow(rng, len(_BRACKETS))]
                if rng.random() < 0.5:
                    break
        if not _is_dyck(brackets):
            return brackets, ["0"]


def _is_dyck(brackets: list[str]) -> bool:
    opened = []
    for side, kind in map(tuple, brackets):
        if side == "(":
            opened.append(kind)
        elif not opened or opened.pop() != kind:
            return False
        if len(opened) > _DYCK_DEPTH:
            return False
    return not opened


def _recall(rng: Random, length: int, symbols: int) -> Row:
    keys = shuffled(list(range(symbols)), rng)[: length // 3]
    values = dict(zip(keys, shuffled(list(range(symbols)), rng), strict=False))
    queries = shuffled(keys, rng)
    pairs = [word for key in keys for word in (f"k{key}", f"v{values[key]}")]
    return pairs + [f"k{key}" for key in queries], [f"v{values[key]}" for key in queries]


def _arithmetic(rng: Random, length: int, _: int) -> Row:
    def expression(size: int) -> list[str]:
        if size > 4:
            left = 1 + randbelow(rng, size - 4)
            return ["(", *expression(left), "+-*"[randbelow(rng, 3)], *expression(size - 3 - left), ")"]
        number = [*["-"][size % 2 :], str(randbelow(rng, MODULUS))]
        return number if size < 3 else ["(", *number, ")"]

    inputs = expression(length)
    return inputs, [str(parse(" ".join(inputs), MODULUS).value)]


KINDS = {
    "parity": Kind(_parity, 0, lambda _: _numerals(2), targets="last"),
    "cycle": Kind(_cycle, 0, lambda _: _numerals(MODULUS), targets="last"),
    "s3": Kind(partial(_group, 3, False), 0, lambda _: _numerals(6), targets="every"),
    "a5": Kind(partial(_group, 5, True), 0, lambda _: _numerals(60), targets="every"),
    "s5": Kind(partial(_group, 5, False), 0, lambda _: _numerals(120), targets="every"),
    "majority": Kind(_majority, 2, _numerals),
    "copy": Kind(partial(_rearranged, list), 10, _numerals),
    "reverse": Kind(partial(_rearranged, lambda inputs: inputs[::-1]), 2, _numerals),
    "sort": Kind(partial(_rearranged, sorted), 5, _numerals),
    "stack": Kind(_stack, 0, lambda _: ["0", "1", *_ACTIONS, "empty"], shortest=2),
    "dyck": Kind(_dyck, 0, lambda _: ["0", "1", *_BRACKETS], shortest=2, step=2),
    "recall": Kind(_recall, 32, lambda count: [role + each for role in "kv" for each in _numerals(count)], 3, 3),
    "arithmetic": Kind(_arithmetic, 0, lambda _: [*_numerals(MODULUS), *"+-*()"]),
}
