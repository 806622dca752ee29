"""Teacher-forced cross-entropy, and the sums that a run's history reports."""

import torch
from torch import Tensor
from torch.nn import functional

from compgen.nn.base import SequenceModel
from compgen.nn.batch import Batch
from compgen.vocabulary import PAD


def token_loss(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """logits [..., B, T, V] -> the token-mean loss [...], and the sums [..., 3] of loss, tokens and right rows."""
    is_token = target != PAD
    losses = functional.cross_entropy(logits.flatten(0, -2), target.flatten(), ignore_index=PAD, reduction="none")
    total = losses.view(*target.shape[:-2], -1).sum(-1)
    tokens = is_token.flatten(-2).sum(-1)
    right = (((logits.argmax(dim=-1) == target) | ~is_token).all(dim=-1) & is_token.any(dim=-1)).sum(-1)
    return total / tokens.clamp(min=1), torch.stack([total.detach(), tokens.to(total), right.to(total)], dim=-1)


def batch_loss(model: SequenceModel, batch: Batch) -> tuple[Tensor, Tensor]:
    return token_loss(model(batch.source, batch.prefix), batch.target)


def training_loss(model: SequenceModel, batch: Batch) -> tuple[Tensor, Tensor]:
    if (own := model.own_loss(*batch)) is None:
        return batch_loss(model, batch)
    return own[0], token_loss(own[1], batch.target)[1]
