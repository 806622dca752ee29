"""SoRL's model, a GPT that chooses abstraction tokens for slots in its answer, and its objective."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.data.vocabulary import PAD
from compgen.models.base import SequenceModel
from compgen.models.transformer import GPTModel

# SoRL's model: a GPT that chooses abstraction tokens for slots between the tokens of its text.
#
# Ids are the V of the vocabulary, then a placeholder, then the A abstraction tokens.


_FILL_PASSES = 2
_TIE_MARGIN = 1e-4  # far above what rounding moves a logit by between batch shapes


class Slotted(NamedTuple):
    ids: Tensor  # [B, W]
    is_slot: Tensor  # [B, W]
    reads: Tensor  # [B, T]: where each target token is predicted
    has_slot: Tensor  # [B, T]: whether a slot stands there

    def rows(self, index: Tensor) -> "Slotted":
        return Slotted(*(part[index] for part in self))


def at(values: Tensor, places: Tensor) -> Tensor:
    """values [B, W, C], places [B, T] -> [B, T, C]."""
    return values.gather(1, places[..., None].expand(-1, -1, values.shape[-1]))


class SoRLModel(SequenceModel):
    bigrams: Tensor  # [A + 1, A + 1]: a running mean of which token follows which

    def __init__(self, gpt: GPTModel, abstractions: int, every: int, candidates: int) -> None:
        """Extend the GPT's embeddings and output layer by the placeholder and the abstraction tokens."""
        super().__init__()
        self.placeholder, width = gpt.stack.embedding.weight.shape
        self.abstractions = abstractions
        self.every = every
        self.candidates = candidates
        self.gpt = gpt
        size = abstractions + 1
        scale = gpt.stack.embedding.weight.detach().norm(dim=1).mean()
        further = scale * nn.init.orthogonal_(torch.empty(size, width))
        for table in (gpt.stack.embedding, gpt.output):
            table.weight = nn.Parameter(torch.cat([table.weight.detach(), further]))
        if gpt.output.bias is not None:
            gpt.output.bias = nn.Parameter(functional.pad(gpt.output.bias.detach(), (0, size)))
        self.register_buffer("bigrams", torch.full((size, size), size**-2.0))

    def forward(self, source: Tensor, prefix: Tensor) -> Tensor:
        """Attention is causal, so filling the slots of a prefix is the same as filling them before dummy digits."""
        return self.answer_logits(self.filled(self.slotted(source, prefix)))

    def without_slots(self, source: Tensor, prefix: Tensor) -> Tensor:
        return self.gpt(source, prefix)[..., : self.placeholder]

    def answer_logits(self, slotted: Slotted) -> Tensor:
        """-> [B, T, V]."""
        return at(self.logits(slotted.ids), slotted.reads)[..., : self.placeholder]

    def logits(self, ids: Tensor) -> Tensor:
        """[B, W] -> [B, W, V + 1 + A]."""
        return self.gpt(ids[:, :0], ids)

    def slotted(self, source: Tensor, prefix: Tensor) -> Slotted:
        """With a placeholder before every token whose index is a multiple of `every`, the next to be written too."""
        tokens = torch.cat([source, prefix], dim=1)
        tokens = tokens.gather(1, (tokens == PAD).to(torch.uint8).argsort(dim=1, stable=True))
        index = torch.arange(tokens.shape[1] + 1, device=tokens.device)
        moved = index + index // self.every
        before = index[self.every :: self.every]
        ids = tokens.new_full((len(tokens), int(moved[-1])), PAD)
        ids[:, moved[:-1]] = tokens
        ids[:, moved[before] - 1] = torch.where(tokens[:, before - 1] != PAD, self.placeholder, PAD)
        written = (source != PAD).sum(dim=1, keepdim=True) + index[1 : prefix.shape[1] + 1]
        return Slotted(ids, ids == self.placeholder, moved[written] - 1, (written % self.every == 0) & (prefix != PAD))

    @torch.no_grad()
    def filled(self, slotted: Slotted, draws: int = 0) -> Slotted:
        """With the likeliest tokens in the slots; or each row `draws` times over, with tokens drawn by chance."""
        copies = slotted.rows(torch.arange(len(slotted.ids), device=slotted.ids.device).repeat_interleave(draws or 1))
        ids = copies.ids
        is_slot = copies.is_slot
        first = self.placeholder + 1
        if self.abstractions == 1:
            return copies._replace(ids=ids.masked_fill(is_slot, first))
        close = torch.zeros_like(is_slot[:, 0])
        for done in range(_FILL_PASSES):
            logits = self.logits(ids) if done else self.logits(slotted.ids).repeat_interleave(draws or 1, dim=0)
            scores = functional.pad(logits[:, :-1, first:], (0, 0, 1, 0))  # a slot is chosen one place earlier
            if draws:
                chosen = (scores - torch.empty_like(scores).exponential_().log()).argmax(dim=-1)
            else:
                top = scores.topk(2)
                chosen = top.indices[..., 0]
                close |= (is_slot & (top.values[..., 0] - top.values[..., 1] < _TIE_MARGIN)).any(dim=1)
            ids = torch.where(is_slot, first + chosen, ids)
        if len(ids) > 1:  # so that rounding cannot tie an answer to its batch
            for row in close.nonzero():
                ids[row] = self.filled(slotted.rows(row)).ids
        return copies._replace(ids=ids)


# SoRL's objective, version 1: search for good abstraction tokens, then train on the best that were found.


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
