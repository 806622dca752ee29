"""The tree models: one cell at every node of a tree that is given or learned."""

import string
from collections import defaultdict

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.data.datasets import PaddedSequences, upload
from compgen.data.vocabulary import END, PAD, Vocabulary
from compgen.models.base import IMPOSSIBLE, CachingModel, OnePassModel
from generator.arithmetic import BASIC_OPERATORS
from generator.formats.notations import from_columns, to_columns

from .trees import Schedule, bracket_tree, expression_tree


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


# The two cells. Each computes N nodes from their children.


_DIGITS = 10
_PAIRS = _DIGITS * _DIGITS
_FREQUENCY = 10.0  # so that small weights can span a whole period


class GatedCell(nn.Module):
    """The gated recursive cell of Shen et al. (2019): a parent is a gated sum of its children and a new vector."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.network = nn.Sequential(nn.Linear(2 * size, 4 * size), nn.GELU(), nn.Linear(4 * size, 4 * size))
        self.norm = nn.LayerNorm(size)

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        """left and right [N, D] -> [N, D]."""
        keep_left, keep_right, add, new = self.network(torch.cat([left, right], dim=-1)).chunk(4, dim=-1)
        return self.norm(keep_left.sigmoid() * left + keep_right.sigmoid() * right + add.sigmoid() * new)


class SineRNN(nn.Module):
    """A recurrent layer with sine activations and a small state.

    A digit is a periodic function of its column's total, which sines learn from far fewer rows than a GRU does.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        state = max(size // 4, 1)
        self.from_state = nn.Linear(state, size, bias=False)
        self.to_state = nn.Linear(2 * size, state)

    def forward(self, inputs: Tensor) -> Tensor:
        """[N, C, D] -> [N, C, D]."""
        first, *others = inputs.unbind(1)
        total = first
        outputs = [(_FREQUENCY * total).sin()]
        for column in others:
            state = self.to_state(torch.cat([outputs[-1], total], dim=-1)).tanh()
            total = column + self.from_state(state)
            outputs.append((_FREQUENCY * total).sin())
        return torch.stack(outputs, dim=1)


class ColumnCell(nn.Module):
    """A value is C distributions over digits, from the units up. An RNN passes along the columns, as a carry would.

    A column sees which digits meet in it, and which pairs of digits have places that add up to its own. It is never
    told what a pair of digits sums or multiplies to.
    """

    def __init__(self, hidden: int, top_down: bool) -> None:
        super().__init__()
        self.features = nn.ModuleList(nn.Linear(_PAIRS * (4 if top_down else 2), hidden) for _ in BASIC_OPERATORS)
        self.upward = SineRNN(hidden)
        self.digits = nn.Linear(hidden, _DIGITS)
        self.downward = nn.GRU(hidden, hidden, batch_first=True) if top_down else None
        self.from_above = nn.Linear(hidden, hidden) if top_down else None

    def forward(self, left: Tensor, right: Tensor, operator_counts: list[int]) -> Tensor:
        """left and right [N, C, 10], sorted by operator -> the logits [N, C, 10] of the result's digits."""
        columns = left.shape[1]
        same_place = left[..., None] * right[..., None, :]
        # shifted[n, k, :, i] is the right digit at place k - i, or zeros where that is negative.
        shifted = functional.pad(right, (0, 0, columns - 1, 0)).unfold(1, columns, 1).flip(-1)
        adding_up = left.mT[:, None] @ shifted.mT
        pairs = [same_place, adding_up]
        if self.downward:  # each left digit beside the right operand's units and tens
            pairs += [left[..., None] * right[:, None, None, place] for place in (0, 1)]
        by_operator = torch.cat(pairs, dim=2).flatten(2).split(operator_counts)
        features = torch.cat([layer(nodes) for layer, nodes in zip(self.features, by_operator, strict=True)])
        if self.downward and self.from_above:
            features = features + self.from_above(self.downward(features.flip(1))[0].flip(1))
        return self.digits(self.upward(features))


# The tree models. All nodes of one height in a batch go through the cell together.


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
