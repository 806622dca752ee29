"""Activation patching between two problems that differ in one operand.

The model reads the altered problem with some of the original's activations, and is scored on the original's target.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from random import Random

import pandas as pd
import torch
from torch import Tensor

from compgen.analysis.context import AnalysisContext, NotApplicable
from compgen.evaluation.hooks import on_stream
from compgen.evaluation.teacher_forcing import log_likelihood, teacher_forced_batches
from compgen.metrics.intervals import ratio_interval
from compgen.models.gpt.model import GPTModel
from compgen.models.lstm.model import LSTMModel
from compgen.nn.base import SequenceModel
from compgen.nn.batch import Batch
from compgen.vocabulary import PAD
from generator.arithmetic import modulus_of, try_parse
from generator.common.errors import InputError
from generator.problem import Problem

_OPERAND = re.compile(r"(?<![0-9.])[0-9]+(?![0-9.])")
_TRIES = 20
Patched = Iterator[tuple[str, str, Tensor]]  # a layer, the part of it that was patched, and the logits


def altered_pairs(context: AnalysisContext) -> list[tuple[Problem, Problem]]:
    """The new operand is one that these rows use, and as long as the old, so that tokens line up."""
    stream = Random(0)
    by_length = defaultdict(list)
    pairs = []
    for operand in (found for problem in context.problems for found in _OPERAND.findall(problem.input)):
        by_length[len(operand)].append(operand)
    for problem in context.problems:
        spans = list(_OPERAND.finditer(problem.input))
        modulus = modulus_of(problem.facts)
        original = try_parse(problem.input, modulus)
        for _ in range(_TRIES if spans and original else 0):
            span = stream.choice(spans)
            text = problem.input[: span.start()] + stream.choice(by_length[len(span[0])]) + problem.input[span.end() :]
            new = try_parse(text, modulus)
            if not (original and new and new.value != original.value and type(new.value) is type(original.value)):
                continue
            with suppress(InputError):  # the format cannot write it
                other = replace(problem, input=text, answer=str(new.value))
                first, second = (context.vocabulary.encode_prompt(context.pair(each)[0]) for each in (problem, other))
                if len(first) == len(second) and first != second:
                    pairs.append((problem, other))
                    break
    return pairs


@torch.no_grad()
def patch_activations(context: AnalysisContext) -> pd.DataFrame:
    """`restored` is the share that a patch brings back of the log-likelihood that the alteration cost."""
    if not (pairs := altered_pairs(context)):
        raise NotApplicable("no row is arithmetic with an operand to alter")
    model = context.model
    originals = [context.pair(problem) for problem, _ in pairs]
    altered = [(context.pair(other)[0], target) for (_, other), (_, target) in zip(pairs, originals, strict=True)]
    gaps = []
    gains = defaultdict(list)
    # Both have the same lengths, and so the same batches.
    for (_, batch), (_, other) in zip(
        *(teacher_forced_batches(context.predictor, each) for each in (originals, altered)), strict=True
    ):
        floor = log_likelihood(model(other.source, batch.prefix), batch.target)
        gaps.append(log_likelihood(model(batch.source, batch.prefix), batch.target) - floor)
        patched = (
            _patch_lstm(model, batch, other.source)
            if isinstance(model, LSTMModel)
            else _patch_stream(model, batch, other.source)
        )
        for layer, part, logits in patched:
            gains[layer, part].append(log_likelihood(logits, batch.target) - floor)
    gap = torch.cat(gaps).cpu().double().numpy()
    rows = []
    if ratio_interval(gap, gap)[0] is None:
        raise NotApplicable("altering an operand does not reliably change this model's likelihoods")
    for key, parts in gains.items():
        gain = torch.cat(parts).cpu().double().numpy()
        rows.append([*key, gain.sum() / gap.sum(), *ratio_interval(gain, gap), gain.mean(), gap.mean(), len(gap)])
    return pd.DataFrame(rows, columns=["layer", "part", "restored", "low", "high", "gain", "gap", "n"])


def _patch_stream(model: SequenceModel, batch: Batch, altered: Tensor) -> Patched:
    streams: dict[str, Tensor] = {}
    with on_stream(model, streams.__setitem__):
        model(batch.source, batch.prefix)
    differs = batch.source != altered
    begun = differs.cumsum(dim=1) > 0
    unended = differs.flip(1).cumsum(dim=1).flip(1) > 0
    parts = {
        "before the change": ~begun,
        "the changed digits": begun & unended,
        "after them": ~unended & (altered != PAD),
    }
    if isinstance(model, GPTModel):
        parts = {
            name: torch.cat([where, torch.zeros_like(batch.prefix).bool()], dim=1) for name, where in parts.items()
        }
        parts["the answer"] = torch.cat([torch.zeros_like(differs), batch.prefix != PAD], dim=1)
    for layer, stream in streams.items():
        for part, where in parts.items():
            yield layer, part, _patched(model, altered, batch.prefix, layer, where, stream)


def _patched(model: SequenceModel, source: Tensor, prefix: Tensor, layer: str, where: Tensor, donor: Tensor) -> Tensor:
    """where [B, S] chooses the tokens that take `donor` [B, S, D]."""
    with on_stream(model, lambda met, stream: torch.where(where[..., None], donor, stream) if met == layer else None):
        return model(source, prefix)


def _patch_lstm(model: LSTMModel, batch: Batch, altered: Tensor) -> Patched:
    """What the encoder hands to the decoder."""
    donor = model.encode(batch.source)
    own = model.encode(altered)
    is_forward = torch.arange(size := own.memory.shape[-1], device=altered.device) < size // 2
    # Thinking steps have mixed the two directions by now.
    parts = {"both directions": torch.ones_like(is_forward)}
    parts |= {} if model.thinking_steps else {"forward": is_forward, "backward": ~is_forward}
    for layer, (with_hidden, with_cell) in {"final h": (1, 0), "final c": (0, 1), "final h and c": (1, 1)}.items():
        for part, where in parts.items():
            hidden, cell = (
                torch.where(where, donor.recurrent[index], own.recurrent[index]) if wanted else own.recurrent[index]
                for index, wanted in enumerate((with_hidden, with_cell))
            )
            yield layer, part, model.decode(own._replace(recurrent=(hidden, cell)), batch.prefix)[0]
    if model.attention is not None:
        yield "memory", "both directions", model.decode(own._replace(memory=donor.memory), batch.prefix)[0]
