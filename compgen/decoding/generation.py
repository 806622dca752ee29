"""Batched generation with cached state: the means by which decoders drive a model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from compgen.decoding.output import Output
from compgen.nn.base import SequenceModel
from compgen.nn.batch import PaddedSequences
from compgen.vocabulary import END, PAD, START, Vocabulary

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
            token = top.indices[:, 0]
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
