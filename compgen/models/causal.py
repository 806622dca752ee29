"""Models that read a prompt and its target as one sequence: ours with any mixer, and a user's own."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.data.vocabulary import END, PAD
from compgen.models.base import IMPOSSIBLE, OnePassModel, SequenceModel
from compgen.models.layers import Attention, AttentionContext
from compgen.models.mixers import RecurrentMixer
from compgen.models.transformer import GPTModel, GPTState
from generator.common.errors import InputError


class ShortConvolution(nn.Module):
    """Adds to each channel a weighted sum of its last few values."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(size, 1, width).uniform_(-(size**-0.5), size**-0.5))

    def forward(self, hidden_states: Tensor, earlier: Tensor | None) -> tuple[Tensor, Tensor]:
        """hidden_states [B, T, D], and the `earlier` inputs [B, size - 1, D] -> [B, T, D], and the last inputs."""
        length = hidden_states.shape[1]
        if earlier is None:
            inputs = functional.pad(hidden_states, (0, 0, len(self.weight) - 1, 0))
        else:
            inputs = torch.cat([earlier, hidden_states], dim=1)
        for start, weight in enumerate(self.weight):
            hidden_states = torch.addcmul(hidden_states, inputs[:, start : start + length], weight)
        return hidden_states, inputs[:, length:]


class MixingLayer(nn.Module):
    """Stands in a Transformer block in place of self-attention: the short convolution, and then the mixer."""

    def __init__(self, mixer: nn.Module, convolution: ShortConvolution | None) -> None:
        super().__init__()
        self.mixer = mixer
        self.convolution = convolution

    def attend_to_self(self, tokens: Tensor, context: AttentionContext, cache: Any) -> tuple[Tensor, Any]:
        """tokens [N, D] -> [N, D], and the `cache` after them."""
        packing = context.packing
        earlier, state = cache or (None, None)
        is_token = packing.is_token[..., None].to(tokens.dtype)
        hidden_states = packing.unpack(tokens) * is_token
        if self.convolution:
            hidden_states, earlier = self.convolution(hidden_states, earlier)
        if isinstance(self.mixer, Attention):
            mixed, state = self.mixer.attend_to_self(packing.pack(hidden_states), context, state)
            return mixed, (earlier, state)
        if isinstance(self.mixer, RecurrentMixer):
            mixed, state = self.mixer.scan(hidden_states, is_token, state)
        else:
            mixed, state = self._mix_whole_rows(hidden_states, packing.is_token, state)
        return packing.pack(mixed), (earlier, state)

    def _mix_whole_rows(self, hidden_states: Tensor, is_token: Tensor, state: Any) -> tuple[Tensor, Any]:
        """A user's layer keeps no state, so it is given all its inputs again, with the padding after them."""
        length = hidden_states.shape[1]
        if state is not None:
            hidden_states = torch.cat([state[0], hidden_states], dim=1)
            is_token = torch.cat([state[1], is_token], dim=1)
        order = tokens_first(is_token)
        mixed = self.mixer(hidden_states.take_along_dim(order[..., None], dim=1))
        if not isinstance(mixed, Tensor) or mixed.shape != hidden_states.shape:
            found = list(mixed.shape) if isinstance(mixed, Tensor) else f"a {type(mixed).__name__}"
            raise InputError(f"the mixer returned {found}; expected a tensor of {list(hidden_states.shape)}, as it got")
        return mixed.take_along_dim(order.argsort(dim=1)[:, -length:, None], dim=1), (hidden_states, is_token)


def tokens_first(is_token: Tensor) -> Tensor:
    """[B, T] -> the order [B, T] of each row that moves its padding to the end."""
    return (~is_token).int().argsort(dim=1, stable=True)


class MixerModel(GPTModel):
    """A GPT whose blocks have other mixers. Prompts are padded on the left, so that no gap follows them."""

    def set_mixers(self, mixers: Sequence[nn.Module | None], convolution_size: int) -> None:
        """Give each block its mixer. With None, it keeps its attention."""
        width = self.stack.embedding.embedding_dim
        self.stack.has_attention = None in mixers
        blocks: Any = self.stack.layers
        for block, mixer in zip(blocks, mixers, strict=True):
            convolution = ShortConvolution(width, convolution_size) if convolution_size else None
            block.self_attention = MixingLayer(block.self_attention if mixer is None else mixer, convolution)

    def encode(self, source: Tensor) -> GPTState:
        return super().encode(source.gather(1, tokens_first(source == PAD)))

    def layer_states(self, source: Tensor) -> dict[str, Tensor]:
        states = []
        hooks = [block.register_forward_hook(lambda *call: states.append(call[2][0])) for block in self.stack.layers]
        self(source[:, :0], source)
        for hook in hooks:
            hook.remove()
        return {f"layer {number}": state.unflatten(0, source.shape) for number, state in enumerate(states, 1)}


class CausalModel(SequenceModel):
    """A language model of your own. Subclass it, and provide `forward(tokens)`.

    It is given a prompt, START and the target so far as one sequence, with any padding (id 0) after it.
    compgen computes the loss on the target, and decodes by calling it again for each token.
    """

    def forward(self, tokens: Tensor) -> Tensor:  # type: ignore[override]
        """tokens [B, T] -> logits [B, T, V] for the token after each. No position may read a later one."""
        raise NotImplementedError

    def __call__(self, source: Tensor, prefix: Tensor | None = None) -> Tensor:
        if prefix is None:
            return super().__call__(source)
        tokens = torch.cat([source, prefix], dim=1)
        order = tokens_first(tokens != PAD)
        logits = super().__call__(tokens.gather(1, order))
        if not isinstance(logits, Tensor) or logits.shape[:-1] != tokens.shape:
            found = list(logits.shape) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
            raise InputError(f"`forward` returned {found} for tokens of {list(tokens.shape)}; expected [B, T, V]")
        return logits.take_along_dim(order.argsort(dim=1)[:, source.shape[1] :, None], dim=1)


class Tagger(OnePassModel):
    """Reads a causal model's logits at each token of the prompt as that token's label. No label is fed back."""

    def __init__(self, model: SequenceModel) -> None:
        super().__init__()
        self.model = model

    def encode(self, source: Tensor) -> Tensor:
        """source [B, S] -> logits [B, S + 1, V]: a label for each token, and then END."""
        logits = functional.pad(self.model(source[:, :0], source), (0, 0, 0, 1))
        ids = torch.arange(logits.shape[-1], device=logits.device)
        ending = torch.where(ids == END, 0.0, IMPOSSIBLE).to(logits)
        is_token = functional.pad(source != PAD, (0, 1))[..., None]
        return torch.where(is_token, logits.masked_fill(ids <= END, IMPOSSIBLE), ending)
