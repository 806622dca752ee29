"""Parse trees, and the order in which a batch of them is computed."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from compgen.data.datasets import upload
from generator.arithmetic import BASIC_OPERATORS, NEGATE, parse, require_basic_operators
from generator.common.errors import InputError, excerpt

_CACHED_TREES = 1 << 17


class Node(NamedTuple):
    """A leaf has only its text. An inner node's text is its operator, or "" if it has none."""

    text: str
    left: int = 0  # places in the tree's list
    right: int = 0
    height: int = 0


Tree = list[Node]  # children first, so the root is last


def _join(tree: Tree, left: int, right: int, operator: str = "") -> int:
    tree.append(Node(operator, left, right, 1 + max(tree[left].height, tree[right].height)))
    return len(tree) - 1


def _leaf(tree: Tree, text: str) -> int:
    tree.append(Node(text))
    return len(tree) - 1


@lru_cache(_CACHED_TREES)
def expression_tree(text: str, operators_are_leaves: bool) -> Tree:
    """Only the order of the operands and operators is taken from the parser, and never a value that it worked out.

    With `operators_are_leaves`, `a + b` is ((a, +), b). A minus before a bracket is read as 0 minus the bracket.
    """
    tree: Tree = []
    stack: list[int] = []
    expression = parse(text)
    if not operators_are_leaves:
        require_basic_operators(expression, "this tree's cell")
    for item in expression.postfix:
        if not isinstance(item, str):
            stack.append(_leaf(tree, str(item)))
            continue
        right = stack.pop()
        left = _leaf(tree, "0") if item == NEGATE else stack.pop()
        operator = "-" if item == NEGATE else item
        if operators_are_leaves:
            stack.append(_join(tree, _join(tree, left, _leaf(tree, operator)), right))
        else:
            stack.append(_join(tree, left, right, operator))
    return tree


@lru_cache(_CACHED_TREES)
def bracket_tree(text: str) -> Tree:
    """For words in brackets, such as ListOps' `[MAX 2 9 ]`. Each bracket's items are joined from left to right."""
    tree: Tree = []
    groups: list[list[int]] = [[]]

    def fold(items: list[int]) -> int:
        return reduce(lambda left, right: _join(tree, left, right), items)

    for word in text.split():
        if word[0] in "([":
            groups.append([])
        groups[-1].append(_leaf(tree, word))
        if word in (")", "]") and len(groups) > 1:
            closed = fold(groups.pop())
            groups[-1].append(closed)
    if len(groups) > 1:
        raise InputError(f"{excerpt(text)} leaves a bracket open, so it has no tree")
    fold(groups[0])
    return tree


class Level(NamedTuple):
    """The N nodes of one height, in every tree of a batch."""

    left: Tensor  # [N]: slots of the children
    right: Tensor
    operator_counts: list[int]  # the nodes are in the order of BASIC_OPERATORS, and this many have each


class Schedule:
    """Gives every node a slot: the distinct leaves first, and then the inner nodes by height.

    Attributes:
        leaves: the distinct leaves' texts.
        levels: the inner nodes, lowest first.
        slots: for each tree, the slot of each of its nodes.
        roots: [B], the slots of the roots.
    """

    def __init__(self, trees: Sequence[Tree], device: torch.device) -> None:
        self.leaves = list(dict.fromkeys(node.text for tree in trees for node in tree if not node.height))
        leaf_slots = {text: slot for slot, text in enumerate(self.leaves)}
        self.slots = [[0 if node.height else leaf_slots[node.text] for node in tree] for tree in trees]
        by_height = defaultdict(list)
        for tree, slots in zip(trees, self.slots, strict=True):
            for place, node in enumerate(tree):
                if node.height:
                    by_height[node.height].append((node, slots, place))
        self.levels = []
        taken = len(self.leaves)
        for height in sorted(by_height):
            nodes = sorted(by_height[height], key=lambda entry: BASIC_OPERATORS.find(entry[0].text))
            operators = [node.text for node, _, _ in nodes]
            rows = []
            for node, slots, place in nodes:
                rows.append((slots[node.left], slots[node.right]))
                slots[place] = taken
                taken += 1
            left, right = upload(torch.from_numpy(np.array(rows)), device).T
            self.levels.append(Level(left, right, list(map(operators.count, BASIC_OPERATORS))))
        self.roots = upload(torch.tensor([slots[-1] for slots in self.slots]), device)
