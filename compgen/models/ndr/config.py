"""The settings of the Neural Data Router."""

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from compgen.models.architecture import MODELS, DropoutRate, Layers, Limit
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
    gate_hidden_dropout: DropoutRate = Field(default=0.0, description="dropout rate inside the gate's network")
    key_dropout: DropoutRate = Field(default=0.0, description="dropout rate on the attention's keys")
    attention_bias: Literal["all", "queries"] = Field(
        default="queries", description="which of the attention's projections have a bias"
    )
    init: Literal["pytorch", "xavier"] = Field(
        default="xavier", description="initial weights: PyTorch's defaults, or the authors' Xavier scheme"
    )
    end_tokens: bool = Field(default=True, description="put a start token before the input and an end token after it")
    head: Literal["gru", "linear"] = Field(
        default="gru", description="a GRU spells the answer out, or a linear layer gives its one token"
    )

    def target_limit(self) -> Limit:
        return (2, "the output length of `head: linear`") if self.head == "linear" else None

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from compgen.models.ndr.model import RouterModel

        return RouterModel(vocabulary_size, self)
