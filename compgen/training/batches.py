"""Token tables that live on the device, and the order in which their rows are trained on."""

import math
from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain, count, islice
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from compgen.training.settings import Training
from compgen.vocabulary import END, PAD, START, Vocabulary
from generator.formats import Format
from generator.problem import Problem
from generator.seeding import derive_seed


class TokenTable:
    """Right-padded rows of ids. Lengths stay on the CPU, so trimming a batch never waits for a device."""

    def __init__(self, rows: Iterable[list[int]], device: torch.device) -> None:
        flat, lengths = array("i"), []
        for row in rows:
            flat.extend(row)
            lengths.append(len(row))
        self.lengths = torch.tensor(lengths)
        is_token = np.arange(max(lengths)) < np.array(lengths)[:, None]
        ids = np.full(is_token.shape, PAD, dtype=np.int32)
        ids[is_token] = flat
        self.ids = torch.from_numpy(ids).to(device)

    def take(self, rows: Tensor, trim: bool = True) -> Tensor:
        """rows [B] -> ids [B, the longest of them], or the longest of all unless `trim`."""
        ids = self.ids.index_select(0, rows.to(self.ids.device, non_blocking=self.ids.is_cuda))
        return (ids[:, : int(self.lengths[rows].max())] if trim else ids).long()


class Batch(NamedTuple):
    source: Tensor  # [B, S]
    prefix: Tensor  # [B, T]: START, then the target's text
    target: Tensor  # [B, T]: the target's text, then END


class Batches(ABC):
    """Numbered rows of training material."""

    def __init__(self, lengths: Tensor, device: torch.device, tokens: int) -> None:
        self.lengths, self.device, self.tokens = lengths, device, tokens

    def __len__(self) -> int:
        return len(self.lengths)

    @abstractmethod
    def batch(self, rows: Tensor, trim: bool = True) -> Batch:
        """rows [B] -> their tokens, as wide as the longest of them, or the longest of all unless `trim`."""

    def fixed_batch(self, rows: Tensor, size: int) -> Batch:
        """Of the same shape whatever the rows. Those added to reach `size` have no target, and so no loss."""
        if len(rows) == size:
            return self.batch(rows, trim=False)
        batch = self.batch(functional.pad(rows, (0, size - len(rows))), trim=False)
        batch.target[len(rows) :] = PAD
        return batch


class Examples(Batches):
    """A prompt and its target a row, with the loss on the target."""

    def __init__(
        self, pairs: Sequence[tuple[str, str]], vocabulary: Vocabulary, device: torch.device, with_end: bool = True
    ) -> None:
        self.sources = TokenTable((vocabulary.encode_prompt(prompt) for prompt, _ in pairs), device)
        self.targets = TokenTable((vocabulary.encode(target) + [END] * with_end for _, target in pairs), device)
        super().__init__(self.sources.lengths, device, int((self.sources.lengths + 1 + self.targets.lengths).sum()))

    @classmethod
    def of(cls, problems: Sequence[Problem], form: Format, vocabulary: Vocabulary, device: torch.device) -> Self:
        return cls(list(form.examples(problems)), vocabulary, device, form.marks_end)

    def batch(self, rows: Tensor, trim: bool = True) -> Batch:
        target = self.targets.take(rows, trim)
        prefix = functional.pad(target[:, :-1], (1, 0), value=START)
        return Batch(self.sources.take(rows, trim), prefix.masked_fill_(prefix == END, PAD), target)


def epoch_batches(lengths: Tensor, settings: Training, seed: int, epoch: int) -> list[Tensor]:
    """The rows of each batch: a function of seed and epoch alone, so a resumed run needs no sampler state."""
    per_pass, steps = math.ceil(len(lengths) / settings.batch_size), settings.steps_per_epoch(len(lengths))
    first, done = divmod(epoch * steps, per_pass)
    passes = (_one_pass(lengths, settings, seed, number) for number in count(first))
    return list(islice(chain.from_iterable(passes), done, done + steps))


def _one_pass(lengths: Tensor, settings: Training, seed: int, number: int) -> list[Tensor]:
    stream = torch.Generator().manual_seed(derive_seed(seed, "order", number))
    rows = torch.randperm(len(lengths), generator=stream)
    if settings.batches == "shuffled":
        return list(rows.split(settings.batch_size))
    batches = rows[lengths[rows].argsort(stable=True)].split(settings.batch_size)
    return [batches[index] for index in torch.randperm(len(batches), generator=stream).tolist()]
