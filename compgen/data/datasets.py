"""Token ids in padded tensors that live on the device, and the order in which their rows are trained on."""

import math
from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count, islice
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from compgen.data.vocabulary import END, PAD, START, TrainedOn, Vocabulary
from compgen.train_config import TrainConfig
from generator.common.errors import InputError
from generator.common.seeding import derive_seed
from generator.formats import FORMATS, Format
from generator.problem import Problem, Problems, commonest_answer
from generator.tokens import CHARACTERS


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a CPU tensor to a device without waiting, except on MPS, where that is not known to be safe."""
    return tensor.to(device, non_blocking=device.type != "mps")


class PaddedSequences:
    """Right-padded rows of ids. Lengths stay on the CPU, so trimming a batch never waits for a device."""

    def __init__(self, rows: Iterable[list[int]], device: torch.device) -> None:
        flat = array("i")
        lengths = []
        for row in rows:
            flat.extend(row)
            lengths.append(len(row))
        self.lengths = torch.tensor(lengths)
        is_token = np.arange(max(lengths)) < np.array(lengths)[:, None]
        ids = np.full(is_token.shape, PAD, dtype=np.int32)
        ids[is_token] = flat
        self.ids = torch.from_numpy(ids).to(device)

    def row(self, index: int) -> Tensor:
        """Return one row's ids, without padding."""
        return self.ids[index, : int(self.lengths[index])].long()

    def take(self, rows: Tensor, trim: bool = True) -> Tensor:
        """rows [B] -> ids [B, the longest of them], or the longest of all unless `trim`."""
        ids = self.ids.index_select(0, upload(rows, self.ids.device))
        return (ids[:, : int(self.lengths[rows].max())] if trim else ids).long()


class Batch(NamedTuple):
    source: Tensor  # [B, S]
    prefix: Tensor  # [B, T]: START, then the target's text
    target: Tensor  # [B, T]: the target's text, then END


class BatchWithFacts(Batch):
    """A batch for a loss that reads the rows' facts. It unpacks to the same three tensors as any other."""

    facts: list[dict[str, Any]]


def batch_of(source: Tensor, target: Tensor) -> Batch:
    """Return the batch of padded prompts [B, S] and targets [B, T], with the prefix that predicts the targets."""
    prefix = functional.pad(target[:, :-1], (1, 0), value=START)
    return Batch(source, prefix.masked_fill_(prefix == END, PAD), target)


class ProblemDataset(Dataset[tuple[Tensor, Tensor]]):
    """Problems as a torch `Dataset`. An item is the ids of a prompt [S], and those of its target and END [T].

    Args:
        problems: a split from `make_data`, or any list of `Problem`.
        format: how a problem is written for the model, as in a study file.
        vocabulary: that of the training dataset, if this is another. By default it is made from these rows.

    Attributes:
        vocabulary: the tokens and their ids, for `build_model` and `evaluate`.
    """

    def __init__(
        self,
        problems: Iterable[Problem],
        format: str | Mapping[str, Any] | None = None,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        self.problems = Problems.of(problems)
        trained_on = vocabulary.trained_on if vocabulary else None
        self.format = FORMATS.parse(format or "plain", ("format",))
        if trained_on and format and self.format != trained_on.format:
            raise InputError(f"the vocabulary is of another format, {trained_on.format.resolved()}; give no format")
        if trained_on:
            self.format = trained_on.format
        self.vocabulary = vocabulary or self._own_vocabulary()
        self._examples = Seq2SeqDataset.of(self.problems, self.format, self.vocabulary, torch.device("cpu"))

    def __len__(self) -> int:
        return len(self._examples)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        return self._examples.sources.row(index), self._examples.targets.row(index)

    @staticmethod
    def collate(items: Sequence[tuple[Tensor, Tensor]]) -> Batch:
        """Pad items into `source` [B, S], `prefix` [B, T] and `target` [B, T]. It is a DataLoader's `collate_fn`."""
        sources = pad_sequence([source for source, _ in items], batch_first=True, padding_value=PAD)
        targets = pad_sequence([target for _, target in items], batch_first=True, padding_value=PAD)
        return batch_of(sources, targets)

    def _own_vocabulary(self) -> Vocabulary:
        form = self.format
        splitter = Vocabulary(form.tokens or self.problems.unit, ())
        tokens: set[str] = set()
        longest_target = 0
        for problem in self.problems:
            target = splitter.split(form.target(problem))
            tokens.update(splitter.split_prompt(form.prompt(problem)), target)
            longest_target = max(longest_target, len(target) + 1)
        if splitter.unit == CHARACTERS:
            tokens.update(form.extra_characters, self.problems.characters)
        else:
            tokens.update(self.problems.words)
            for problem in self.problems.held_out:
                tokens.update(splitter.split_prompt(form.prompt(problem)), splitter.split(form.target(problem)))
        trained_on = TrainedOn(form, longest_target, commonest_answer(self.problems))
        return replace(Vocabulary.covering(tokens, splitter.unit), trained_on=trained_on)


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
        return batch_of(self.sources.take(rows, trim), self.targets.take(rows, trim))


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
