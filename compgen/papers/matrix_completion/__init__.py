"""Lee et al.'s baseline, which completes the table of sums as a matrix of rank two."""

from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from compgen.data.vocabulary import Vocabulary
from compgen.models.architecture import MODELS, Architecture
from compgen.train_config import TrainConfig
from generator.common.errors import InputError

if TYPE_CHECKING:
    from compgen.models.base import SequenceModel


@MODELS.register("matrix-completion")
class MatrixCompletionConfig(Architecture):
    """Fills in the table of sums from the cells that training shows, with no gradient steps."""

    required_parts: ClassVar[dict[str, str]] = {"format": "plain"}
    supports_bf16: ClassVar[bool] = False

    size: Annotated[int, Field(ge=2, le=1000)] = Field(default=100, description="operands are below this")

    def extra_supervision(self) -> list[str]:
        return ["a hand-written rule"]

    def check_training(self, train: TrainConfig) -> None:
        if train.epochs:
            raise InputError("this model takes no steps; give it `train: {epochs: 0}`")
        super().check_training(train)

    def build_for(self, vocabulary: Vocabulary) -> "SequenceModel":
        from .model import CompletionModel

        return CompletionModel(self.size, vocabulary)
