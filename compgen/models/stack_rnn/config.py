"""The settings of the stack RNN."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from compgen.models.architecture import MODELS, Architecture
from generator.common.settings import Width

if TYPE_CHECKING:
    from compgen.nn.base import SequenceModel


@MODELS.register("stack-rnn")
class StackRNNConfig(Architecture):
    """An RNN with a differentiable stack as its memory (Joulin and Mikolov 2015)."""

    supports_bf16: ClassVar[bool] = False  # many processors have no bf16 kernel for recurrent layers

    embedding: Width = Field(default=32, description="size of each token's embedding")
    hidden: Width = Field(default=256, description="size of the RNN's state")
    cell: Width = Field(default=8, description="size of each element of the stack")

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from compgen.models.stack_rnn.model import StackRNNModel

        return StackRNNModel(vocabulary_size, **self.model_dump())
