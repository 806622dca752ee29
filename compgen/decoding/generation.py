"""Batched generation with cached state, sampling and beam search."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from compgen.data.datasets import PaddedSequences
from compgen.data.vocabulary import END, PAD, START, Vocabulary
from compgen.decoding import Output
from compgen.models.base import SequenceModel
from generator.common.seeding import derive_seed

# Rounding moves a logit by far less than this between batch shapes, but can still flip a closer call.
TIE_MARGIN = 1e-3
_TRAINED_LOGIT = 10.0  # about the size of a trained model's largest logit
_END_CHECK_STEPS = 4  # on a GPU, where each check makes the host wait

# (logits [B, V], the prompts' indices [B], step) -> scores [B, V]; the highest is written.
LogitsProcessor = Callable[[Tensor, Tensor, int], Tensor]
Written = tuple[list[list[int]], list[bool]]  # each row's ids, and whether a near tie leaves them in doubt


@dataclass
class TextGenerator:
    """What a decoder is given to drive the model with. No output is longer than `max_tokens`."""

    model: SequenceModel
    vocabulary: Vocabulary
    max_tokens: int
    batch_size: int
    up_to_end: Callable[[str], str | None] | None = None  # the format's, if the model ends an answer as text does

    def has_ended(self, ids: list[int]) -> bool:
        """Whether these tokens are a whole output without END, as a pretrained model's are after a line break."""
        return self.up_to_end is not None and self.up_to_end(self.vocabulary.decode(ids)) is not None

    def generate(self, prompts: list[str], logits_processor: LogitsProcessor | None = None) -> list[Output]:
        """Continue each prompt, with the result that it would have in a batch of its own.

        Args:
            prompts: the texts to continue.
            logits_processor: takes the logits [B, V], the rows' indices [B] in `prompts` and the step, and
                returns scores [B, V], of which the highest is written. None decodes greedily.
        """
        return self.in_batches(prompts, lambda sources, rows: self._generate(sources, rows, logits_processor))

    @torch.no_grad()
    def in_batches(self, prompts: list[str], generate: Callable[[PaddedSequences, Tensor], Written]) -> list[Output]:
        """Call `generate(ids, rows [B])` on batches of like length, and again alone on each row with a near tie."""
        if not prompts:
            return []
        self.model.eval()
        sources = PaddedSequences(map(self.vocabulary.encode_prompt, prompts), next(self.model.parameters()).device)
        outputs: dict[int, Output] = {}
        for rows in sources.lengths.argsort(stable=True).split(self.batch_size):
            written, close_calls = generate(sources, rows)
            for row, ids, close in zip(rows.tolist(), written, close_calls, strict=True):
                if close and len(rows) > 1:
                    ids = generate(sources, torch.tensor([row]))[0][0]
                outputs[row] = self._read(ids)
        return [outputs[row] for row in range(len(prompts))]

    def _generate(self, sources: PaddedSequences, rows: Tensor, processor: LogitsProcessor | None) -> Written:
        """Decode a batch and settle its near ties, so that no row is left in doubt."""
        tokens, near_ties = zip(*self._steps(sources, rows, processor), strict=True)
        written = torch.stack(tokens, dim=1).tolist()
        if len(rows) > 1:
            for place, is_tie in enumerate(torch.stack(near_ties, dim=1).tolist()):
                if any(is_tie):
                    alone = (token for token, _ in self._steps(sources, rows[place : place + 1], processor))
                    written[place] = _settled(written[place], is_tie, alone)
        return written, [False] * len(rows)

    def _steps(
        self, sources: PaddedSequences, rows: Tensor, processor: LogitsProcessor | None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield each step's tokens [B], and whether each of them was a near tie [B]."""
        source = sources.take(rows)
        state = self.model.encode(source)
        token = torch.full_like(source[:, 0], START)
        writing = torch.ones_like(token, dtype=torch.bool)
        for step in range(self.max_tokens):
            logits, state = self.model.decode(state, token.masked_fill(~writing, PAD)[:, None])
            scores = logits[:, 0] if processor is None else processor(logits[:, 0], rows, step)
            top = scores.topk(2)
            token = scores.argmax(dim=1)  # which takes the first of equal scores, as transformers does
            margin = _greedy_margin(scores) if processor is None else TIE_MARGIN
            yield token, writing & (top.values[:, 0] - top.values[:, 1] < margin)
            writing &= token > END
            if (token.is_cpu or (step + 1) % _END_CHECK_STEPS == 0) and not writing.any():
                break

    def _read(self, ids: list[int]) -> Output:
        length = next((place for place, token in enumerate(ids) if token <= END), len(ids))
        return Output(self.vocabulary.decode(ids[:length]), finished=ids[length : length + 1] == [END])


def _greedy_margin(logits: Tensor) -> Tensor:
    """logits [B, V] -> [B]. Small logits have small rounding errors, and a barely trained model's are all small."""
    return TIE_MARGIN * (logits.abs().amax(dim=1) / _TRAINED_LOGIT).clamp(0.01, 1)


def _settled(batched: list[int], is_tie: list[bool], alone: Iterator[Tensor]) -> list[int]:
    """Return the ids that a row gets when it is decoded alone, taking no more steps alone than are needed.

    If the row alone has written the same ids up to its last near tie, it will go on as it did in the batch,
    since every later choice was too clear for rounding to change.

    Args:
        batched: the ids that the row got in its batch.
        is_tie: whether each of them was a near tie.
        alone: takes a step of the row alone each time that it is asked, and yields the token [1].
    """
    in_doubt = 1 + max(step for step, tied in enumerate(is_tie) if tied)
    start = list(islice(alone, in_doubt))
    if torch.cat(start).tolist() == batched[:in_doubt]:
        return batched
    return torch.cat([*start, *alone]).tolist()


# Scores for the writer to take the highest of, in place of the logits.


def sampler(prompts: list[str], temperature: float, top_k: int | None, seed: int) -> LogitsProcessor:
    """Sampling as a choice of the highest noisy score, so that a row's draw depends on no other row."""
    keys = [derive_seed(seed, "sampling", prompt) for prompt in prompts]

    def rescore(logits: Tensor, rows: Tensor, step: int) -> Tensor:
        size = logits.shape[1]
        noise = [np.random.default_rng([keys[row], step]).gumbel(size=size) for row in rows.tolist()]
        # The noise is scaled, not the logits, whose rounding the writer's close calls allow for.
        scores = logits + temperature * torch.from_numpy(np.stack(noise).astype(np.float32)).to(logits.device)
        if not top_k or top_k >= size:
            return scores
        last_kept, first_dropped = logits.topk(top_k + 1).values[:, -2:].split(1, dim=1)
        scores = scores.masked_fill(logits < last_kept, -math.inf)
        # Rounding can swap two tokens at the cut-off. Such a row keeps its best token, but is made a near tie.
        as_near_tie = (scores - scores.amax(dim=1, keepdim=True)).clamp(min=-TIE_MARGIN / 2)
        return torch.where(last_kept - first_dropped < TIE_MARGIN, as_near_tie, scores)

    return rescore


def only_digits(is_digit: list[bool], lengths: list[int]) -> LogitsProcessor:
    """So many digits for each prompt, and then the end."""
    allowed = torch.tensor(is_digit)
    counts = torch.tensor(lengths)
    ending = torch.where(torch.arange(len(is_digit)) == END, 0.0, -math.inf)

    def rescore(logits: Tensor, rows: Tensor, step: int) -> Tensor:
        digits = logits.masked_fill(~allowed.to(logits.device), -math.inf)
        return torch.where((counts[rows] > step).to(logits.device)[:, None], digits, ending.to(logits))

    return rescore


# Beam search. It calls only the model's `forward`, so it needs no way to reorder a model's cached state.


class Hypothesis(NamedTuple):
    ids: list[int]
    score: float  # the sum of its tokens' log-probabilities


@dataclass
class Beam:
    """The search for one prompt."""

    live: list[Hypothesis] = field(default_factory=lambda: [Hypothesis([], 0.0)])
    finished: list[Hypothesis] = field(default_factory=list)
    broken: list[Hypothesis] = field(default_factory=list)  # those that wrote padding or START
    near_tie: bool = False  # whether rounding could have changed a choice

    @property
    def floor(self) -> float:
        """A score only falls as tokens are added, so a hypothesis below this can no longer win."""
        return max((each.score for each in self.finished), default=-math.inf) - TIE_MARGIN

    def extend(self, log_probs: Tensor, width: int, writer: TextGenerator) -> None:
        """Keep the `width` likeliest continuations. `log_probs` [len(live), V] are of each one's next token."""
        scores = log_probs + torch.tensor([each.score for each in self.live], dtype=torch.float64)[:, None]
        top = scores.flatten().topk(min(width + 1, scores.numel()))
        candidates = []
        for score, index in zip(top.values.tolist(), top.indices.tolist(), strict=True):
            parent, token = divmod(index, scores.shape[1])
            if score > self.floor:
                candidates.append(Hypothesis([*self.live[parent].ids, token], score))
        if len(candidates) > width:
            self.near_tie |= candidates[width - 1].score - candidates[width].score < TIE_MARGIN
        live = []
        for candidate in candidates[:width]:
            if candidate.ids[-1] < END:
                self.broken.append(candidate)
            elif candidate.ids[-1] == END or writer.has_ended(candidate.ids):
                self.finished.append(candidate)
            else:
                live.append(candidate)
        floor = self.floor
        self.live = [each for each in live if each.score > floor]

    def best(self) -> list[int]:
        """Return the likeliest output that ended properly or, if none did, the likeliest of the others."""
        ranked = sorted(self.finished or self.live + self.broken, key=lambda each: -each.score)
        if len(ranked) > 1:
            self.near_tie |= ranked[0].score - ranked[1].score < TIE_MARGIN
        return ranked[0].ids if ranked else []


def beam_search(writer: TextGenerator, prompts: list[str], width: int) -> list[Output]:
    """Return the likeliest output that the search finds for each prompt, as it would in a batch of its own."""

    def search(sources: PaddedSequences, rows: Tensor) -> Written:
        source = sources.take(rows)
        beams = [Beam() for _ in rows]
        for _ in range(writer.max_tokens):
            owners = [place for place, beam in enumerate(beams) for _ in beam.live]
            if not owners:
                break
            prefix = source.new_tensor([[START, *each.ids] for beam in beams for each in beam.live])
            log_probs = writer.model(source[owners], prefix)[:, -1].cpu().double().log_softmax(dim=-1)
            for beam, own in zip(beams, log_probs.split([len(beam.live) for beam in beams]), strict=True):
                if beam.live:
                    beam.extend(own, width, writer)
        written = [beam.best() for beam in beams]
        return written, [beam.near_tie for beam in beams]

    return replace(writer, batch_size=max(writer.batch_size // width, 1)).in_batches(prompts, search)
