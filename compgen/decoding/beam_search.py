"""Beam search. It calls only the model's `forward`, so it needs no way to reorder a model's cached state."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from compgen.decoding.generation import TIE_MARGIN, TextGenerator, Written
from compgen.decoding.output import Output
from compgen.nn.batch import PaddedSequences
from compgen.vocabulary import END, START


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
