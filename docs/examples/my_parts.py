"""A task, a format and a model."""

import random

import torch
from torch import nn

import compgen


@compgen.TASKS.register("sorting")
class Sorting(compgen.Task):
    digits: int = 3

    def make_splits(self):
        texts = [f"{number:0{self.digits}}" for number in range(10**self.digits)]
        random.Random(0).shuffle(texts)
        problems = [compgen.Problem(text, "".join(sorted(text)), {"distinct": len(set(text))}) for text in texts]
        yield compgen.Split("train", problems[200:])
        yield compgen.Split("val", problems[:100])
        yield compgen.Split("test", problems[100:200])


@compgen.FORMATS.register("backwards")
class Backwards(compgen.Format):
    def target(self, problem):
        return problem.answer[::-1]

    def read_answer(self, output):
        return output[::-1]


class GRUModel(compgen.SequenceModel):
    def __init__(self, vocabulary_size, width):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.encoder = nn.GRU(width, width, batch_first=True)
        self.decoder = nn.GRU(width, width, batch_first=True)
        self.output = nn.Linear(width, vocabulary_size)

    def forward(self, source, prefix):
        states, _ = self.encoder(self.embedding(source))
        last = states[torch.arange(len(source)), (source != 0).sum(1) - 1]
        return self.output(self.decoder(self.embedding(prefix), last[None])[0])


@compgen.MODELS.register("gru")
class GRU(compgen.Architecture):
    width: int = 64

    def build(self, vocabulary_size):
        return GRUModel(vocabulary_size, self.width)
