"""Position schemes, as the setting `positions` names them. Their modules are in `nn/positions.py`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from compgen.models.architecture import Limit
from compgen.train_config import TrainConfig
from generator.common.errors import InputError
from generator.common.registry import Part, Registry
from generator.formats.base import Format

if TYPE_CHECKING:
    from compgen.models.positions import PositionEncoding


@dataclass(frozen=True)
class AttentionShape:
    """What a position scheme is told about the encoder or decoder that it is built for."""

    width: int
    heads: int
    causal: bool  # False in an encoder
    decoder_only: bool  # True in a GPT
    max_positions: int
    position_range: int
    window: int | None


class PositionScheme(Part):
    """A way to tell a Transformer or GPT where tokens stand. Provide `build`, and register it with `POSITIONS`.

    Its annotated fields are its own settings, as in `positions: {name: mine, base: 100}`.
    """

    is_random: ClassVar[bool] = False  # whether training draws positions by chance

    def build(self, shape: AttentionShape) -> "PositionEncoding":
        """Return a new module for one encoder or decoder."""
        raise NotImplementedError(f"the position scheme {self.part_name!r} has no `build`")

    def length_limit(self, shape: AttentionShape) -> Limit:
        """Return the most tokens that it can place, and the setting that decides it. Longer rows are refused."""
        return None

    def number_limit(self, shape: AttentionShape) -> Limit:
        """Return the most digits that a number may have, and the setting that decides it."""
        return None

    def check_shape(self, shape: AttentionShape) -> None:
        """Raise InputError if the scheme cannot be built for this encoder or decoder."""

    def check_format(self, form: Format, has_preamble: bool) -> None:
        """Raise InputError if the scheme cannot place this format, or the text that stands before each prompt."""

    def check_training(self, train: TrainConfig) -> None:
        """Raise InputError if the scheme cannot be trained with these settings."""


POSITIONS: Registry[PositionScheme] = Registry("position scheme", built_ins="compgen.built_ins")


@POSITIONS.register("sinusoidal")
class SinusoidalPositions(PositionScheme):
    """Fixed sines and cosines, added to the embeddings (Vaswani et al. 2017)."""

    def build(self, shape: AttentionShape) -> "PositionEncoding":
        from compgen.models.positions import Sinusoidal

        return Sinusoidal()


@POSITIONS.register("learned")
class LearnedPositions(PositionScheme):
    """A learned vector for each position, added to the embeddings."""

    def build(self, shape: AttentionShape) -> "PositionEncoding":
        from compgen.models.positions import Learned

        return Learned(shape.max_positions, shape.width)

    def length_limit(self, shape: AttentionShape) -> Limit:
        return shape.max_positions, "max_positions"


@POSITIONS.register("rope")
class RotaryPositions(PositionScheme):
    """Queries and keys are rotated by their positions (Su et al. 2021)."""

    def build(self, shape: AttentionShape) -> "PositionEncoding":
        from compgen.models.positions import Rotary

        return Rotary()

    def check_shape(self, shape: AttentionShape) -> None:
        if shape.width // shape.heads % 2:
            raise InputError("rope turns pairs of channels, so width / heads must be even")


@POSITIONS.register("alibi")
class ALiBiPositions(PositionScheme):
    """Attention falls off linearly with distance (Press et al. 2022)."""

    def build(self, shape: AttentionShape) -> "PositionEncoding":
        from compgen.models.positions import ALiBi

        return ALiBi(shape.heads)


@POSITIONS.register("t5")
class T5Positions(PositionScheme):
    """A learned attention bias for each range of distances (Raffel et al. 2020)."""

    def build(self, shape: AttentionShape) -> "PositionEncoding":
        from compgen.models.positions import T5

        return T5(shape.heads, shape.causal)


@POSITIONS.register("fire")
class FIREPositions(PositionScheme):
    """An attention bias that a small network computes from the distance (Li et al. 2024)."""

    def build(self, shape: AttentionShape) -> "PositionEncoding":
        from compgen.models.positions import FIRE

        return FIRE(shape.heads)


@POSITIONS.register("randomized")
class RandomizedPositions(PositionScheme):
    """Sinusoids at a sorted random sample of a larger range of positions (Ruoss et al. 2023)."""

    is_random: ClassVar[bool] = True

    def build(self, shape: AttentionShape) -> "PositionEncoding":
        from compgen.models.positions import Randomized

        return Randomized(shape.max_positions, shape.position_range, shape.causal)

    def length_limit(self, shape: AttentionShape) -> Limit:
        if shape.causal:
            return shape.max_positions, "max_positions"
        return shape.position_range, "position_range"

    def check_shape(self, shape: AttentionShape) -> None:
        if shape.causal and shape.max_positions > shape.position_range:
            raise InputError(
                f"{shape.max_positions} places (max_positions) cannot be drawn from {shape.position_range}"
            )


@POSITIONS.register("none")
class NoPositions(PositionScheme):
    """No position signal."""

    def build(self, shape: AttentionShape) -> "PositionEncoding":
        from compgen.models.positions import PositionEncoding

        return PositionEncoding()
