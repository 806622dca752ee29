"""Teacher-forced digits, and what the model does at the hundreds, for each held-out sum."""

import math
import re
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from compgen.analysis.hooks import CROSS, DECODER, Site, has_heads, on_attention
from compgen.data.datasets import Batch
from compgen.evaluation.predictor import Predictor, likeliest, teacher_forced_batches
from compgen.metrics.diagnostic import Row
from compgen.models.base import SequenceModel
from compgen.models.layers import attention_weights
from compgen.models.transformer import GPTModel
from generator.digits.columns import as_column_problem
from generator.formats.base import DigitOrder
from generator.problem import Problem

_DECIMALS = 4
_HUNDREDS = 2


@torch.no_grad()
def add_forced_digits(predictor: Predictor, problems: Sequence[Problem], rows: Sequence[Row]) -> None:
    """For sums and differences: each digit given the true ones before it, and what happens at the hundreds."""
    run = predictor.run
    model = predictor.model
    form = run.recipe.format
    order = run.recipe.format.digit_order
    if order is None or run.vocabulary.unit != "characters":
        return
    asked = [
        (as_column_problem(problem.input, problem.answer), problem, row)
        for problem, row in zip(problems, rows, strict=True)
    ]
    known = [(question, problem, row) for question, problem, row in asked if question]
    pairs = [(form.prompt(problem), form.target(problem)) for _, problem, _ in known]
    digits = {number: token for number, token in enumerate(run.vocabulary.by_id) if token.isdecimal()}
    ids = {token: number for number, token in digits.items()}
    for indices, batch in teacher_forced_batches(predictor, pairs):
        logits, attention = _with_attention(model, batch)
        written = likeliest(predictor, logits).tolist()
        scores = logits.cpu().numpy()
        for place, index in enumerate(indices):
            (question, _, row) = known[index]
            (prompt, target) = pairs[index]
            steps = _from_the_units(target, order.answer_reversed)
            row["forced"] = "".join(digits.get(written[place][step], "?") for step in reversed(steps))
            if min(len(steps) - 1, len(question.left)) < _HUNDREDS:
                continue
            step = steps[_HUNDREDS]
            flag = str(question.carries_in()[_HUNDREDS])
            if flag != target[step] and flag in ids:
                margin = float(scores[place, step, ids[target[step]]] - scores[place, step, ids[flag]])
                row |= {"flag_margin": round(margin, _DECIMALS)} if math.isfinite(margin) else {}
            if attention:
                groups = [[len(run.preamble) + key for key in keys] for keys in _operand_digits(prompt, order)]
                shares = [[layer[place, step, keys].sum() for keys in groups] for layer in attention]
                row["attention"] = [[round(float(share), _DECIMALS) for share in layer] for layer in shares]


def _with_attention(model: SequenceModel, batch: Batch) -> tuple[Tensor, list[NDArray[Any]]]:
    """The logits and, by layer, where the target's steps look [B, T, keys], as a mean over heads."""
    attention = []
    reading = DECODER if isinstance(model, GPTModel) else CROSS

    def keep(site: Site, inputs: tuple[Tensor, ...], _: Tensor) -> None:
        if site.kind == reading:
            (queries, keys, _, mask) = inputs
            steps = slice(-batch.prefix.shape[1], None)
            attention.append(
                attention_weights(queries[:, :, steps], keys, mask[..., steps, :]).mean(dim=1).cpu().numpy()
            )

    with on_attention(model, keep) if has_heads(model) else nullcontext():
        return model(batch.source, batch.prefix), attention


def _from_the_units(text: str, is_reversed: bool, start: int = 0) -> list[int]:
    places = [place for place, character in enumerate(text, start) if character.isdecimal()]
    return places if is_reversed else places[::-1]


def _operand_digits(prompt: str, order: DigitOrder) -> tuple[list[int], list[int]]:
    """Where the operands' hundreds stand, and where their tens and units do."""
    left, right = re.split("[-+]", prompt, maxsplit=1)
    sides = (
        _from_the_units(left, order.operands_reversed),
        _from_the_units(right, order.operands_reversed, len(left) + 1),
    )
    hundreds = [place for side in sides for place in side[_HUNDREDS : _HUNDREDS + 1]]
    return hundreds, [place for side in sides for place in side[:_HUNDREDS]]
