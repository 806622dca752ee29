"""Datasets of token ids that live on the device, and the order in which their rows are trained on."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain, count, islice
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional

from compgen.nn.batch import Batch, BatchWithFacts, PaddedSequences, upload
from compgen.train_config import TrainConfig
from compgen.vocabulary import END, PAD, START, Vocabulary
from generator.common.errors import InputError
from generator.common.seeding import derive_seed
from generator.formats import Format
from generator.problem import Problem

Piece = tuple[list[int], int]  # token ids, and how many at their start carry no loss


class TokenDataset(ABC):
    """Numbered rows of training material."""

    def __init__(self, lengths: Tensor, device: torch.device, tokens: int) -> None:
        self.lengths = lengths
        self.device = device
        self.tokens = tokens
        self.facts: list[dict[str, Any]] | None = None  # of each row, if the model's loss reads them

    def __len__(self) -> int:
        return len(self.lengths)

    @abstractmethod
    def batch(self, rows: Tensor, trim: bool = True) -> Batch:
        """rows [B] -> their tokens, as wide as the longest of them, or the longest of all unless `trim`."""

    def training_batch(self, rows: Tensor) -> Batch:
        """As `batch`, with the rows' facts if the dataset keeps them."""
        if self.facts is None:
            return self.batch(rows)
        batch = BatchWithFacts(*self.batch(rows))
        batch.facts = [self.facts[row] for row in rows.tolist()]
        return batch

    def fixed_batch(self, rows: Tensor, size: int) -> Batch:
        """Of the same shape whatever the rows. Those added to reach `size` have no target, and so no loss."""
        if len(rows) == size:
            return self.batch(rows, trim=False)
        batch = self.batch(functional.pad(rows, (0, size - len(rows))), trim=False)
        batch.target[len(rows) :] = PAD
        return batch


class Seq2SeqDataset(TokenDataset):
    """A prompt and its target a row, with the loss on the target."""

    def __init__(
        self, pairs: Sequence[tuple[str, str]], vocabulary: Vocabulary, device: torch.device, with_end: bool = True
    ) -> None:
        self.sources = PaddedSequences((vocabulary.encode_prompt(prompt) for prompt, _ in pairs), device)
        end = [END] if with_end else []
        self.targets = PaddedSequences((vocabulary.encode(target) + end for _, target in pairs), device)
        super().__init__(self.sources.lengths, device, int((self.sources.lengths + 1 + self.targets.lengths).sum()))

    @classmethod
    def of(cls, problems: Sequence[Problem], form: Format, vocabulary: Vocabulary, device: torch.device) -> Self:
        return cls(list(form.examples(problems)), vocabulary, device, form.uses_eos)

    def batch(self, rows: Tensor, trim: bool = True) -> Batch:
        target = self.targets.take(rows, trim)
        prefix = functional.pad(target[:, :-1], (1, 0), value=START)
        return Batch(self.sources.take(rows, trim), prefix.masked_fill_(prefix == END, PAD), target)


def epoch_batches(lengths: Tensor, settings: TrainConfig, seed: int, epoch: int) -> list[Tensor]:
    """The rows of each batch: a function of seed and epoch alone, so a resumed run needs no sampler state."""
    per_pass = math.ceil(len(lengths) / settings.batch_size)
    steps = settings.steps_per_epoch(len(lengths))
    first, done = divmod(epoch * steps, per_pass)
    passes = (_one_pass(lengths, settings, seed, number) for number in count(first))
    return list(islice(chain.from_iterable(passes), done, done + steps))


def _one_pass(lengths: Tensor, settings: TrainConfig, seed: int, number: int) -> list[Tensor]:
    rng = torch.Generator().manual_seed(derive_seed(seed, "order", number))
    rows = torch.randperm(len(lengths), generator=rng)
    if settings.batches == "shuffled":
        return list(rows.split(settings.batch_size))
    batches = rows[lengths[rows].argsort(stable=True)].split(settings.batch_size)
    return [batches[index] for index in torch.randperm(len(batches), generator=rng).tolist()]


class LMDataset(TokenDataset):
    """The loss is on every token but each example's first, which nothing predicts."""

    def __init__(self, pieces: Iterable[Piece], device: torch.device) -> None:
        self._table = PaddedSequences((ids for ids, _ in pieces), device)
        super().__init__(self._table.lengths, device, int(self._table.lengths.sum()))

    def batch(self, rows: Tensor, trim: bool = True) -> Batch:
        ids = self._table.take(rows, trim)
        return Batch(ids[:, :0], ids[:, :-1].masked_fill(ids[:, 1:] == PAD, PAD), ids[:, 1:])


class PackedLMDataset(TokenDataset):
    """A row is an offset into the stream, so a window may begin or end within an example."""

    def __init__(self, pieces: Iterable[Piece], width: int, device: torch.device) -> None:
        ids = list[int]()
        targets = list[int]()
        for piece, unscored in pieces:
            ids += piece
            targets += [PAD] * unscored + piece[unscored:]
        if len(ids) <= width:
            raise InputError(f"the training text has {len(ids):,} tokens, too few for train.windows of {width:,}")
        self._ids, self._targets = (torch.tensor(tokens, device=device) for tokens in (ids, targets))
        self._places = torch.arange(width, device=device)
        super().__init__(torch.tensor([width]).expand(len(ids) - width), device, len(ids))

    def batch(self, rows: Tensor, trim: bool = True) -> Batch:
        places = upload(rows, self.device)[:, None] + self._places
        return Batch(places[:, :0], self._ids[places], self._targets[places + 1])
