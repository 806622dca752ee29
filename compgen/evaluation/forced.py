"""What teacher forcing adds to a held-out row of predictions.jsonl."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from compgen.evaluation.predictor import Predictor
from compgen.models.attention import attention_weights
from compgen.models.base import SequenceModel
from compgen.models.gpt import GPTModel
from compgen.models.recording import CROSS, DECODER, Site, has_heads, on_attention
from compgen.study.run import Row
from compgen.training.batches import Batch, Examples
from compgen.vocabulary import PAD
from generator.digits.subtasks import as_columnar
from generator.formats.base import DigitOrder
from generator.problem import Problem

_HUNDREDS = 2
_DECIMALS = 4
_ATTENTION_CELLS = 1 << 21  # of one head in a batch; long rows go in smaller batches, or they would fill memory


def forced_batches(predictor: Predictor, pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[list[int], Batch]]:
    """Prompts and targets as the model meets them, with their indices."""
    if not pairs:
        return
    run, device = predictor.run, next(predictor.model.eval().parameters()).device
    texts = [(run.preamble + prompt, target) for prompt, target in pairs]
    examples = Examples(texts, run.vocabulary, device, run.recipe.format.marks_end)
    longest = int((examples.sources.lengths + examples.targets.lengths).max())
    size = min(max(_ATTENTION_CELLS // longest**2, 1), predictor.writer.batch_size)
    for rows in examples.lengths.argsort(stable=True).split(size):
        yield rows.tolist(), examples.batch(rows)


def log_likelihood(logits: Tensor, target: Tensor) -> Tensor:
    """logits [B, T, V], target [B, T] -> [B]."""
    return -torch.nn.functional.cross_entropy(logits.mT, target, ignore_index=PAD, reduction="none").sum(dim=1)


def likeliest(predictor: Predictor, logits: Tensor) -> Tensor:
    """[..., V] -> [...], among the tokens that the run's decoder may write."""
    if predictor.run.recipe.format.marks_end:
        return logits.argmax(dim=-1)
    is_digit = torch.tensor(predictor.run.vocabulary.is_digit, device=logits.device)
    return logits.masked_fill(~is_digit, -math.inf).argmax(dim=-1)


def is_right(predictor: Predictor, logits: Tensor, target: Tensor) -> Tensor:
    """logits [B, T, V], target [B, T] -> [B]."""
    return ((likeliest(predictor, logits) == target) | (target == PAD)).all(dim=1)


@torch.no_grad()
def add_confidence(predictor: Predictor, problems: Sequence[Problem], rows: Sequence[Row]) -> None:
    """The chance that the model gives to the whole of its own output, where an answer could be read from it."""
    recipe = predictor.run.recipe
    # The chance of one way of working is not that of its answer.
    if recipe.format.shows_working or not (
        recipe.decoder.writes_once and (recipe.train.epochs or recipe.train.start_from)
    ):
        return
    read = [(recipe.format.prompt(each), row) for each, row in zip(problems, rows, strict=True)]
    read = [(prompt, row) for prompt, row in read if row["prediction"] is not None]
    for indices, batch in forced_batches(predictor, [(prompt, row["output"]) for prompt, row in read]):
        chances = log_likelihood(predictor.model(batch.source, batch.prefix), batch.target).exp()
        for index, chance in zip(indices, chances.tolist(), strict=True):
            read[index][1]["confidence"] = round(chance, _DECIMALS)


@torch.no_grad()
def add_forced_digits(predictor: Predictor, problems: Sequence[Problem], rows: Sequence[Row]) -> None:
    """For sums and differences: each digit given the true ones before it, and what happens at the hundreds."""
    run, model = predictor.run, predictor.model
    form, order = run.recipe.format, run.recipe.format.digit_order
    if order is None or run.vocabulary.unit != "characters":
        return
    asked = [
        (as_columnar(problem.input, problem.answer), problem, row) for problem, row in zip(problems, rows, strict=True)
    ]
    known = [(question, problem, row) for question, problem, row in asked if question]
    pairs = [(form.prompt(problem), form.target(problem)) for _, problem, _ in known]
    digits = {number: token for number, token in enumerate(run.vocabulary.by_id) if token.isdecimal()}
    ids = {token: number for number, token in digits.items()}
    for indices, batch in forced_batches(predictor, pairs):
        logits, looks = _with_looks(model, batch)
        written, scores = likeliest(predictor, logits).tolist(), logits.cpu().numpy()
        for place, index in enumerate(indices):
            (question, _, row), (prompt, target) = known[index], pairs[index]
            steps = _from_the_units(target, order.answer_reversed)
            row["forced"] = "".join(digits.get(written[place][step], "?") for step in reversed(steps))
            if min(len(steps) - 1, len(question.left)) < _HUNDREDS:
                continue
            step, flag = steps[_HUNDREDS], str(question.carries_in()[_HUNDREDS])
            if flag != target[step] and flag in ids:
                margin = float(scores[place, step, ids[target[step]]] - scores[place, step, ids[flag]])
                row |= {"flag_margin": round(margin, _DECIMALS)} if math.isfinite(margin) else {}
            if looks:
                groups = [[len(run.preamble) + key for key in keys] for keys in _operand_digits(prompt, order)]
                shares = [[layer[place, step, keys].sum() for keys in groups] for layer in looks]
                row["attention"] = [[round(float(share), _DECIMALS) for share in layer] for layer in shares]


def _with_looks(model: SequenceModel, batch: Batch) -> tuple[Tensor, list[NDArray[Any]]]:
    """The logits and, by layer, where the target's steps look [B, T, keys], as a mean over heads."""
    looks, reading = [], DECODER if isinstance(model, GPTModel) else CROSS

    def keep(site: Site, inputs: tuple[Tensor, ...], _: Tensor) -> None:
        if site.kind == reading:
            (queries, keys, _, mask), steps = inputs, slice(-batch.prefix.shape[1], None)
            looks.append(attention_weights(queries[:, :, steps], keys, mask[..., steps, :]).mean(dim=1).cpu().numpy())

    with on_attention(model, keep) if has_heads(model) else nullcontext():
        return model(batch.source, batch.prefix), looks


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
