"""Position schemes that go by each digit's place in its number."""

from typing import TYPE_CHECKING, ClassVar

from compgen.models.architecture import Limit
from compgen.models.position_config import POSITIONS, AttentionShape, PositionScheme
from compgen.train_config import TrainConfig
from generator.common.errors import InputError
from generator.formats.base import DigitOrder, Format

if TYPE_CHECKING:
    from compgen.models.positions import PositionEncoding


class DigitPositions(PositionScheme):
    digit_order: ClassVar[DigitOrder]  # how numbers must be written for their places to line up
    suitable_format: ClassVar[str]
    looks_ahead: ClassVar[bool] = True  # whether a digit's id depends on the digits after it

    def extra_supervision(self) -> list[str]:
        return ["digit places"]

    def number_limit(self, shape: AttentionShape) -> Limit:
        return shape.max_positions - 1, "max_positions less one"

    def check_shape(self, shape: AttentionShape) -> None:
        if not shape.decoder_only:
            raise InputError("positions by digit place are for gpt, nanogpt and microgpt")

    def check_format(self, form: Format, has_preamble: bool) -> None:
        if form.digit_order not in (None, self.digit_order):
            raise InputError(
                f"{self.part_name} positions would not line up this format's digits; "
                f"give it `format: {self.suitable_format}`"
            )

    def check_training(self, train: TrainConfig) -> None:
        if self.looks_ahead and train.is_running_text:
            raise InputError(
                f"{self.part_name} positions look ahead within a prompt, so they cannot have windows or `loss: all`"
            )


@POSITIONS.register("coupled")
class CoupledPositions(DigitPositions):
    """Digits of the same significance share a position id (Cho et al. 2024)."""

    is_random: ClassVar[bool] = True
    digit_order: ClassVar[DigitOrder] = DigitOrder(answer_reversed=True)
    suitable_format: ClassVar[str] = "coupled"

    def build(self, shape: AttentionShape) -> "PositionEncoding":
        from .model import Coupled

        return Coupled(shape.max_positions, shape.width)


@POSITIONS.register("abacus")
class AbacusPositions(DigitPositions):
    """Each digit is numbered from the start of its own reversed number (McLeish et al. 2024)."""

    is_random: ClassVar[bool] = True
    digit_order: ClassVar[DigitOrder] = DigitOrder(operands_reversed=True, answer_reversed=True)
    suitable_format: ClassVar[str] = "abacus"
    looks_ahead: ClassVar[bool] = False

    def build(self, shape: AttentionShape) -> "PositionEncoding":
        from .model import Abacus

        return Abacus(shape.max_positions, shape.width)


@POSITIONS.register("significance")
class SignificancePositions(DigitPositions):
    """A digit is told its place, and whether it is in the left operand, the right one or the answer."""

    digit_order: ClassVar[DigitOrder] = DigitOrder()
    suitable_format: ClassVar[str] = "padded"
    merge_operands: ClassVar[bool] = False

    def build(self, shape: AttentionShape) -> "PositionEncoding":
        from .model import PlaceAndRole

        return PlaceAndRole(shape.max_positions, shape.width, self.merge_operands)

    def check_shape(self, shape: AttentionShape) -> None:
        super().check_shape(shape)
        if shape.window:
            raise InputError(f"{self.part_name} positions cannot have a window")

    def check_format(self, form: Format, has_preamble: bool) -> None:
        if has_preamble:
            raise InputError(
                f"{self.part_name} positions need the problem to stand alone, with no text or shots before it"
            )
        super().check_format(form, has_preamble)


@POSITIONS.register("symmetric")
class SymmetricPositions(SignificancePositions):
    """As `significance`, but the two operands are not told apart."""

    merge_operands: ClassVar[bool] = True
