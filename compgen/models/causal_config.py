"""The settings of `arch: causal`, and of the layers that can mix its tokens."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, PlainValidator

from compgen.models.architecture import MODELS
from compgen.models.transformer_config import Activation, GPTConfig, NormType, Positions
from compgen.train_config import TrainConfig
from generator.common.errors import InputError, SettingError
from generator.common.registry import Part, Registry, is_built_in
from generator.common.settings import Width

if TYPE_CHECKING:
    from torch import nn

    from compgen.models.base import SequenceModel
    from compgen.models.transformer import TransformerOptions


class Mixer(Part):
    """A layer through which a token reads earlier ones. Provide `build`, and register it with `MIXERS`.

    Its annotated fields are its own settings, as in `mixer: {name: mine, size: 8}`.
    """

    def build(self, width: int) -> "nn.Module":
        """Return a new module from [B, T, width] to [B, T, width], in which no position reads a later one.

        Each row starts at position 0, and any padding follows it.
        """
        raise NotImplementedError(f"the mixer {self.part_name!r} has no `build`")

    def build_with_heads(self, width: int, heads: int) -> "nn.Module":
        """As `build`. Override this one instead to be given the model's `heads`."""
        return self.build(width)


MIXERS: Registry[Mixer] = Registry("mixer")


@MIXERS.register("attention")
class AttentionMixer(Mixer):
    """Causal self-attention, with the model's `positions`. It is the layer that a GPT's block has already."""


@MIXERS.register("lstm")
class LSTMMixer(Mixer):
    """A left-to-right LSTM."""

    def build(self, width: int) -> "nn.Module":
        from torch import nn

        from compgen.models.mixers import GatedRNN

        return GatedRNN(nn.LSTM, width)


@MIXERS.register("gru")
class GRUMixer(Mixer):
    """A left-to-right GRU."""

    def build(self, width: int) -> "nn.Module":
        from torch import nn

        from compgen.models.mixers import GatedRNN

        return GatedRNN(nn.GRU, width)


class _MultiHeadMixer(Mixer):
    def build(self, width: int) -> "nn.Module":
        return self.build_with_heads(width, CausalConfig.model_fields["heads"].default)


@MIXERS.register("mamba2")
class Mamba2Mixer(_MultiHeadMixer):
    """Mamba-2 (Dao and Gu 2024), without a convolution of its own."""

    state_size: Width = Field(default=16, description="numbers that each channel keeps")
    expand: Annotated[int, Field(ge=1, le=16)] = Field(default=2, description="its channels, as a multiple of width")

    def build_with_heads(self, width: int, heads: int) -> "nn.Module":
        from compgen.models.mixers import Mamba2

        return Mamba2(width, heads, self.state_size, self.expand)


@MIXERS.register("gated-deltanet")
class GatedDeltaNetMixer(_MultiHeadMixer):
    """Gated DeltaNet (Yang, Kautz and Hatamizadeh 2025), without a convolution of its own."""

    negative_eigenvalues: bool = Field(
        default=True, description="let a step reflect the state, as parity needs (Grazzi et al. 2025)"
    )

    def build_with_heads(self, width: int, heads: int) -> "nn.Module":
        from compgen.models.mixers import GatedDeltaNet

        return GatedDeltaNet(width, heads, self.negative_eigenvalues)


def _resolve_mixers(given: Any) -> Any:
    """A mixer with no settings is kept as its bare name, and a list of one as that one."""
    resolved = []
    for spec in given if isinstance(given, list) else [given]:
        try:
            mixer = MIXERS.parse(spec)
        except SettingError as error:
            raise ValueError(error.reason if error.path == ("name",) else str(error)) from None
        resolved.append(mixer.resolved() if type(mixer).model_fields else mixer.part_name)
    if not resolved:
        raise ValueError("give a mixer, such as attention, or a list of them")
    return resolved if len(resolved) > 1 else resolved[0]


@MODELS.register("causal")
class CausalConfig(GPTConfig):
    """A modern causal model whose mixing layer is a slot, so that a comparison changes one thing."""

    mixer: Annotated[Any, PlainValidator(_resolve_mixers)] = Field(
        default="attention",
        description="attention, lstm, gru, mamba2 or gated-deltanet; a list repeats over the layers",
    )
    conv: Annotated[int, Field(ge=0, le=64)] = Field(
        default=4, description="width of the short causal convolution before every mixer; 0 is none"
    )
    width: Width = 64
    feedforward: Width | None = Field(default=None, description="size of the feedforward layer; null is twice width")
    positions: Positions = "rope"
    activation: Activation = "swiglu"
    bias: bool = False
    norm_type: NormType = "rms-gain"

    def mixers(self) -> list[Mixer]:
        """Return each layer's."""
        listed = self.mixer if isinstance(self.mixer, list) else [self.mixer]
        return [MIXERS.parse(listed[layer % len(listed)]) for layer in range(self.layers)]

    def inner_parts(self) -> list[Part]:
        return [*self.position_schemes(), *self.mixers()]

    def options(self) -> "TransformerOptions":
        return replace(super().options(), feedforward=self.feedforward or 2 * self.width)

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from compgen.models.causal import MixerModel

        model = self.build_gpt(vocabulary_size, kind=MixerModel)
        assert isinstance(model, MixerModel)
        # They are made last, so that one seed gives every mixer the same other weights.
        modules = [
            None if type(mixer) is AttentionMixer else mixer.build_with_heads(self.width, self.heads)
            for mixer in self.mixers()
        ]
        model.set_mixers(modules, self.conv)
        return model

    def identity(self) -> dict[str, Any]:
        own = {mixer.part_name: mixer.identity() for mixer in self.mixers() if mixer.part_sources}
        return super().identity() | ({"mixer_code": own} if own else {})

    def extra_supervision(self) -> list[str]:
        return [phrase for part in self.inner_parts() for phrase in part.extra_supervision()]

    def unused_settings(self) -> dict[str, str]:
        unused = super().unused_settings()
        if is_built_in(type(self)) and not any(type(mixer) is AttentionMixer for mixer in self.mixers()):
            unused["window"] = "no layer is attention"
            if self.positions in ("rope", "alibi", "t5", "fire"):
                unused["positions"] = "no layer is attention"
        return unused

    def supports_stacking(self) -> bool:
        return False

    def check_training(self, train: TrainConfig) -> None:
        if isinstance(self.mixer, list) and len(self.mixer) > self.layers:
            raise InputError(f"it has {len(self.mixer)} mixers but only {self.layers} layers; raise `layers`")
        if train.precision == "bf16" and any(type(mixer) is not AttentionMixer for mixer in self.mixers()):
            raise InputError("recurrent layers do not train in bf16; give it `train: {precision: fp32}`, or tf32")
        super().check_training(train)
