"""The progressive loss of Bansal et al. (2022), which teaches a looped model not to count its loops."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn import functional

from compgen.nn.base import CachingModel, OwnLoss
from compgen.nn.transformer import TransformerOptions, TransformerStack
from compgen.vocabulary import PAD


class LoopedModel(CachingModel):
    """A model made of Transformer stacks, each of which may be applied several times."""

    def __init__(self, options: TransformerOptions) -> None:
        super().__init__()
        self.loops = options.loops
        self.progressive_loss = options.progressive_loss

    def compute_loss(self, source: Tensor, prefix: Tensor, target: Tensor) -> OwnLoss | None:
        """Mix the usual loss with one after n loops that pass no gradient and k more, for random n + k <= loops."""
        if not self.progressive_loss:
            return None
        detached = int(torch.randint(self.loops, (), device="cpu"))
        total = int(torch.randint(detached, self.loops, (), device="cpu")) + 1
        with self._looping(total, detached):
            logits = self(source, prefix)
        loss = progressive = _cross_entropy(logits, target)
        if self.progressive_loss < 1:
            logits = self(source, prefix)
            loss = torch.lerp(_cross_entropy(logits, target), progressive, self.progressive_loss)
        return loss, logits, {"progressive": progressive}

    @contextmanager
    def _looping(self, total: int, detached: int) -> Iterator[None]:
        stacks = [module for module in self.children() if isinstance(module, TransformerStack)]
        try:
            for stack in stacks:
                stack.loops = total
                stack.detached_loops = detached
            yield
        finally:
            for stack in stacks:
                stack.loops = self.loops
                stack.detached_loops = 0


def _cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    return functional.cross_entropy(logits.flatten(0, 1), target.flatten(), ignore_index=PAD)
