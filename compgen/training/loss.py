"""Teacher-forced cross-entropy, and the sums that a run's history reports."""

import inspect
from collections.abc import Mapping
from numbers import Real
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from compgen.nn.base import SequenceModel
from compgen.nn.batch import Batch, BatchWithFacts
from compgen.vocabulary import PAD
from generator.common.errors import InputError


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


def loss_reads_facts(model: SequenceModel) -> bool:
    """Whether the model's `compute_loss` has an argument named `facts`."""
    return "facts" in inspect.signature(model.compute_loss).parameters


def training_loss(model: SequenceModel, batch: Batch) -> tuple[Tensor, Tensor, Mapping[str, Tensor | float]]:
    """Return the loss to train on, the sums [3] of `token_loss`, and any named terms of the model's own loss."""
    own = _own_loss(model, batch)
    if own is None:
        return *batch_loss(model, batch), {}
    loss, logits, terms = _checked(own, batch.target)
    return loss, token_loss(logits, batch.target)[1], terms


def describe_value(value: Any) -> str:
    """Return a tensor's shape, or else the value's type, for a message."""
    return str(list(value.shape)) if isinstance(value, Tensor) else f"a {type(value).__name__}"


def _own_loss(model: Any, batch: Batch) -> Any:
    if isinstance(batch, BatchWithFacts):
        return model.compute_loss(*batch, facts=batch.facts)
    return model.compute_loss(*batch)


def _checked(own: Any, target: Tensor) -> tuple[Tensor, Tensor, Mapping[str, Tensor | float]]:
    if not isinstance(own, tuple | list) or len(own) < 2:
        raise InputError("compute_loss must return (loss, logits) or (loss, logits, terms), not the loss alone")
    loss, logits = own[:2]
    terms = own[2] if len(own) > 2 and isinstance(own[2], Mapping) else {}
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        raise InputError(f"compute_loss returned {describe_value(loss)} as its loss; expected a tensor of one number")
    if not isinstance(logits, Tensor) or logits.shape[:-1].numel() != target.numel():
        expected = f"[{', '.join(map(str, target.shape))}, vocabulary size]"
        raise InputError(f"compute_loss returned {describe_value(logits)} as its logits; expected {expected}")
    for name, term in terms.items():
        if not (term.numel() == 1 if isinstance(term, Tensor) else isinstance(term, Real)):
            raise InputError(f"compute_loss returned {describe_value(term)} as its term {name!r}; expected one number")
    return loss, logits, terms
