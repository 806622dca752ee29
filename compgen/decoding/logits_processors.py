"""Scores for the writer to take the highest of, in place of the logits."""

import math

import numpy as np
import torch
from torch import Tensor

from compgen.decoding.generation import TIE_MARGIN, LogitsProcessor
from compgen.vocabulary import END
from generator.common.seeding import derive_seed


def sampler(prompts: list[str], temperature: float, top_k: int | None, seed: int) -> LogitsProcessor:
    """Sampling as a choice of the highest noisy score, so that a row's draw depends on no other row."""
    keys = [derive_seed(seed, "sampling", prompt) for prompt in prompts]

    def rescore(logits: Tensor, rows: Tensor, step: int) -> Tensor:
        size = logits.shape[1]
        noise = [np.random.default_rng([keys[row], step]).gumbel(size=size) for row in rows.tolist()]
        # The noise is scaled, not the logits, whose rounding the writer's close calls allow for.
        scores = logits + temperature * torch.from_numpy(np.stack(noise).astype(np.float32)).to(logits.device)
        if not top_k or top_k >= size:
            return scores
        last_kept, first_dropped = logits.topk(top_k + 1).values[:, -2:].split(1, dim=1)
        scores = scores.masked_fill(logits < last_kept, -math.inf)
        # Rounding can swap two tokens at the cut-off. Such a row keeps its best token, but is made a near tie.
        as_near_tie = (scores - scores.amax(dim=1, keepdim=True)).clamp(min=-TIE_MARGIN / 2)
        return torch.where(last_kept - first_dropped < TIE_MARGIN, as_near_tie, scores)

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
