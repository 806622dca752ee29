"""The perplexity of running text, read in windows as it was trained on."""

import math
from contextlib import suppress

import torch

from compgen.data.datasets import LMDataset
from compgen.data.vocabulary import Vocabulary
from compgen.models.base import SequenceModel
from compgen.training.trainer import batch_loss
from generator.common.errors import InputError

_TOKENS_IN_A_BATCH = 2048


@torch.no_grad()
def text_perplexity(
    model: SequenceModel, vocabulary: Vocabulary, passages: list[str], window: int
) -> dict[str, float] | None:
    """Predict each token of the joined passages once, from the tokens before it in its window.

    A passage with a character that the model does not know is left out, and counted. Returns None if none is left.
    """
    ids: list[int] = []
    known_passages = 0
    for passage in passages:
        with suppress(InputError):
            ids += vocabulary.encode(passage)
            known_passages += 1
    if len(ids) < 2:
        return None
    # A window's first token is not predicted, so it is the last one of the window before.
    windows = [(ids[start : start + window + 1], 0) for start in range(0, len(ids) - 1, window)]
    dataset = LMDataset(windows, next(model.eval().parameters()).device)
    batches = torch.arange(len(dataset)).split(max(_TOKENS_IN_A_BATCH // window, 1))
    loss = sum(float(batch_loss(model, dataset.batch(rows))[1][0]) for rows in batches)
    tokens = len(ids) - 1
    return {
        "perplexity": math.exp(loss / tokens),
        "tokens": tokens,
        "passages": len(passages),
        "known_passages": known_passages,
    }
