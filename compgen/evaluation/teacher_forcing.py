"""What teacher forcing adds to a held-out row of predictions.jsonl."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from compgen.evaluation.predictor import Predictor
from compgen.metrics.measures import Row
from compgen.nn.batch import Batch
from compgen.training.datasets import Seq2SeqDataset
from compgen.vocabulary import PAD
from generator.problem import Problem

_DECIMALS = 4
_ATTENTION_CELLS = 1 << 21  # of one head in a batch; long rows go in smaller batches, or they would fill memory


def teacher_forced_batches(predictor: Predictor, pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[list[int], Batch]]:
    """Prompts and targets as the model meets them, with their indices."""
    if not pairs:
        return
    run = predictor.run
    device = next(predictor.model.eval().parameters()).device
    texts = [(run.preamble + prompt, target) for prompt, target in pairs]
    examples = Seq2SeqDataset(texts, run.vocabulary, device, run.recipe.format.uses_eos)
    longest = int((examples.sources.lengths + examples.targets.lengths).max())
    size = min(max(_ATTENTION_CELLS // longest**2, 1), predictor.writer.batch_size)
    for rows in examples.lengths.argsort(stable=True).split(size):
        yield rows.tolist(), examples.batch(rows)


def log_likelihood(logits: Tensor, target: Tensor) -> Tensor:
    """logits [B, T, V], target [B, T] -> [B]."""
    return -torch.nn.functional.cross_entropy(logits.mT, target, ignore_index=PAD, reduction="none").sum(dim=1)


def likeliest(predictor: Predictor, logits: Tensor) -> Tensor:
    """[..., V] -> [...], among the tokens that the run's decoder may write."""
    if predictor.run.recipe.format.uses_eos:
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
    if recipe.format.has_scratchpad or not (
        recipe.decoder.writes_once and (recipe.train.epochs or recipe.train.start_from)
    ):
        return
    read = [(recipe.format.prompt(each), row) for each, row in zip(problems, rows, strict=True)]
    read = [(prompt, row) for prompt, row in read if row["prediction"] is not None]
    for indices, batch in teacher_forced_batches(predictor, [(prompt, row["output"]) for prompt, row in read]):
        chances = log_likelihood(predictor.model(batch.source, batch.prefix), batch.target).exp()
        for index, chance in zip(indices, chances.tolist(), strict=True):
            read[index][1]["confidence"] = round(chance, _DECIMALS)
