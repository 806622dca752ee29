"""Writes an answer from the vector at a tree's root."""

from torch import Tensor, nn

from compgen.nn.base import CachingModel


class SpellingModel(CachingModel):
    """A GRU spells the answer out. A subclass's `encode` gives its first state, [1, B, D]."""

    def __init__(self, vocabulary_size: int, size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, size)
        self.speller = nn.GRU(size, size, batch_first=True)
        self.output = nn.Linear(size, vocabulary_size)

    def decode(self, state: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        features, state = self.speller(self.embedding(tokens), state)
        return self.output(features), state
