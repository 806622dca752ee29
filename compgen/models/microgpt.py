"""The GPT as Karpathy's microGPT starts it: its one norm outside the layers is on the embeddings."""

from torch import nn

from compgen.models.gpt import GPTModel
from compgen.models.gpt_settings import MicroGPT

_SPREAD = 0.08


class MicroGPTModel(GPTModel):
    def __init__(self, settings: MicroGPT, vocabulary_size: int, is_digit: list[bool] | None = None) -> None:
        super().__init__(settings, vocabulary_size, is_digit=is_digit)
        self.stack.embedding_norm, self.stack.norm = self.stack.norm, self.stack.embedding_norm
        for weight in self.parameters():
            nn.init.normal_(weight, std=_SPREAD)
