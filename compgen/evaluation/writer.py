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


@dataclass
class Writer:
    model: SequenceModel
    vocabulary: Vocabulary
    max_tokens: int
    batch_size: int

    @torch.no_grad()
    def write(self, prompts: list[str], rescore: Rescore | None = None) -> list[Output]:
        """Continue each prompt, with the result it would have in a batch of its own."""
        if not prompts:
            return []
        self.model.eval()
        sources = TokenTable(map(self.vocabulary.encode, prompts), next(self.model.parameters()).device)
        outputs: dict[int, Output] = {}
        for rows in sources.lengths.argsort(stable=True).split(self.batch_size):
            written, close_calls = self._generate(sources, rows, rescore)
            for row, ids, close in zip(rows.tolist(), written, close_calls, strict=True):
                if close and len(rows) > 1:
                    ids = self._generate(sources, torch.tensor([row]), rescore)[0][0]
                outputs[row] = self._read(ids)
        return [outputs[row] for row in range(len(prompts))]

    def _generate(
        self, sources: TokenTable, rows: Tensor, rescore: Rescore | None
    ) -> tuple[list[list[int]], list[bool]]:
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
