"""The settings of the Neural Data Router."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from compgen.models.architecture import MODELS, DropoutRate, Layers
from compgen.models.attention_config import MultiHeadConfig
from generator.common.settings import Width

if TYPE_CHECKING:
    from compgen.nn.base import SequenceModel


@MODELS.register("ndr")
class DataRouterConfig(MultiHeadConfig):
    """One gated layer with geometric attention, applied many times (Csordás et al. 2022)."""

    supports_bf16: ClassVar[bool] = False  # many processors have no bf16 kernel for recurrent layers

    width: Width = 256
    heads: Width = 4
    steps: Layers = Field(default=15, description="times that the shared layer is applied")
    feedforward: Width | None = Field(default=None, description="size of the feedforward layer; null is 4 times width")
    dropout: DropoutRate = Field(
        default=0.5, description="dropout rate after attention and inside the feedforward layer"
    )
    gate_dropout: DropoutRate = Field(default=0.1, description="chance in training that a token skips a step")

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from compgen.models.ndr.model import RouterModel

        return RouterModel(vocabulary_size, **self.model_dump() | {"feedforward": self.feedforward or 4 * self.width})
