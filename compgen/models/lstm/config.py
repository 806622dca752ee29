"""The settings of the LSTM encoder-decoder."""

from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from compgen.models.architecture import MODELS, Architecture, DropoutRate, Layers, Limit
from compgen.train_config import TrainConfig
from generator.common.errors import InputError
from generator.common.registry import is_built_in
from generator.common.settings import Length, Width

if TYPE_CHECKING:
    from compgen.nn.base import SequenceModel


@MODELS.register("lstm")
class LSTMConfig(Architecture):
    """A bidirectional LSTM reads the prompt, and an LSTM writes the target."""

    supports_bf16: ClassVar[bool] = False  # many processors have no bf16 kernel for recurrent layers

    embedding: Width = Field(default=128, description="size of each token's embedding")
    hidden: Width = Field(default=128, description="state size of each encoder direction; the decoder's is twice this")
    layers: Layers = Field(default=1, description="layers in the encoder, and in the decoder")
    dropout: DropoutRate = Field(
        default=0.1, description="dropout rate on embeddings, between layers and before the output"
    )
    source_width: Length | None = Field(
        default=None, description="pad every prompt to this length and read the padding too; null reads none"
    )
    attention: bool = Field(default=True, description="whether the decoder attends to the encoder's states")
    thinking_steps: Annotated[int, Field(ge=0, le=10_000)] = Field(
        default=0, description="blank decoder steps before the answer"
    )

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from compgen.models.lstm.model import LSTMModel

        return LSTMModel(vocabulary_size, **self.model_dump())

    def source_limit(self) -> Limit:
        return (self.source_width, "source_width") if self.source_width else None

    def supports_stacking(self) -> bool:
        return is_built_in(type(self))

    def check_training(self, train: TrainConfig) -> None:
        if train.cuda_graph and not self.source_width:
            raise InputError("a CUDA graph needs a fixed source_width; give the model `train: {cuda_graph: false}`")
        super().check_training(train)
