"""Batched generation."""

import torch
from small_models import (
    TEXTS,
    VOCABULARY,
)

from compgen.decoding.generation import TextGenerator
from compgen.nn.base import SequenceModel


class BatchSensitive(SequenceModel):
    """Two digits all but tie, and the batch's size tips them, as rounding can."""

    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(1))

    def forward(self, source, prefix):
        logits = torch.zeros(*prefix.shape, 20)
        logits[:, 0, 3] = 5
        logits[:, 0, 4] = 5 + 1e-5 * (len(source) - 1.5)
        logits[:, 1:, 2] = 5
        return logits


def test_close_calls_are_settled_as_in_a_batch_of_one():
    assert [output.text for output in TextGenerator(BatchSensitive(), VOCABULARY, 5, 64).write(TEXTS)] == ["0"] * 4


def test_an_output_that_never_ends_is_unfinished():
    assert [output.finished for output in TextGenerator(BatchSensitive(), VOCABULARY, 1, 64).write(TEXTS[:1])] == [
        False
    ]
