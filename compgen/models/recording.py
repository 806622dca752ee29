"""Watch or change a model's inner values through hooks, so that its own forward pass does the work."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from torch import Tensor, nn

from compgen.models.attention import Attention, attention_weights
from compgen.models.gpt import GPTModel
from compgen.models.transformer import TransformerModel

ENCODER, DECODER, CROSS = "encoder", "decoder", "cross"


class Site(NamedTuple):
    """One use of an attention layer. A looped model's layers are numbered on through its loops."""

    kind: str  # a GPT has only DECODER
    layer: int  # from 1


def has_attention(model: nn.Module) -> bool:
    return isinstance(model, GPTModel | TransformerModel)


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

    with on_attention(model, keep):
        return model(source, prefix), maps
