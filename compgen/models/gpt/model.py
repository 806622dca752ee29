"""A decoder-only Transformer: it reads the prompt, START and the target as one sequence."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from compgen.nn.attention import KeysValues
from compgen.nn.base import mask_beyond_context
from compgen.nn.looped import LoopedModel
from compgen.nn.positions import PositionEncoding
from compgen.nn.transformer import TransformerOptions, TransformerStack
from compgen.vocabulary import PAD


class GPTState(NamedTuple):
    unread: Tensor  # [B, S]: the prompt, which waits so that it and the first tokens take one pass
    read: Tensor  # [B, L]: the tokens so far
    kv_cache: list[KeysValues] | None


class GPTModel(LoopedModel):
    """A causal stack and an output layer.

    Args:
        make_positions: makes the position encoding.
        context_length: a row that grows past this many tokens ends unfinished.
        attention_bias: a module that takes the tokens [B, L], their position ids [B, L] and the number
            of queries T, and returns what each block adds to its attention scores, [B, H, T, L].
    """

    def __init__(
        self,
        options: TransformerOptions,
        vocabulary_size: int,
        layers: int,
        make_positions: Callable[[], PositionEncoding],
        context_length: int | None = None,
        tie_embeddings: bool = False,
        attention_bias: nn.Module | None = None,
    ) -> None:
        super().__init__(options)
        self.stack = TransformerStack(options, vocabulary_size, layers, make_positions, causal=True)
        self.output = nn.Linear(options.width, vocabulary_size, bias=options.bias)
        if tie_embeddings:
            self.output.weight = self.stack.embedding.weight
        self.attention_bias = attention_bias
        self.limit = self.stack.positions.num_positions or context_length

    def encode(self, source: Tensor) -> GPTState:
        return GPTState(source, source[:, :0], None)

    def decode(self, state: GPTState, tokens: Tensor) -> tuple[Tensor, GPTState]:
        # The prompt's padding stays where it is: it is masked, and takes up no position.
        fresh = torch.cat([state.unread, tokens], dim=1)
        read = torch.cat([state.read, fresh], dim=1)
        attention_mask = read != PAD
        position_ids = self.stack.positions.position_ids(read)
        if position_ids is None:
            position_ids = attention_mask.cumsum(dim=1) - 1
        in_range = position_ids.clamp(max=self.limit - 1) if self.limit else position_ids
        biases = self.attention_bias(read, position_ids, fresh.shape[1]) if self.attention_bias else None
        hidden_states, packing, kv_cache = self.stack(
            fresh, in_range, attention_mask, self.fixed_shapes, state.kv_cache, biases=biases
        )
        logits = packing.unpack(self.output(hidden_states))[:, state.unread.shape[1] :]
        if self.limit:
            logits = mask_beyond_context(logits, (position_ids[:, -tokens.shape[1] :] >= self.limit) & (tokens != PAD))
        return logits, GPTState(state.unread[:, :0], read, kv_cache)
