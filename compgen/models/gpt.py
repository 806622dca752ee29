"""A decoder-only Transformer: it reads the prompt, START and the target as one sequence."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from compgen.models.architectures import GPT
from compgen.models.attention import KeysValues
from compgen.models.base import CachingModel
from compgen.models.digit_bias import DigitBias
from compgen.models.layers import Stack
from compgen.vocabulary import PAD


class GPTState(NamedTuple):
    unread: Tensor  # [B, S]: the prompt, which waits so that it and the first tokens take one pass
    read: Tensor  # [B, L]: the tokens so far
    pasts: list[KeysValues] | None


class GPTModel(CachingModel):
    def __init__(self, settings: GPT, vocabulary_size: int, digit_bias: DigitBias | None = None) -> None:
        super().__init__()
        self.stack = Stack(settings, vocabulary_size, settings.positions, settings.layers, causal=True)
        self.output = nn.Linear(settings.width, vocabulary_size)
        self.limit = settings.table_limit(settings.positions)
        self.digit_bias = digit_bias

    def encode(self, source: Tensor) -> GPTState:
        return GPTState(source, source[:, :0], None)

    def decode(self, state: GPTState, tokens: Tensor) -> tuple[Tensor, GPTState]:
        # The prompt's padding stays where it is: it is masked, and takes up no place.
        fresh = torch.cat([state.unread, tokens], dim=1)
        read = torch.cat([state.read, fresh], dim=1)
        is_token = read != PAD
        places = is_token.cumsum(dim=1) - 1
        in_range = places.clamp(max=self.limit[0] - 1) if self.limit else places
        biases = self.digit_bias(read, places, fresh.shape[1]) if self.digit_bias else None
        stream, packing, pasts = self.stack(fresh, in_range, is_token, self.fixed_shapes, state.pasts, biases=biases)
        logits = packing.unpack(self.output(stream))[:, state.unread.shape[1] :]
        if self.limit:  # a row that has run out of places can only give up
            only_padding = torch.arange(logits.shape[-1], device=tokens.device) != PAD
            is_spent = (places[:, -tokens.shape[1] :] >= self.limit[0]) & (tokens != PAD)
            logits = logits.masked_fill(is_spent[..., None] & only_padding, -math.inf)
        return logits, GPTState(state.unread[:, :0], read, pasts)
