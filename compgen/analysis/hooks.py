"""Watch or change a model's inner values through hooks, so that its own forward pass does the work."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Any, NamedTuple

from torch import Tensor, nn

from compgen.models.causal import MixerModel
from compgen.models.layers import Attention, AttentionContext, additive_mask, attention_weights
from compgen.models.recurrent import LSTMModel, MemoryAttention
from compgen.models.transformer import GPTModel, TransformerModel

ENCODER = "encoder"
DECODER = "decoder"
CROSS = "cross"
INPUT = "input"


class Site(NamedTuple):
    """One use of an attention layer. A looped model's layers are numbered on through its loops."""

    kind: str  # a GPT has only DECODER
    layer: int  # from 1


def has_heads(model: nn.Module) -> bool:
    return isinstance(model, GPTModel | TransformerModel) and not isinstance(model, MixerModel)


def is_inspectable(model: nn.Module) -> bool:
    """Whether the analyses know the model's layers, and so can watch and change them."""
    return has_heads(model) or isinstance(model, LSTMModel)


@contextmanager
def on_attention(model: nn.Module, hook: Callable[[Site, tuple[Tensor, ...], Tensor], Tensor | None]) -> Iterator[None]:
    """For one forward pass. The hook has queries, keys, values and mask, and the heads' outputs [B, H, T, D / H].

    Those have not yet met the output projection; what the hook returns replaces them.
    """
    uses: Counter[str] = Counter()

    def numbering(kind: str) -> Callable[..., Any]:
        def call(_: nn.Module, inputs: tuple[Tensor, ...], heads: Tensor) -> Tensor | None:
            uses[kind] += 1
            return hook(Site(kind, uses[kind]), inputs, heads)

        return call

    with ExitStack() as hooks:
        for name, module in model.named_modules():
            if isinstance(module, Attention):
                kind = CROSS if name.endswith("cross_attention") else ENCODER if name.startswith(ENCODER) else DECODER
                hooks.enter_context(module.mixing.register_forward_hook(numbering(kind)))
        yield


def with_attention(model: nn.Module, source: Tensor, prefix: Tensor) -> tuple[Tensor, dict[Site, Tensor]]:
    """The logits [B, T, V], and each site's weights [B, H, queries, keys]. A GPT's run over source and prefix."""
    maps: dict[Site, Tensor] = {}

    def keep(site: Site, inputs: tuple[Tensor, ...], _: Tensor) -> None:
        queries, keys, _, mask = inputs
        maps[site] = attention_weights(queries, keys, mask)

    def keep_lstms(module: Any, inputs: tuple[Tensor, ...], _: Tensor) -> None:
        features, memory, is_token = inputs
        maps[Site(CROSS, 1)] = attention_weights(module.query(features), memory, additive_mask(is_token[:, None]))[
            :, None
        ]

    with on_attention(model, keep), ExitStack() as hooks:
        for module in model.children():
            if isinstance(module, MemoryAttention):
                hooks.enter_context(module.register_forward_hook(keep_lstms))
        return model(source, prefix), maps


@contextmanager
def on_stream(model: nn.Module, hook: Callable[[str, Tensor], Tensor | None]) -> Iterator[None]:
    """For one forward pass of a GPT, or a Transformer's encoder. What the hook returns replaces what it was given.

    It has a name and the residual stream [B, T, D]: before the first layer, and after each.
    """
    assert isinstance(model, GPTModel | TransformerModel)
    stack = model.stack if isinstance(model, GPTModel) else model.encoder
    uses = count(1)
    passes = count()

    def visit(name: str, hidden_states: Tensor, context: AttentionContext) -> Tensor:
        changed = hook(name, context.packing.unpack(hidden_states))
        return hidden_states if changed is None else context.packing.pack(changed)

    def before(_: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...] | None:
        return None if next(passes) else (visit(INPUT, *inputs[:2]), *inputs[1:])

    def after(_: nn.Module, inputs: tuple[Any, ...], outputs: tuple[Tensor, Any]) -> tuple[Tensor, Any]:
        return visit(f"layer {next(uses)}", outputs[0], inputs[1]), outputs[1]

    with ExitStack() as hooks:
        hooks.enter_context(stack.layers[0].register_forward_pre_hook(before))
        for layer in stack.layers:
            hooks.enter_context(layer.register_forward_hook(after))
        yield
