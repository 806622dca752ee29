"""Attention maps, head ablation and activation patching."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from random import Random

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from compgen.analysis.context import AnalysisContext, NotApplicable
from compgen.analysis.hooks import CROSS, DECODER, ENCODER, Site, has_heads, on_attention, on_stream, with_attention
from compgen.data.datasets import Batch
from compgen.data.vocabulary import PAD
from compgen.evaluation.predictor import is_right, log_likelihood, teacher_forced_batches
from compgen.metrics.statistics import mean_interval, ratio_interval
from compgen.models.base import SequenceModel
from compgen.models.recurrent import LSTMModel
from compgen.models.transformer import GPTModel
from generator.arithmetic import modulus_of, try_parse
from generator.common.errors import InputError
from generator.problem import Problem


@dataclass(frozen=True)
class AttentionMap:
    kind: str
    input: str
    output: str
    answer: str  # the true one
    correct: bool
    queries: list[str]
    keys: list[str]
    weights: Tensor  # [layers, heads, queries, keys]

    def frame(self) -> pd.DataFrame:
        names = ["layer", "head", "query", "key"]
        places = pd.MultiIndex.from_product([range(1, size + 1) for size in self.weights.shape], names=names)
        rows = pd.DataFrame({"weight": self.weights.flatten().double().numpy().round(5)}, places).reset_index()
        return rows.assign(
            query_token=[self.queries[place - 1] for place in rows["query"]],
            key_token=[self.keys[place - 1] for place in rows["key"]],
        )


@torch.no_grad()
def attention_maps(context: AnalysisContext, problem: Problem) -> list[AttentionMap]:
    (scored,) = context.predictor.score([problem], judged=bool(problem.answer))  # a typed one may have none
    limit = context.predictor.run.recipe.model.target_limit()
    ((_, batch),) = teacher_forced_batches(context.predictor, [(context.pair(problem)[0], scored["output"])])
    prefix = batch.prefix[:, : limit[0]] if limit else batch.prefix  # an output that never ended has filled every place
    _, by_site = with_attention(context.model, batch.source, prefix)
    if not by_site:
        raise NotApplicable("this model has no attention")
    read, written = ([context.vocabulary.by_id[token] for token in ids[0].tolist()] for ids in (batch.source, prefix))
    written = read + written if isinstance(context.model, GPTModel) else written
    axes = {ENCODER: (read, read), DECODER: (written, written), CROSS: (written, read)}
    return [
        AttentionMap(
            kind,
            problem.input,
            scored["output"],
            problem.answer,
            scored["correct"],
            *axes[kind],
            torch.cat(layers).cpu(),
        )
        for kind in axes
        if (layers := [weights for site, weights in by_site.items() if site.kind == kind])
    ]


# Remove one attention head at a time, before the output projection mixes it with the others.


@contextmanager
def replacing_head(model: SequenceModel, site: Site, head: int, value: Tensor | float) -> Iterator[None]:
    """For one forward pass. `head` counts from 0, and `value` is a number or [D / H]."""

    def replace(met: Site, _: tuple[Tensor, ...], heads: Tensor) -> Tensor | None:
        if met != site:
            return None
        heads = heads.clone()
        heads[:, head] = value
        return heads

    with on_attention(model, replace):
        yield


@torch.no_grad()
def head_means(model: SequenceModel, batches: Sequence[Batch]) -> dict[Site, Tensor]:
    """Each head's output [H, D / H], averaged over real tokens."""
    sums: dict[Site, Tensor] = {}
    counts: Counter[Site] = Counter()
    for source, prefix, _ in batches:
        outputs = _head_outputs(model, source, prefix)
        written = torch.cat([source, prefix], dim=1) if isinstance(model, GPTModel) else prefix
        for site, heads in outputs.items():
            real = heads.transpose(1, 2)[(source if site.kind == ENCODER else written) != PAD]
            sums[site] = sums.get(site, 0) + real.sum(dim=0)
            counts[site] += len(real)
    return {site: total / counts[site] for site, total in sums.items()}


def _head_outputs(model: SequenceModel, source: Tensor, prefix: Tensor) -> dict[Site, Tensor]:
    outputs: dict[Site, Tensor] = {}
    with on_attention(model, lambda site, _, heads: outputs.update({site: heads})):
        model(source, prefix)
    return outputs


@torch.no_grad()
def ablate_heads(context: AnalysisContext) -> pd.DataFrame:
    """The change in the true target's log-likelihood, in nats a row, with Student's interval over rows."""
    model = context.model
    if not has_heads(model):
        raise NotApplicable("this model has no attention heads")
    batches = [batch for _, batch in context.batches()]

    def judge(logits: Tensor, batch: Batch) -> Tensor:
        return torch.stack([log_likelihood(logits, batch.target), is_right(context.predictor, logits, batch.target)])

    intact = torch.cat([judge(model(*batch[:2]), batch) for batch in batches], dim=1).cpu().numpy()
    rows = []
    for site, means in head_means(model, batches).items():
        for head, mean in enumerate(means):
            for ablation, value in {"zero": torch.zeros_like(mean), "mean": mean}.items():
                judged = []
                for batch in batches:
                    with replacing_head(model, site, head, value):
                        judged.append(judge(model(*batch[:2]), batch))
                likelihood, right = torch.cat(judged, dim=1).cpu().numpy()
                changes = (likelihood - intact[0]).astype(np.float64)
                measured = changes.mean(), *mean_interval(changes.tolist()), right.mean()
                rows.append([*site, head + 1, ablation, *measured, *intact.mean(axis=1), len(changes)])
    columns = ["change", "low", "high", "accuracy", "intact_log_likelihood", "intact_accuracy", "n"]
    return pd.DataFrame(rows, columns=["kind", "layer", "head", "ablation", *columns])


# Activation patching between two problems that differ in one operand.
#
# The model reads the altered problem with some of the original's activations, and is scored on the original's target.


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
