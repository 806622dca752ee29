"""A whole causal model."""

from torch import nn

import compgen


class LanguageModel(compgen.CausalModel):
    def __init__(self, vocabulary_size, width):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.rnn = nn.RNN(width, width, batch_first=True)
        self.output = nn.Linear(width, vocabulary_size)

    def forward(self, tokens):
        return self.output(self.rnn(self.embedding(tokens))[0])


@compgen.MODELS.register("my-lm")
class MyLM(compgen.Architecture):
    is_causal = True  # so that it can label every token, and be given examples in its prompt
    width: int = 32

    def build(self, vocabulary_size):
        return LanguageModel(vocabulary_size, self.width)
