"""Scores for the writer to take the highest of, in place of the logits."""

import math

import numpy as np
import torch
from torch import Tensor

from compgen.decoding.generation import LogitsProcessor
from compgen.vocabulary import END
from generator.common.seeding import derive_seed


def sampler(prompts: list[str], temperature: float, top_k: int | None, seed: int) -> LogitsProcessor:
    """Sampling as a choice of the highest noisy score, so that a row's draw depends on no other row."""
    keys = [derive_seed(seed, "sampling", prompt) for prompt in prompts]

    def rescore(logits: Tensor, rows: Tensor, step: int) -> Tensor:
        size = logits.shape[1]
        if top_k and top_k < size:
            logits = logits.masked_fill(logits < logits.topk(top_k).values[:, -1:], -math.inf)
        noise = [np.random.default_rng([keys[row], step]).gumbel(size=size) for row in rows.tolist()]
        # The noise is scaled, not the logits, whose rounding the writer's close calls allow for.
        return logits + temperature * torch.from_numpy(np.stack(noise).astype(np.float32)).to(logits.device)

    return rescore


def only_digits(is_digit: list[bool], lengths: list[int]) -> LogitsProcessor:
    """So many digits for each prompt, and then the end."""
    allowed = torch.tensor(is_digit)
    counts = torch.tensor(lengths)
    ending = torch.where(torch.arange(len(is_digit)) == END, 0.0, -math.inf)

    def rescore(logits: Tensor, rows: Tensor, step: int) -> Tensor:
        digits = logits.masked_fill(~allowed.to(logits.device), -math.inf)
        return torch.where((counts[rows] > step).to(logits.device)[:, None], digits, ending.to(logits))

    return rescore
