"""What a SoRL model's abstraction tokens are, and what editing them does. Each edit is read in one forced pass."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from compgen.data.vocabulary import PAD
from compgen.evaluation.predictor import Predictor, is_right, teacher_forced_batches
from compgen.metrics.diagnostic import Row
from generator.common.seeding import derive_seed
from generator.problem import Problem

from .model import Slotted, SoRLModel


@torch.no_grad()
def add_slot_edits(predictor: Predictor, problems: Sequence[Problem], rows: Sequence[Row], with_swaps: bool) -> None:
    model = predictor.model
    form = predictor.run.recipe.format
    if not isinstance(model, SoRLModel):
        return
    pairs = [(form.prompt(problem), form.target(problem)) for problem in problems]
    for indices, (source, prefix, target) in teacher_forced_batches(predictor, pairs):
        empty = model.slotted(source, prefix)
        filled = model.filled(empty)
        seeds = [derive_seed(predictor.run.seed, "slot edits", pairs[index][0]) for index in indices]
        edited = {"none": filled, **_scrambled(model, filled, seeds), "knockout": empty}
        logits = {name: model.answer_logits(slotted) for name, slotted in edited.items()}
        logits["no slots"] = model.without_slots(source, prefix)
        verdicts = {name: is_right(predictor, each, target).tolist() for name, each in logits.items()}
        tokens = (filled.ids.gather(1, filled.reads) - model.placeholder).masked_fill(~filled.has_slot, 0)
        for place, index in enumerate(indices):
            row = rows[index]
            row["slots"] = [token or None for token in tokens[place, target[place] != PAD].tolist()]
            row["edits"] = {name: right[place] for name, right in verdicts.items()}
            if with_swaps:
                row["swaps"] = _swaps(predictor, model, filled, place, target[place], row)


def _scrambled(model: SoRLModel, filled: Slotted, seeds: list[int]) -> dict[str, Slotted]:
    shuffled = filled.ids.cpu().numpy().copy()
    random = filled.ids.cpu().numpy().copy()
    for row, (seed, is_slot) in enumerate(zip(seeds, filled.is_slot.cpu().numpy(), strict=True)):
        rng = np.random.default_rng(seed)
        shuffled[row, is_slot] = rng.permutation(shuffled[row, is_slot])
        random[row, is_slot] = model.placeholder + 1 + rng.integers(model.abstractions, size=is_slot.sum())
    edits = {"shuffle": shuffled, "random": random}
    return {name: filled._replace(ids=torch.from_numpy(ids).to(filled.ids)) for name, ids in edits.items()}


def _swaps(
    predictor: Predictor, model: SoRLModel, filled: Slotted, place: int, target: Tensor, row: Row
) -> list[list[int]]:
    """For each target token's slot, the other tokens that turn a wrong answer right, or a right one wrong."""
    tokens = range(1, model.abstractions + 1)
    tries = [(step, new) for step, old in enumerate(row["slots"]) if old for new in tokens if new != old]
    found: list[list[int]] = [[] for _ in row["slots"]]
    if tries:
        steps, news = torch.tensor(tries, device=target.device).T
        copies = filled.rows(torch.full_like(steps, place))
        copies.ids[torch.arange(len(tries)), filled.reads[place, steps]] = model.placeholder + news
        verdicts = is_right(predictor, model.answer_logits(copies), target).tolist()
        for (step, new), verdict in zip(tries, verdicts, strict=True):
            if verdict != row["edits"]["none"]:
                found[step].append(new)
    return found
