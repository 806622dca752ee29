"""The tree models: one cell at every node of a tree. All nodes of one height in a batch go through it together."""

import string
from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.data.datasets import PaddedSequences, upload
from compgen.data.vocabulary import END, PAD, Vocabulary
from compgen.models.base import IMPOSSIBLE, CachingModel, OnePassModel, OwnLoss

from .cells import GatedCell
from .learned import LearnedParser
from .trees import Parser, Schedule, Tree, bracketed, with_operators_as_leaves

_TREES_AT_ONCE = 256


class SpellingModel(CachingModel):
    """A GRU spells the answer out. A subclass's `encode` gives its first state, [1, B, D]."""

    def __init__(self, vocabulary_size: int, size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, size)
        self.speller = nn.GRU(size, size, batch_first=True)
        self.output = nn.Linear(size, vocabulary_size)

    def decode(self, state: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        features, state = self.speller(self.embedding(tokens), state)
        return self.output(features), state


class TreeModel(CachingModel):
    """A parser gives each prompt a tree. A subclass's `encode_trees` computes the roots."""

    vocabulary: Vocabulary
    parser: Parser

    def encode_trees(self, trees: list[Tree]) -> Tensor:
        raise NotImplementedError

    def encode(self, source: Tensor) -> Tensor:
        return self.encode_trees(self.parser(self._texts(source)))

    def compute_loss(self, source: Tensor, prefix: Tensor, target: Tensor) -> OwnLoss | None:
        """With a learned parser, the answer's likelihood is a mean over trees that are drawn from it."""
        if not isinstance(self.parser, LearnedParser):
            return None
        trees, rows, draws, log_probabilities = self.parser.sample(self._texts(source))
        logits = self.decode(self.encode_trees(trees), prefix[rows])[0]
        losses = functional.cross_entropy(logits.mT, target[rows], ignore_index=PAD, reduction="none").sum(dim=1)
        # The weights are all equal, but their gradient favours the trees that explain the answer best.
        log_weights = (log_probabilities - log_probabilities.detach()).log_softmax(dim=1)
        loss = -(log_weights - losses[draws]).logsumexp(dim=1).sum() / (target != PAD).sum()
        return loss, logits[draws[:, 0]]

    def describe_steps(self, prompt: str) -> list[str]:
        if not isinstance(self.parser, LearnedParser):
            return []
        return [f"tree: {bracketed(self.parser([prompt])[0])}"]

    def _texts(self, source: Tensor) -> list[str]:
        return list(map(self.vocabulary.decode, source.tolist()))


class GatedTreeModel(TreeModel, SpellingModel):
    """A GRU reads each leaf's tokens, the cell joins the vectors, and another GRU spells the root's out."""

    def __init__(self, vocabulary: Vocabulary, parser: Parser, size: int) -> None:
        super().__init__(len(vocabulary), size)
        self.vocabulary = vocabulary
        self.parser = parser
        self.leaf_reader = nn.GRU(size, size, batch_first=True)
        self.leaf_norm = nn.LayerNorm(size)
        self.cell = GatedCell(size)

    def encode_trees(self, trees: list[Tree]) -> Tensor:
        """Return the roots' vectors [1, B, D]."""
        device = self.embedding.weight.device
        schedule = Schedule(list(map(with_operators_as_leaves, trees)), device)
        leaves = PaddedSequences(map(self.vocabulary.encode, schedule.leaves), device)
        read, _ = self.leaf_reader(self.embedding(leaves.ids))
        last_tokens = upload(leaves.lengths - 1, device)[:, None, None]
        states = self.leaf_norm(read.take_along_dim(last_tokens, dim=1)[:, 0])
        for left, right, _ in schedule.levels:
            states = torch.cat([states, self.cell(states.index_select(0, left), states.index_select(0, right))])
        return states[schedule.roots][None]


class ColumnTreeModel(TreeModel, OnePassModel):
    """Holds each value as C digits. It writes the root's, and then the end mark.

    Args:
        vocabulary: the model's tokens.
        parser: gives the trees.
        cell: computes a node's digits from its children's.
        spell: writes a number as its C digits, as the format does.
        read: turns such digits back into text. It is used to describe the inner nodes, and never in computing them.
    """

    digit_ids: Tensor  # [10]

    def __init__(
        self,
        vocabulary: Vocabulary,
        parser: Parser,
        cell: nn.Module,
        spell: Callable[[int], str],
        read: Callable[[str], str | None],
    ) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.parser = parser
        self.cell = cell
        self.spell = spell
        self.read = read
        self.register_buffer("digit_ids", torch.tensor(vocabulary.encode(string.digits)), persistent=False)

    def encode_trees(self, trees: list[Tree]) -> Tensor:
        """Return the logits [B, C + 1, V] of all that it will write."""
        logits, schedule = self._node_logits(trees)
        written = logits.new_full((len(trees), logits.shape[1] + 1, len(self.vocabulary)), IMPOSSIBLE)
        written[:, :-1, self.digit_ids] = logits.index_select(0, schedule.roots)
        written[:, -1, END] = 0.0
        return written

    @torch.no_grad()
    def node_values(self, trees: list[Tree]) -> list[list[str | None]]:
        """For each tree, the likeliest value at each of its nodes."""
        found = []
        for start in range(0, len(trees), _TREES_AT_ONCE):
            batch = trees[start : start + _TREES_AT_ONCE]
            logits, schedule = self._node_logits(batch)
            values = [self.read("".join(map(str, digits))) for digits in logits.argmax(dim=-1).tolist()]
            for index in range(len(batch)):
                found.append([values[slot] for slot in schedule.slots(index)])
        return found

    def describe_steps(self, prompt: str) -> list[str]:
        trees = self.parser([prompt])
        return super().describe_steps(prompt) + written_steps(trees[0], self.node_values(trees)[0])

    def _node_logits(self, trees: list[Tree]) -> tuple[Tensor, Schedule]:
        """The logits [slots, C, 10] of every node's digits."""
        schedule = Schedule(trees, self.digit_ids.device)
        digits = [list(map(int, self.spell(int(leaf)))) for leaf in schedule.leaves]
        states = upload(functional.one_hot(torch.tensor(digits), 10).float(), self.digit_ids.device)
        logits = [(1 - states) * IMPOSSIBLE]
        for left, right, operator_counts in schedule.levels:
            logits.append(self.cell(states.index_select(0, left), states.index_select(0, right), operator_counts))
            states = torch.cat([states, logits[-1].softmax(dim=-1)])
        return torch.cat(logits), schedule


def written_steps(tree: Tree, values: list[str | None]) -> list[str]:
    """Return a line such as "2 + 3 = 5" for each inner node, given the value at every node."""
    nodes = zip(tree, values, strict=True)
    return [f"{values[node.left]} {node.text} {values[node.right]} = {value}" for node, value in nodes if node.height]


# A model that learns its own tree: the efficient beam tree of Ray Chowdhury and Caragea (2023).


class BeamTreeModel(SpellingModel):
    """Starts from one vector for each token, and merges two neighbours at a time until one is left.

    A beam search keeps the best few orders of merging. The root is their mean, weighted by their scores,
    and that weighting is all that trains the scorer.
    """

    def __init__(self, vocabulary_size: int, size: int, beam_width: int) -> None:
        super().__init__(vocabulary_size, size)
        self.beam_width = beam_width
        self.scored_size = size // 2  # the scorer reads only these channels of a vector
        self.leaf = nn.Sequential(nn.Linear(size, size), nn.LayerNorm(size))
        self.scorer = nn.Sequential(
            nn.Linear(2 * self.scored_size, self.scored_size), nn.GELU(), nn.Linear(self.scored_size, 1)
        )
        self.cell = GatedCell(size)

    def encode(self, source: Tensor) -> Tensor:
        """source [B, S] -> the roots' vectors [1, B, D]."""
        lengths = (source != PAD).sum(dim=1).tolist()
        groups = defaultdict(list)
        for row, length in enumerate(lengths):
            # Rounding decides ties in the search, so outside training each row is searched alone.
            groups[length if self.training else row].append(row)
        roots: dict[int, Tensor] = {}
        for rows in groups.values():
            tokens = source[upload(torch.tensor(rows), source.device), : lengths[rows[0]]]
            roots.update(zip(rows, self._search(self.leaf(self.embedding(tokens))), strict=True))
        return torch.stack([roots[row] for row in range(len(source))])[None]

    def _search(self, leaves: Tensor) -> Tensor:
        """leaves [N, L, D] -> the roots [N, D]."""
        nodes = leaves[:, None]  # [N, K, L, D] for K hypotheses
        scores = leaves.new_zeros(len(leaves), 1)
        while (pairs := nodes.shape[2] - 1) > 0:
            features = nodes[..., : self.scored_size]
            by_pair = self.scorer(torch.cat([features[:, :, :-1], features[:, :, 1:]], dim=-1))[..., 0]
            candidates = (scores[..., None] + by_pair.log_softmax(dim=-1)).flatten(1)
            ranking = candidates - torch.empty_like(candidates).exponential_().log() if self.training else candidates
            chosen = ranking.topk(min(self.beam_width, candidates.shape[1])).indices
            scores = candidates.gather(1, chosen)
            nodes = self._merged(nodes, chosen // pairs, chosen % pairs)
        return (scores.softmax(dim=-1)[..., None] * nodes[:, :, 0]).sum(dim=1)

    def _merged(self, nodes: Tensor, hypotheses: Tensor, places: Tensor) -> Tensor:
        """nodes [N, K, L, D] -> [N, J, L - 1, D]: each of hypotheses [N, J], with its pair at `places` merged."""
        count, width, length, size = nodes.shape
        starts = (torch.arange(count, device=nodes.device)[:, None] * width + hypotheses) * length
        flat = nodes.flatten(0, 2)

        def take(indices: Tensor) -> Tensor:
            return flat.index_select(0, indices.flatten()).view(*indices.shape, size)

        parents = self.cell(take(starts + places), take(starts + places + 1))
        slots = torch.arange(length - 1, device=nodes.device)
        others = take(starts[..., None] + slots + (slots > places[..., None]))
        return torch.where((slots == places[..., None])[..., None], parents[:, :, None], others)
