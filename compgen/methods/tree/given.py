"""The true trees, from a hand-written parser."""

from collections.abc import Sequence
from functools import lru_cache, partial, reduce

from generator.arithmetic import NEGATE, parse
from generator.common.errors import InputError, excerpt

from .trees import CACHED_TREES, Parser, Tree, add_leaf, join


class GivenParser(Parser):
    """Parses arithmetic, or with `reads_words` words in brackets. It has no weights."""

    def __init__(self, reads_words: bool) -> None:
        super().__init__()
        self.reads_words = reads_words

    def forward(self, texts: Sequence[str]) -> list[Tree]:
        return list(map(bracket_tree if self.reads_words else expression_tree, texts))


@lru_cache(CACHED_TREES)
def expression_tree(text: str) -> Tree:
    """Only the order of the operands and operators is taken from the parser, and never a value that it worked out.

    A minus before a bracket is read as 0 minus the bracket.
    """
    tree: Tree = []
    stack: list[int] = []
    for item in parse(text).postfix:
        if not isinstance(item, str):
            stack.append(add_leaf(tree, str(item)))
            continue
        right = stack.pop()
        left = add_leaf(tree, "0") if item == NEGATE else stack.pop()
        stack.append(join(tree, left, right, "-" if item == NEGATE else item))
    return tree


@lru_cache(CACHED_TREES)
def bracket_tree(text: str) -> Tree:
    """For words in brackets, such as ListOps' `[MAX 2 9 ]`. Each bracket's items are joined from left to right."""
    tree: Tree = []
    groups: list[list[int]] = [[]]
    for word in text.split():
        if word[0] in "([":
            groups.append([])
        groups[-1].append(add_leaf(tree, word))
        if word in (")", "]") and len(groups) > 1:
            closed = reduce(partial(join, tree), groups.pop())
            groups[-1].append(closed)
    if len(groups) > 1:
        raise InputError(f"{excerpt(text)} leaves a bracket open, so it has no tree")
    reduce(partial(join, tree), groups[0])
    return tree
