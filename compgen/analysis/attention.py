"""Where a model looks while it writes its own output."""

from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from compgen.analysis.context import AnalysisContext, NotApplicable
from compgen.evaluation.hooks import CROSS, DECODER, ENCODER, with_attention
from compgen.evaluation.teacher_forcing import teacher_forced_batches
from compgen.models.gpt.model import GPTModel
from generator.problem import Problem


@dataclass(frozen=True)
class AttentionMap:
    kind: str
    input: str
    output: str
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
    (scored,) = context.predictor.score([problem], judged=False)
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
        AttentionMap(kind, problem.input, scored["output"], *axes[kind], torch.cat(layers).cpu())
        for kind in axes
        if (layers := [weights for site, weights in by_site.items() if site.kind == kind])
    ]
