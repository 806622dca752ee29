"""Training a causal model on running text: each example whole, or windows cut from one stream of them all."""

from collections.abc import Iterable

import torch
from torch import Tensor

from compgen.training.batches import Batch, Batches, TokenTable
from compgen.vocabulary import PAD
from generator.errors import InputError

Piece = tuple[list[int], int]  # token ids, and how many at their start carry no loss


class WholeSequences(Batches):
    """The loss is on every token but each example's first, which nothing predicts."""

    def __init__(self, pieces: Iterable[Piece], device: torch.device) -> None:
        self._table = TokenTable((ids for ids, _ in pieces), device)
        super().__init__(self._table.lengths, device, int(self._table.lengths.sum()))

    def batch(self, rows: Tensor, trim: bool = True) -> Batch:
        ids = self._table.take(rows, trim)
        return Batch(ids[:, :0], ids[:, :-1].masked_fill(ids[:, 1:] == PAD, PAD), ids[:, 1:])


class Windows(Batches):
    """A row is an offset into the stream, so a window may begin or end within an example."""

    def __init__(self, pieces: Iterable[Piece], width: int, device: torch.device) -> None:
        ids, targets = list[int](), list[int]()
        for piece, unscored in pieces:
            ids += piece
            targets += [PAD] * unscored + piece[unscored:]
        if len(ids) <= width:
            raise InputError(f"the training text has {len(ids):,} tokens, too few for train.windows of {width:,}")
        self._ids, self._targets = (torch.tensor(tokens, device=device) for tokens in (ids, targets))
        self._places = torch.arange(width, device=device)
        super().__init__(torch.tensor([width]).expand(len(ids) - width), device, len(ids))

    def batch(self, rows: Tensor, trim: bool = True) -> Batch:
        places = rows.to(self.device)[:, None] + self._places
        return Batch(places[:, :0], self._ids[places], self._targets[places + 1])
