"""The settings of the models that repeat one cell: the LSTM, the stack RNN and the Neural Data Router."""

from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from compgen.models.architecture import MODELS, Architecture, DropoutRate, Layers, Limit
from compgen.models.transformer_config import MultiHeadConfig
from compgen.train_config import TrainConfig
from generator.common.errors import InputError
from generator.common.registry import is_built_in
from generator.common.settings import Length, Width

if TYPE_CHECKING:
    from compgen.models.base import SequenceModel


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
        from compgen.models.recurrent import LSTMModel

        return LSTMModel(vocabulary_size, **self.model_dump())

    def source_limit(self) -> Limit:
        return (self.source_width, "source_width") if self.source_width else None

    def supports_stacking(self) -> bool:
        return is_built_in(type(self))

    def check_training(self, train: TrainConfig) -> None:
        if train.cuda_graph and not self.source_width:
            raise InputError("a CUDA graph needs a fixed source_width; give the model `train: {cuda_graph: false}`")
        super().check_training(train)


@MODELS.register("stack-rnn")
class StackRNNConfig(Architecture):
    """An RNN with a differentiable stack as its memory (Joulin and Mikolov 2015)."""

    supports_bf16: ClassVar[bool] = False  # many processors have no bf16 kernel for recurrent layers

    embedding: Width = Field(default=32, description="size of each token's embedding")
    hidden: Width = Field(default=256, description="size of the RNN's state")
    cell: Width = Field(default=8, description="size of each element of the stack")

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from compgen.models.recurrent import StackRNNModel

        return StackRNNModel(vocabulary_size, **self.model_dump())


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
        from compgen.models.ndr import RouterModel, RouterOptions

        options = {option.name: getattr(self, option.name) for option in fields(RouterOptions)}
        return RouterModel(vocabulary_size, RouterOptions(**options))
