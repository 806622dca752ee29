"""Remove one attention head at a time, before the output projection mixes it with the others."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from compgen.analysis.context import AnalysisContext, NotApplicable
from compgen.evaluation.hooks import ENCODER, Site, has_heads, on_attention
from compgen.evaluation.teacher_forcing import is_right, log_likelihood
from compgen.metrics.intervals import mean_interval
from compgen.models.gpt.model import GPTModel
from compgen.nn.base import SequenceModel
from compgen.nn.batch import Batch
from compgen.vocabulary import PAD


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
