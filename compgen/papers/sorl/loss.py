"""SoRL's objective, version 1: search for good abstraction tokens, then train on the best that were found."""

import torch
from torch import Tensor
from torch.nn import functional

from compgen.vocabulary import PAD

from .model import Slotted, SoRLModel, at

_WEIGHTS = {"traj": 10.0, "abs": 0.1, "zipf": 1.0}
_MEMORY = 0.8  # of the running mean of bigrams
_PRIOR_SHARE = 0.8
_REPEAT_WEIGHT = 1e-5
_SCALINGS = 3
_TINY = 1e-10


class TrainableSoRL(SoRLModel):
    def compute_loss(self, source: Tensor, prefix: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        return sorl_loss(self, source, prefix, target)


def sorl_loss(model: SoRLModel, source: Tensor, prefix: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and the logits [B, T, V] of the target with the winning slots."""
    base = _mean_loss(model.without_slots(source, prefix), target)
    terms, logits = slot_terms(model, search(model, model.slotted(source, prefix), target), target)
    terms["traj"] = terms["traj"] - base.detach()
    return base + sum(weight * terms[name] for name, weight in _WEIGHTS.items()), logits


@torch.no_grad()
def search(model: SoRLModel, slotted: Slotted, target: Tensor) -> Slotted:
    """For each row, the drawn filling whose response, digits and slots alike, is likeliest."""
    if model.abstractions == 1:
        return model.filled(slotted)
    drawn = model.filled(slotted, model.candidates)
    target = target.repeat_interleave(model.candidates, dim=0)
    logits = model.logits(drawn.ids)
    slots = drawn.ids.gather(1, drawn.reads).masked_fill(~drawn.has_slot | (target == PAD), PAD)
    losses = [
        functional.cross_entropy(at(logits, places).mT, wanted, ignore_index=PAD, reduction="none")
        for places, wanted in ((drawn.reads, target), (drawn.reads - 1, slots))
    ]
    best = (losses[0] + losses[1]).sum(dim=1).view(-1, model.candidates).argmin(dim=1)
    return drawn.rows(best + model.candidates * torch.arange(len(best), device=best.device))


def slot_terms(model: SoRLModel, winners: Slotted, target: Tensor) -> tuple[dict[str, Tensor], Tensor]:
    """`traj`, `abs` and `zipf`, and the target's logits [B, T, V]."""
    logits = model.logits(winners.ids)
    counted = winners.has_slot & (target != PAD)
    answer = at(logits, winners.reads)[..., : model.placeholder]
    choosing = at(logits, winners.reads - 1)[counted][:, model.placeholder :]
    chosen = winners.ids.gather(1, winners.reads)[counted] - model.placeholder - 1
    terms = {"traj": _mean_loss(answer, target), "abs": logits.new_zeros(()), "zipf": logits.new_zeros(())}
    if len(chosen):
        terms["abs"] = functional.cross_entropy(choosing[:, 1:], chosen)
    if len(chosen) > 1:
        terms["zipf"] = zipf_loss(choosing.softmax(dim=-1), model.bigrams)
    return terms, answer


def zipf_loss(chances: Tensor, running: Tensor) -> Tensor:
    """chances [N, A + 1] of consecutive slots. Pulls their bigrams towards Zipf's law, and updates `running`."""
    bigrams = chances[:-1].T @ chances[1:] / (len(chances) - 1)
    running.lerp_(bigrams.detach().to(running), 1 - _MEMORY)
    mixed = _MEMORY * running + (1 - _MEMORY) * bigrams
    ranks = torch.arange(1, len(running) + 1, device=running.device)
    prior = (ranks <= int(_PRIOR_SHARE * len(running))) / ranks
    prior /= prior.sum()
    wanted = mixed.detach().clone()
    wanted.diagonal().mul_(_REPEAT_WEIGHT)
    for _ in range(_SCALINGS):
        wanted *= prior[:, None] / (wanted.sum(dim=1, keepdim=True) + _TINY)
        wanted *= prior / (wanted.sum(dim=0) + _TINY)
    mixed = mixed.clamp(min=_TINY)
    return (mixed * (mixed.log() - (wanted + _TINY).log())).sum()


def _mean_loss(logits: Tensor, target: Tensor) -> Tensor:
    return functional.cross_entropy(logits.mT, target, ignore_index=PAD)
