"""A parser that is learned from final answers alone.

It is told which characters are numbers and operators, and nothing of brackets or precedence. It gives each operator
a score. The highest is the root, and so on for each side of it.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from compgen.data.datasets import upload
from compgen.data.vocabulary import Vocabulary
from generator.common.errors import InputError, excerpt

from .trees import CACHED_TREES, Parser, Tree, add_leaf, join

SAMPLES = 4  # trees drawn for each training row
_GAIN = 4.0  # on the weights, so that the parse settles while the cell is still rough
_PADDING = 1e9  # the score of a padded place, which ends every span
_ITEMS = re.compile(r"(?P<number>(?:(?<![0-9])-)?[0-9]+(?:\.[0-9]+)?)|\S")


class Items(NamedTuple):
    """A prompt as N + 1 numbers with N operators between them."""

    numbers: tuple[str, ...]
    operators: tuple[str, ...]
    marks: tuple[str, ...]  # for each operator, all the other characters before it, such as brackets


class Sampled(NamedTuple):
    """The U distinct trees that were drawn for a batch of B rows, K for each."""

    trees: list[Tree]
    rows: Tensor  # [U]: the row of each
    draws: Tensor  # [B, K]: places in `trees`
    log_probabilities: Tensor  # [B, K]


class LearnedParser(Parser):
    """An operator's score is the sum of three learned terms.

    They are a counter that each other character before it moves up or down, a number for the operator itself, and
    its relative place in the row. A character's step is clamped, so that an opening and a closing bracket can cancel
    exactly, and the place is between 0 and 1. So neither drifts on rows that are longer than those of training.
    """

    no_weight_decay = ("steps", "step_size", "own_scores", "place_weight")

    def __init__(self, vocabulary: Vocabulary, operators: str) -> None:
        super().__init__()
        self.operators = operators
        self.vocabulary = vocabulary
        self.steps = nn.Parameter(torch.zeros(len(vocabulary)))
        self.step_size = nn.Parameter(torch.ones(1))
        self.own_scores = nn.Parameter(torch.zeros(len(vocabulary)))
        self.place_weight = nn.Parameter(torch.zeros(1))

    def forward(self, texts: Sequence[str]) -> list[Tree]:
        """Return each prompt's best tree."""
        with torch.no_grad():
            starts = _spans(self.scores(texts))[1].tolist()
        return [self._tree(text, own) for text, own in zip(texts, starts, strict=True)]

    def sample(self, texts: Sequence[str]) -> Sampled:
        """Draw trees, each node with the softmax of the scores in its span. No list of all trees is made."""
        scores = self.scores(texts)[:, None]
        noise = -torch.empty(len(texts), SAMPLES, scores.shape[2], device=scores.device).exponential_().log()
        in_span, starts = _spans(scores.detach() + noise)  # Gumbel noise makes the best a draw from the softmax
        totals = scores[..., None, :].masked_fill(~in_span, -_PADDING).logsumexp(dim=-1)
        log_probabilities = (scores - totals).masked_fill(scores == _PADDING, 0).sum(dim=-1)
        places: dict[tuple[int, ...], int] = {}
        draws = []
        for row, drawn in enumerate(starts.tolist()):
            draws.append([places.setdefault((row, *own), len(places)) for own in drawn])
        trees = [self._tree(texts[key[0]], key[1:]) for key in places]
        rows = upload(torch.tensor([key[0] for key in places]), scores.device)
        return Sampled(trees, rows, upload(torch.tensor(draws), scores.device), log_probabilities)

    def scores(self, texts: Sequence[str]) -> Tensor:
        """Return [B, N], the score of each operator. N is the most that any prompt has, and at least 1."""
        rows = [_features(text, self.operators, self.vocabulary.tokens) for text in texts]
        counts = np.array([len(row) for row in rows])
        is_operator = np.arange(max(1, counts.max())) < counts[:, None]
        features = np.zeros((*is_operator.shape, rows[0].shape[1]), np.float32)
        features[is_operator] = np.concatenate(rows)
        steps = _GAIN * self.steps
        steps = steps + (steps.clamp(-1, 1) - steps).detach()  # a step that is clamped on the wrong side can return
        weights = _GAIN * torch.cat([self.step_size * steps, self.own_scores, self.place_weight])
        scores = (upload(torch.from_numpy(features), weights.device) * weights).sum(dim=-1)
        return scores.masked_fill(upload(torch.from_numpy(~is_operator), weights.device), _PADDING)

    def _tree(self, text: str, starts: Sequence[int]) -> Tree:
        items = read_items(text, self.operators)
        return _tree_of(items.numbers, items.operators, tuple(starts[: len(items.operators)]))


@lru_cache(CACHED_TREES)
def read_items(text: str, operators: str) -> Items:
    """Split a prompt. A minus where a number is due is that number's sign, or else is read as 0 minus."""
    numbers: list[str] = []
    signs: list[str] = []
    marks: list[str] = []
    passed = ""
    for match in _ITEMS.finditer(text):
        item = match[0]
        wants_number = len(numbers) == len(signs)
        if item in operators or (item[0] == "-" and not wants_number):
            if wants_number:
                numbers.append("0")
            signs.append(item[0])
            marks.append(passed)
            item = item[1:]
        if match["number"]:
            numbers.append(item)
        else:
            passed += item
        if len(numbers) > len(signs) + 1:
            break
    if len(numbers) != len(signs) + 1:
        raise InputError(f"`parse: learned` needs one of {operators} between each two numbers, unlike {excerpt(text)}")
    return Items(tuple(numbers), tuple(signs), tuple(marks))


@lru_cache(CACHED_TREES)
def _features(text: str, operators: str, tokens: tuple[str, ...]) -> np.ndarray:
    """Return [N, 2 * V + 1]: for each operator, the count of each mark before it, which one it is, and its place."""
    items = read_items(text, operators)
    vocabulary = Vocabulary("characters", tokens)
    size = len(vocabulary)
    features = np.zeros((len(items.operators), 2 * size + 1), np.float32)
    for place, (operator, marks) in enumerate(zip(items.operators, items.marks, strict=True)):
        np.add.at(features[place], vocabulary.encode_prompt(marks), 1)
        features[place, size + vocabulary.encode_prompt(operator)[0]] = 1
    features[:, -1] = np.linspace(0, 1, len(features))
    return features


def _spans(scores: Tensor) -> tuple[Tensor, Tensor]:
    """scores [..., N] -> which operators are in each one's subtree [..., N, N], and the first of them [..., N]."""
    places = torch.arange(scores.shape[-1], device=scores.device)
    is_later = places > places[:, None]
    higher_later = (scores[..., None, :] > scores[..., None]) & is_later
    higher_earlier = (scores[..., None, :] >= scores[..., None]) & is_later.T
    starts = (higher_earlier * (places + 1)).amax(dim=-1)
    return (places >= starts[..., None]) & (higher_later.cumsum(dim=-1) == 0), starts


@lru_cache(CACHED_TREES)
def _tree_of(numbers: tuple[str, ...], operators: tuple[str, ...], starts: tuple[int, ...]) -> Tree:
    """`starts` has the first operator of each operator's subtree."""
    tree: Tree = []
    stack = [add_leaf(tree, numbers[0])]
    waiting: list[int] = []
    for place, start in enumerate([*starts, 0]):
        while waiting and waiting[-1] >= start:
            right = stack.pop()
            stack.append(join(tree, stack.pop(), right, operators[waiting.pop()]))
        if place < len(operators):
            waiting.append(place)
            stack.append(add_leaf(tree, numbers[place + 1]))
    return tree
