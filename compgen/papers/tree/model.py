"""The tree models. All nodes of one height in a batch go through the cell together."""

import string

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.nn.base import IMPOSSIBLE, OnePassModel
from compgen.nn.batch import PaddedSequences, upload
from compgen.vocabulary import END, PAD, Vocabulary
from generator.formats.complement import from_columns, to_columns

from .cells import ColumnCell, GatedCell
from .speller import SpellingModel
from .trees import Schedule, bracket_tree, expression_tree

_TREES_AT_ONCE = 256


def _texts(source: Tensor, vocabulary: Vocabulary) -> list[str]:
    return [vocabulary.decode(token for token in row if token != PAD) for row in source.tolist()]


class GatedTreeModel(SpellingModel):
    """A GRU reads each leaf's tokens, the cell joins the vectors, and another GRU spells the root's out."""

    def __init__(self, vocabulary: Vocabulary, size: int) -> None:
        super().__init__(len(vocabulary), size)
        self.vocabulary = vocabulary
        self.leaf_reader = nn.GRU(size, size, batch_first=True)
        self.leaf_norm = nn.LayerNorm(size)
        self.cell = GatedCell(size)

    def encode(self, source: Tensor) -> Tensor:
        """source [B, S] -> the roots' vectors [1, B, D]."""
        texts = _texts(source, self.vocabulary)
        if self.vocabulary.unit == "words":
            trees = [bracket_tree(text) for text in texts]
        else:
            trees = [expression_tree(text, True) for text in texts]
        schedule = Schedule(trees, source.device)
        leaves = PaddedSequences(map(self.vocabulary.encode, schedule.leaves), source.device)
        read, _ = self.leaf_reader(self.embedding(leaves.ids))
        last_tokens = upload(leaves.lengths - 1, source.device)[:, None, None]
        states = self.leaf_norm(read.take_along_dim(last_tokens, dim=1)[:, 0])
        for level in schedule.levels:
            states = torch.cat([states, self.cell(states[level.left], states[level.right])])
        return states[schedule.roots][None]


class ColumnTreeModel(OnePassModel):
    """Writes the root's digits, from the units up, and then the end mark."""

    digit_ids: Tensor  # [10]

    def __init__(self, vocabulary: Vocabulary, columns: int, hidden: int, top_down: bool) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.columns = columns
        self.cell = ColumnCell(hidden, top_down)
        self.register_buffer("digit_ids", torch.tensor(vocabulary.encode(string.digits)), persistent=False)

    def encode(self, source: Tensor) -> Tensor:
        """source [B, S] -> the logits [B, C + 1, V] of all that it will write."""
        logits, schedule = self._node_logits(_texts(source, self.vocabulary))
        written = logits.new_full((len(source), self.columns + 1, len(self.vocabulary)), IMPOSSIBLE)
        written[:, :-1, self.digit_ids] = logits[schedule.roots]
        written[:, -1, END] = 0.0
        return written

    @torch.no_grad()
    def node_values(self, texts: list[str]) -> list[list[int]]:
        """For each expression, the likeliest value at each operator, children first."""
        found = []
        for start in range(0, len(texts), _TREES_AT_ONCE):
            batch = texts[start : start + _TREES_AT_ONCE]
            logits, schedule = self._node_logits(batch)
            values = [from_columns("".join(map(str, digits))) for digits in logits.argmax(dim=-1).tolist()]
            for text, slots in zip(batch, schedule.slots, strict=True):
                nodes = zip(expression_tree(text, False), slots, strict=True)
                found.append([values[slot] for node, slot in nodes if node.height])
        return found

    def describe_steps(self, prompt: str) -> list[str]:
        tree = expression_tree(prompt, False)
        held = iter(self.node_values([prompt])[0])
        values = [str(next(held)) if node.height else node.text for node in tree]
        return [
            f"{values[node.left]} {node.text} {values[node.right]} = {value}"
            for node, value in zip(tree, values, strict=True)
            if node.height
        ]

    def _node_logits(self, texts: list[str]) -> tuple[Tensor, Schedule]:
        """The logits [slots, C, 10] of every node's digits."""
        schedule = Schedule([expression_tree(text, False) for text in texts], self.digit_ids.device)
        digits = [list(map(int, to_columns(int(leaf), self.columns))) for leaf in schedule.leaves]
        states = upload(functional.one_hot(torch.tensor(digits), 10).float(), self.digit_ids.device)
        logits = [(1 - states) * IMPOSSIBLE]
        for level in schedule.levels:
            logits.append(self.cell(states[level.left], states[level.right], level.operator_counts))
            states = torch.cat([states, logits[-1].softmax(dim=-1)])
        return torch.cat(logits), schedule
