"""Batched generation with cached state: the means by which decoders drive a model."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from compgen.evaluation.decoders import Output
from compgen.models.base import SequenceModel
from compgen.training.batches import TokenTable
from compgen.vocabulary import END, PAD, START, Vocabulary

# Rounding moves a logit by far less than this between batch shapes, but can still flip a closer call.
CLOSE_CALL = 1e-3

# (logits [B, V], the prompts' indices [B], step) -> scores [B, V]; the highest is written.
Rescore = Callable[[Tensor, Tensor, int], Tensor]
_Written = tuple[list[list[int]], list[bool]]  # each row's ids, and whether any was a close call


@dataclass
class Writer:
    model: SequenceModel
    vocabulary: Vocabulary
    max_tokens: int
    batch_size: int

    @torch.no_grad()
    def write(self, prompts: list[str], rescore: Rescore | None = None) -> list[Output]:
        """Continue each prompt, with the result it would have in a batch of its own."""
        return self._in_batches(prompts, lambda sources, rows: self._generate(sources, rows, rescore))

    @torch.no_grad()
    def tag(self, prompts: list[str]) -> list[Output]:
        """As `write` but in one pass, for a model that does not read what it writes. No output outgrows its prompt."""
        return self._in_batches(prompts, self._tag)

    def _in_batches(self, prompts: list[str], generate: Callable[[TokenTable, Tensor], _Written]) -> list[Output]:
        if not prompts:
            return []
        self.model.eval()
        sources = TokenTable(map(self.vocabulary.encode_prompt, prompts), next(self.model.parameters()).device)
        outputs: dict[int, Output] = {}
        for rows in sources.lengths.argsort(stable=True).split(self.batch_size):
            written, close_calls = generate(sources, rows)
            for row, ids, close in zip(rows.tolist(), written, close_calls, strict=True):
                if close and len(rows) > 1:
                    ids = generate(sources, torch.tensor([row]))[0][0]
                outputs[row] = self._read(ids)
        return [outputs[row] for row in range(len(prompts))]

    def _tag(self, sources: TokenTable, rows: Tensor) -> _Written:
        source = sources.take(rows)
        top = self.model(source, torch.full_like(source, START)).topk(2)
        close = (top.values[..., 0] - top.values[..., 1] < CLOSE_CALL) & (source != PAD)
        return top.indices[..., 0].masked_fill(source == PAD, PAD).tolist(), close.any(dim=1).tolist()

    def _generate(self, sources: TokenTable, rows: Tensor, rescore: Rescore | None) -> _Written:
        source = sources.take(rows)
        state = self.model.encode(source)
        token = torch.full_like(source[:, 0], START)
        writing = torch.ones_like(token, dtype=torch.bool)
        close = ~writing
        written = []
        for step in range(self.max_tokens):
            logits, state = self.model.decode(state, token.masked_fill(~writing, PAD)[:, None])
            scores = logits[:, 0] if rescore is None else rescore(logits[:, 0], rows, step)
            top = scores.topk(2)
            token = top.indices[:, 0]
            written.append(token)
            close |= writing & (top.values[:, 0] - top.values[:, 1] < CLOSE_CALL)
            writing &= token > END
            if not writing.any():
                break
        return torch.stack(written, dim=1).tolist(), close.tolist()

    def _read(self, ids: list[int]) -> Output:
        length = next((place for place, token in enumerate(ids) if token <= END), len(ids))
        return Output(self.vocabulary.decode(ids[:length]), finished=ids[length : length + 1] == [END])
