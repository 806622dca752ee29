"""The Transformer: its blocks, the decoder-only GPT and the encoder-decoder."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.data.vocabulary import PAD
from compgen.models.base import CachingModel, OwnLoss, mask_beyond_context
from compgen.models.layers import Attention, AttentionContext, Dropout, KeysValues, Packing, additive_mask
from compgen.models.positions import Learned, PositionEncoding, distances

Memory = tuple[KeysValues, Tensor]  # one layer's view of the source, and its mask


@dataclass(frozen=True)
class TransformerOptions:
    """What the blocks of a stack have in common. Each is described by the model setting of the same name."""

    width: int
    heads: int
    feedforward: int
    activation: str
    bias: bool
    norm: str
    norm_type: str
    embedding_norm: bool
    final_norm: bool
    embedding_scale: float
    dropout: float
    embedding_dropout: float
    activation_dropout: float
    window: int | None
    loops: int
    input_injection: bool
    progressive_loss: float
    test_loops: int


def _norm(options: TransformerOptions) -> nn.Module:
    if options.norm_type == "layer":
        return nn.LayerNorm(options.width, bias=options.bias)
    return nn.RMSNorm(options.width, eps=1e-5, elementwise_affine=options.norm_type == "rms-gain")


class Residual(nn.Module):
    """The norm and dropout around one sublayer."""

    def __init__(self, options: TransformerOptions) -> None:
        super().__init__()
        self.norm_first = options.norm == "pre"
        self.norm = _norm(options)
        self.dropout = Dropout(options.dropout)

    def pre_norm(self, hidden_states: Tensor) -> Tensor:
        return self.norm(hidden_states) if self.norm_first else hidden_states

    def add_and_norm(self, hidden_states: Tensor, update: Tensor) -> Tensor:
        hidden_states = hidden_states + self.dropout(update)
        return hidden_states if self.norm_first else self.norm(hidden_states)


class TransformerBlock(nn.Module):
    """Self-attention, cross-attention in an encoder-decoder, and a feedforward layer."""

    def __init__(self, options: TransformerOptions, cross_attention: bool) -> None:
        super().__init__()
        self.activation = options.activation
        self.self_attention = Attention(options.width, options.heads, options.dropout, options.bias)
        self.self_attention_residual = Residual(options)
        if cross_attention:
            self.cross_attention = Attention(options.width, options.heads, options.dropout, options.bias)
            self.cross_attention_residual = Residual(options)
        gates = 2 if options.activation == "swiglu" else 1
        self.feedforward_in = nn.Linear(options.width, gates * options.feedforward, options.bias)
        self.feedforward_out = nn.Linear(options.feedforward, options.width, options.bias)
        self.dropout = Dropout(options.activation_dropout)
        self.feedforward_residual = Residual(options)
        nn.init.xavier_uniform_(self.feedforward_in.weight)
        nn.init.xavier_uniform_(self.feedforward_out.weight)

    def forward(
        self,
        hidden_states: Tensor,
        context: AttentionContext,
        kv_cache: KeysValues | None = None,
        memory: Memory | None = None,
        wanted: Packing | None = None,
    ) -> tuple[Tensor, KeysValues]:
        """hidden_states [N, D] -> [N, D], and `kv_cache` extended by these tokens.

        With `wanted`, a packing of each row's last positions, only their states are finished and returned.
        """
        update, present = self.self_attention.attend_to_self(
            self.self_attention_residual.pre_norm(hidden_states), context, kv_cache
        )
        hidden_states = self.self_attention_residual.add_and_norm(hidden_states, update)
        if memory is not None:
            queries = self.cross_attention_residual.pre_norm(hidden_states)
            update = self.cross_attention.attend_to(queries, context.packing, *memory)
            hidden_states = self.cross_attention_residual.add_and_norm(hidden_states, update)
        if wanted:
            hidden_states = wanted.pack(context.packing.unpack(hidden_states)[:, -wanted.width :])
        inner = self.feedforward_in(self.feedforward_residual.pre_norm(hidden_states))
        update = self.feedforward_out(self._activate(inner))
        return self.feedforward_residual.add_and_norm(hidden_states, update), present

    def _activate(self, inner: Tensor) -> Tensor:
        if self.activation == "swiglu":
            gate, value = inner.chunk(2, dim=-1)
            return self.dropout(functional.silu(gate) * value)
        if self.activation == "gelu":
            return self.dropout(functional.gelu(inner, approximate="tanh"))
        # In a stack of runs it is a view, and changing one in place makes the backward pass copy it.
        return self.dropout(functional.relu(inner, inplace=inner._base is None))


class TransformerStack(nn.Module):
    """Embeddings, positions and blocks: an encoder, a decoder or a whole GPT but for its output layer."""

    def __init__(
        self,
        options: TransformerOptions,
        vocabulary_size: int,
        layers: int,
        make_positions: Callable[[], PositionEncoding],
        causal: bool,
        cross_attention: bool = False,
    ) -> None:
        super().__init__()
        self.scale = options.embedding_scale
        self.causal = causal
        self.has_attention = True  # without it no mask is made, whose size is the square of the length
        self.window = options.window
        self.loops = options.loops  # in training
        self.test_loops = options.test_loops
        self.detached_loops = 0  # the gradient stops after this many of them
        self.input_injection = options.input_injection
        self.embedding = nn.Embedding(vocabulary_size, options.width)
        self.embedding_norm = _norm(options) if options.embedding_norm else nn.Identity()
        self.dropout = Dropout(options.embedding_dropout)
        self.layers = nn.ModuleList(TransformerBlock(options, cross_attention) for _ in range(layers))
        self.norm = _norm(options) if options.final_norm else nn.Identity()
        # The positions get random numbers of their own, so that one seed gives every scheme the same other weights.
        seed = int(torch.randint(1 << 31, (), device="cpu"))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.positions = make_positions()

    def forward(
        self,
        tokens: Tensor,
        key_position_ids: Tensor,
        attention_mask: Tensor | None,
        keep_padding: bool,
        kv_cache: Sequence[KeysValues] | None = None,
        memories: Sequence[Memory] | None = None,
        biases: Sequence[Tensor] | None = None,
        skipped: int = 0,
    ) -> tuple[Tensor, Packing, list[KeysValues]]:
        """Run the tokens through every block. The keys are the L tokens in `kv_cache`, and then these T.

        Args:
            tokens: [B, T].
            key_position_ids: [L + T] or [B, L + T].
            attention_mask: [B, L + T], False for padding. None if the causal mask already hides the padding.
            keep_padding: whether to compute on padding too, so that no shape depends on it.
            kv_cache: the keys and values of earlier calls, for each pass through a block.
            memories: what each block's cross-attention reads.
            biases: each block's own addition to its attention scores, [B, H, T, L + T].
            skipped: how many of the first positions are left out of the result, which spares the last block work.

        Returns:
            The hidden states [N, D] of the real tokens, their packing, and the extended `kv_cache`.
        """
        position_ids = key_position_ids[..., -tokens.shape[1] :]
        is_token = tokens != PAD
        mask = is_token
        if self.has_attention:
            allowed = self._allowed(position_ids, key_position_ids, attention_mask)
            mask = additive_mask(allowed, self.positions(position_ids, key_position_ids))
        context = AttentionContext(Packing(is_token, keep_padding), position_ids, self.positions, mask)
        placed = self.positions.embed(self.embedding(tokens) * self.scale, position_ids, is_token)
        hidden_states = embedded = self.dropout(self.embedding_norm(context.packing.pack(placed)))
        presents: list[KeysValues] = []
        wanted = Packing(is_token[:, skipped:], keep_padding) if skipped else None
        loops = self.loops if self.training else self.test_loops
        for loop in range(loops):
            if loop and loop == self.detached_loops:
                hidden_states = hidden_states.detach()
            if loop and self.input_injection:
                hidden_states = hidden_states + embedded
            for index, layer in enumerate(self.layers):
                own = replace(context, mask=mask + biases[index]) if biases else context
                cached = kv_cache and kv_cache[len(presents)]
                is_last = len(presents) + 1 == loops * len(self.layers)
                hidden_states, present = layer(
                    hidden_states, own, cached, memories and memories[index], wanted if is_last else None
                )
                presents.append(present)
        return self.norm(hidden_states), wanted or context.packing, presents

    def _allowed(self, position_ids: Tensor, key_position_ids: Tensor, attention_mask: Tensor | None) -> Tensor:
        """Broadcasts to [B, H, T, L + T]."""
        if not (self.causal or self.window) and attention_mask is not None:
            return attention_mask[:, None, None]
        slots = torch.arange(key_position_ids.shape[-1], device=position_ids.device)
        order = distances(slots[-position_ids.shape[-1] :], slots)
        allowed = order >= 0 if self.causal else torch.ones_like(order, dtype=torch.bool)
        if attention_mask is not None:
            allowed = allowed & attention_mask[:, None, None]
        if self.window:
            allowed = allowed & (distances(position_ids, key_position_ids).abs() <= self.window).unsqueeze(-3)
        return allowed | (order == 0)  # padding too must have something to attend to


def init_normal(model: nn.Module, std: float, residual_layers: int | None = None) -> None:
    """Draw the weights of linear layers and embedding tables again, from a normal distribution.

    With `residual_layers`, layers that write to the residual stream are scaled down by its depth, as in GPT-2.
    """
    drawn = set()
    for name, module in model.named_modules():
        if isinstance(module, nn.Linear | nn.Embedding | Learned) and id(module.weight) not in drawn:
            drawn.add(id(module.weight))  # tied weights are met twice
            scale = 1.0
            if residual_layers and name.endswith(("attention.output", ".feedforward_out")):
                scale = math.sqrt(2 * residual_layers)
            nn.init.normal_(module.weight, std=std / scale)


# The progressive loss of Bansal et al. (2022), which teaches a looped model not to count its loops.


class LoopedModel(CachingModel):
    """A model made of Transformer stacks, each of which may be applied several times."""

    def __init__(self, options: TransformerOptions) -> None:
        super().__init__()
        self.loops = options.loops
        self.progressive_loss = options.progressive_loss

    def compute_loss(self, source: Tensor, prefix: Tensor, target: Tensor) -> OwnLoss | None:
        """Mix the usual loss with one after n loops that pass no gradient and k more, for random n + k <= loops."""
        if not self.progressive_loss:
            return None
        detached = int(torch.randint(self.loops, (), device="cpu"))
        total = int(torch.randint(detached, self.loops, (), device="cpu")) + 1
        with self._looping(total, detached):
            logits = self(source, prefix)
        loss = progressive = _cross_entropy(logits, target)
        if self.progressive_loss < 1:
            logits = self(source, prefix)
            loss = torch.lerp(_cross_entropy(logits, target), progressive, self.progressive_loss)
        return loss, logits, {"progressive": progressive}

    @contextmanager
    def _looping(self, total: int, detached: int) -> Iterator[None]:
        stacks = [module for module in self.children() if isinstance(module, TransformerStack)]
        try:
            for stack in stacks:
                stack.loops = total
                stack.detached_loops = detached
            yield
        finally:
            for stack in stacks:
                stack.loops = self.loops
                stack.detached_loops = 0


def _cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    return functional.cross_entropy(logits.flatten(0, 1), target.flatten(), ignore_index=PAD)


# A decoder-only Transformer: it reads the prompt, START and the target as one sequence.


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
        # With dropout, skipping would change the masks that a seed gives, and so the end of a resumed run.
        self.skips_prompt = not (options.dropout or options.activation_dropout)

    def encode(self, source: Tensor) -> GPTState:
        return GPTState(source, source[:, :0], None)

    def decode(self, state: GPTState, tokens: Tensor) -> tuple[Tensor, GPTState]:
        # The prompt's padding stays where it is: it is masked, and takes up no position.
        fresh = torch.cat([state.unread, tokens], dim=1)
        read = torch.cat([state.read, fresh], dim=1)
        attention_mask = read != PAD
        position_ids = self.stack.positions.position_ids(read)
        if position_ids is None:
            position_ids = (attention_mask.cumsum(dim=1) - 1).clamp(min=0)
        in_range = position_ids.clamp(max=self.limit - 1) if self.limit else position_ids
        biases = self.attention_bias(read, position_ids, fresh.shape[1]) if self.attention_bias else None
        # The loss reads no logit of the prompt. Outside training, the analyses read its last states.
        skipped = state.unread.shape[1] if self.training and self.skips_prompt else 0
        hidden_states, packing, kv_cache = self.stack(
            fresh, in_range, attention_mask, self.fixed_shapes, state.kv_cache, biases=biases, skipped=skipped
        )
        logits = packing.unpack(self.output(hidden_states))[:, state.unread.shape[1] - skipped :]
        if self.limit:
            logits = mask_beyond_context(logits, (position_ids[:, -tokens.shape[1] :] >= self.limit) & (tokens != PAD))
        return logits, GPTState(state.unread[:, :0], read, kv_cache)


# The Transformer encoder-decoder: `nn.Transformer`'s function, with no work on padding.


class TransformerState(NamedTuple):
    memories: list[Memory]  # per decoder layer
    kv_cache: list[KeysValues] | None  # per pass through a decoder layer
    read: Tensor  # [B, L]: the target tokens so far


class TransformerModel(LoopedModel):
    """Each `*_positions` argument makes that stack's position encoding."""

    def __init__(
        self,
        options: TransformerOptions,
        vocabulary_size: int,
        encoder_layers: int,
        decoder_layers: int,
        encoder_positions: Callable[[], PositionEncoding],
        decoder_positions: Callable[[], PositionEncoding],
        tie_embeddings: bool = False,
    ) -> None:
        super().__init__(options)
        self.encoder = TransformerStack(options, vocabulary_size, encoder_layers, encoder_positions, causal=False)
        self.decoder = TransformerStack(
            options, vocabulary_size, decoder_layers, decoder_positions, causal=True, cross_attention=True
        )
        self.output = nn.Linear(options.width, vocabulary_size, bias=options.bias)
        if tie_embeddings:
            self.output.weight = self.decoder.embedding.weight

    def encode(self, source: Tensor) -> TransformerState:
        attention_mask = source != PAD
        position_ids = _position_ids(self.encoder, source)
        hidden_states, packing, _ = self.encoder(source, position_ids, attention_mask, self.fixed_shapes)
        mask = additive_mask(attention_mask[:, None, None])
        readers = [layer.cross_attention for layer in self.decoder.layers if isinstance(layer, TransformerBlock)]
        memories = [(reader.keys_values(hidden_states, packing), mask) for reader in readers]
        return TransformerState(memories, None, source[:, :0])

    def decode(self, state: TransformerState, tokens: Tensor) -> tuple[Tensor, TransformerState]:
        read = torch.cat([state.read, tokens], dim=1)
        hidden_states, packing, kv_cache = self.decoder(
            tokens, _position_ids(self.decoder, read), None, self.fixed_shapes, state.kv_cache, state.memories
        )
        return packing.unpack(self.output(hidden_states)), TransformerState(state.memories, kv_cache, read)


def _position_ids(stack: TransformerStack, tokens: Tensor) -> Tensor:
    own = stack.positions.position_ids(tokens)
    return torch.arange(tokens.shape[1], device=tokens.device) if own is None else own
