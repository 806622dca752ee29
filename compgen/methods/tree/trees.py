"""Trees, and the order in which a batch of them is computed. Nothing here reads an expression."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from compgen.data.datasets import upload

CACHED_TREES = 1 << 17
CELL_OPERATORS = "+-*/"  # a cell over digits has a layer for each
_OPERATOR_RANKS = {operator: rank for rank, operator in enumerate(CELL_OPERATORS)}


class Node(NamedTuple):
    """A leaf has only its text. An inner node's text is its operator, or "" if it has none."""

    text: str
    left: int = 0  # places in the tree's list
    right: int = 0
    height: int = 0


Tree = list[Node]  # children first, so the root is last


class Parser(nn.Module):
    """Gives the prompts of a batch their trees."""

    def forward(self, texts: Sequence[str]) -> list[Tree]:
        raise NotImplementedError


def add_leaf(tree: Tree, text: str) -> int:
    """Append a leaf, and return its place."""
    tree.append(Node(text))
    return len(tree) - 1


def join(tree: Tree, left: int, right: int, operator: str = "") -> int:
    """Append the parent of two nodes, and return its place."""
    tree.append(Node(operator, left, right, 1 + max(tree[left].height, tree[right].height)))
    return len(tree) - 1


def with_operators_as_leaves(tree: Tree) -> Tree:
    """Return the tree with each `a + b` as ((a, +), b), for a cell that takes two vectors and nothing else."""
    new: Tree = []
    places: list[int] = []
    for node in tree:
        if not node.height:
            places.append(add_leaf(new, node.text))
            continue
        left = places[node.left]
        if node.text:
            left = join(new, left, add_leaf(new, node.text))
        places.append(join(new, left, places[node.right]))
    return new


def bracketed(tree: Tree) -> str:
    """Write a tree with brackets round each inner node."""
    texts: list[str] = []
    for node in tree:
        parts = filter(None, [texts[node.left], node.text, texts[node.right]]) if node.height else ()
        texts.append(f"({' '.join(parts)})" if node.height else node.text)
    return texts[-1]


class Level(NamedTuple):
    """The N nodes of one height, in every tree of a batch."""

    left: Tensor  # [N]: slots of the children
    right: Tensor
    operator_counts: list[int]  # the nodes are in the order of CELL_OPERATORS, and this many have each


class Schedule:
    """Gives every distinct subtree of a batch a slot: the leaves first, and then the inner nodes by height.

    Attributes:
        leaves: the distinct leaves' texts.
        levels: the inner nodes, lowest first.
        roots: [B], the slots of the roots.
    """

    def __init__(self, trees: Sequence[Tree], device: torch.device) -> None:
        numbers: dict[str | tuple[int, int, int, int], int] = {}  # of each distinct subtree, as it is first met
        self._numbers = []
        for tree in trees:
            own: list[int] = []
            for text, left, right, height in tree:
                key = (height, _OPERATOR_RANKS.get(text, 0), own[left], own[right]) if height else text
                own.append(numbers.setdefault(key, len(numbers)))
            self._numbers.append(own)
        self.leaves = [key for key in numbers if isinstance(key, str)]
        table = np.array([(0, 0, 0, 0) if isinstance(key, str) else key for key in numbers])
        order = np.lexsort((table[:, 1], table[:, 0]))
        self._slots = order.argsort()
        table = table[order]
        children = upload(torch.from_numpy(self._slots[table[:, 2:].T].copy()), device)
        ends = np.bincount(table[:, 0]).cumsum().tolist()
        self.levels = []
        for start, end in pairwise(ends):
            counts = np.bincount(table[start:end, 1], minlength=len(CELL_OPERATORS)).tolist()
            self.levels.append(Level(children[0, start:end], children[1, start:end], counts))
        self.roots = upload(torch.from_numpy(self._slots[[own[-1] for own in self._numbers]]), device)

    def slots(self, index: int) -> list[int]:
        """Return the slot of each node of one of the trees."""
        return list(self._slots[self._numbers[index]])
