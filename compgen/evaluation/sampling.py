"""Sampling as a choice of the highest noisy score, so that a row's draw depends on no other row."""

import math

import numpy as np
import torch
from torch import Tensor

from compgen.evaluation.writer import Rescore
from generator.seeding import derive_seed


def sampler(prompts: list[str], temperature: float, top_k: int | None, seed: int) -> Rescore:
    keys = [derive_seed(seed, "sampling", prompt) for prompt in prompts]

    def rescore(logits: Tensor, rows: Tensor, step: int) -> Tensor:
        size = logits.shape[1]
        if top_k and top_k < size:
            logits = logits.masked_fill(logits < logits.topk(top_k).values[:, -1:], -math.inf)
        noise = [np.random.default_rng([keys[row], step]).gumbel(size=size) for row in rows.tolist()]
        # The noise is scaled, not the logits, whose rounding the writer's close calls allow for.
        return logits + temperature * torch.from_numpy(np.stack(noise).astype(np.float32)).to(logits.device)

    return rescore
