"""The GPT as Karpathy's NanoGPT starts it and ties it."""

import math

from torch import nn

from compgen.models.gpt import GPTModel
from compgen.models.gpt_settings import NanoGPT
from compgen.models.positions import Learned

_SPREAD = 0.02


class NanoGPTModel(GPTModel):
    def __init__(self, settings: NanoGPT, vocabulary_size: int, is_digit: list[bool] | None = None) -> None:
        super().__init__(settings, vocabulary_size, is_digit=is_digit)
        self.output.weight = self.stack.embedding.weight
        for name, module in self.stack.named_modules():
            if isinstance(module, nn.Linear | nn.Embedding | Learned):
                joins_stream = name.endswith((".output", ".contract"))
                nn.init.normal_(module.weight, std=_SPREAD / math.sqrt(2 * settings.layers if joins_stream else 1))
