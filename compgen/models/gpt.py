"""A decoder-only Transformer: it reads the prompt, START and the target as one sequence."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from compgen.models.architectures import WITH_ROLES
from compgen.models.attention import KeysValues
from compgen.models.base import CachingModel, giving_up
from compgen.models.digit_bias import DigitBias
from compgen.models.digit_places import ROLES, coupled_places, places_in_reading_order, places_with_roles
from compgen.models.gpt_settings import GPT
from compgen.models.layers import Stack
from compgen.vocabulary import PAD


class GPTState(NamedTuple):
    unread: Tensor  # [B, S]: the prompt, which waits so that it and the first tokens take one pass
    read: Tensor  # [B, L]: the tokens so far
    pasts: list[KeysValues] | None


class GPTModel(CachingModel):
    """`is_digit`, by token, is for positions that go by the places of digits."""

    is_digit: Tensor

    def __init__(
        self,
        settings: GPT,
        vocabulary_size: int,
        digit_bias: DigitBias | None = None,
        is_digit: list[bool] | None = None,
    ) -> None:
        super().__init__()
        self.stack = Stack(settings, vocabulary_size, settings.positions, settings.layers, causal=True)
        self.output = nn.Linear(settings.width, vocabulary_size, bias=settings.has_biases)
        self.scheme, self.digit_bias = settings.positions, digit_bias
        self.limit = settings.max_positions if settings.sequence_limit() or settings.number_limit() else None
        if self.scheme in WITH_ROLES:
            self.limit = ROLES * (settings.max_positions + 1)
        if settings.number_limit():
            self.register_buffer("is_digit", torch.tensor(is_digit), persistent=False)

    def encode(self, source: Tensor) -> GPTState:
        return GPTState(source, source[:, :0], None)

    def decode(self, state: GPTState, tokens: Tensor) -> tuple[Tensor, GPTState]:
        # The prompt's padding stays where it is: it is masked, and takes up no place.
        fresh = torch.cat([state.unread, tokens], dim=1)
        read = torch.cat([state.read, fresh], dim=1)
        is_token = read != PAD
        places = self._places(read)
        in_range = places.clamp(max=self.limit - 1) if self.limit else places
        biases = self.digit_bias(read, places, fresh.shape[1]) if self.digit_bias else None
        stream, packing, pasts = self.stack(fresh, in_range, is_token, self.fixed_shapes, state.pasts, biases=biases)
        logits = packing.unpack(self.output(stream))[:, state.unread.shape[1] :]
        if self.limit:
            logits = giving_up(logits, (places[:, -tokens.shape[1] :] >= self.limit) & (tokens != PAD))
        return logits, GPTState(state.unread[:, :0], read, pasts)

    def _places(self, read: Tensor) -> Tensor:
        """[B, L] -> [B, L]."""
        if self.scheme == "coupled":
            return coupled_places(read, self.is_digit[read])
        if self.scheme == "abacus":
            return places_in_reading_order(self.is_digit[read])
        if self.scheme in WITH_ROLES:
            return places_with_roles(read, self.is_digit[read], merge_operands=self.scheme == "symmetric")
        return (read != PAD).cumsum(dim=1) - 1
