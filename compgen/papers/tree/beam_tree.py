"""A model that learns its own tree: the efficient beam tree of Ray Chowdhury and Caragea (2023)."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from compgen.nn.batch import upload
from compgen.vocabulary import PAD

from .cells import GatedCell
from .speller import SpellingModel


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
