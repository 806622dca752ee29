"""Batched generation."""

import pytest
import torch
from small_models import (
    TEXTS,
    VOCABULARY,
)

from compgen.decoding.generation import TextGenerator
from compgen.models.base import SequenceModel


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
    assert [output.text for output in TextGenerator(BatchSensitive(), VOCABULARY, 5, 64).generate(TEXTS)] == ["0"] * 4


class TiesAtSteps(SequenceModel):
    """Each of its 6 digits depends on those before. At `ties` two all but tie, and at `tipped` a batch tips them."""

    def __init__(self, ties, tipped):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(1))
        self.ties = ties
        self.tipped = tipped
        self.steps_alone = 0

    def forward(self, source, prefix):
        self.steps_alone += len(source) == 1
        step = prefix.shape[1] - 1
        digit = (source.sum(dim=1) + prefix.sum(dim=1)) % 9
        rows = torch.arange(len(source))
        logits = torch.zeros(*prefix.shape, 20)
        logits[rows, -1, 3 + digit] = 5
        if step in self.ties:
            logits[rows, -1, 4 + digit] = 5 + (1e-5 if step in self.tipped and len(source) > 1 else -1e-5)
        if step == 6:
            logits[:, -1, 2] = 9
        return logits


@pytest.mark.parametrize(
    ("ties", "tipped"), [([0], []), ([0], [0]), ([1, 4], []), ([1, 4], [1]), ([1, 4], [4]), ([5], [5])]
)
def test_a_row_gets_its_own_output_wherever_its_near_ties_are(ties, tipped):
    model = TiesAtSteps(ties, tipped)
    alone = TextGenerator(model, VOCABULARY, 9, 1).generate(TEXTS)
    assert TextGenerator(model, VOCABULARY, 9, 3).generate(TEXTS) == alone
    assert TextGenerator(model, VOCABULARY, 9, 64).generate(TEXTS[::-1]) == alone[::-1]


def test_a_row_that_agrees_with_its_batch_is_decoded_again_only_up_to_its_last_near_tie():
    model = TiesAtSteps(ties=[0, 2], tipped=[])
    TextGenerator(model, VOCABULARY, 9, 64).generate(TEXTS)
    assert model.steps_alone == 3 * len(TEXTS)


class Scaled(TiesAtSteps):
    """Its two likeliest first digits are 0.0005 apart, and its largest logit is `size`."""

    def __init__(self, size):
        super().__init__(ties=[], tipped=[])
        self.size = size

    def forward(self, source, prefix):
        logits = super().forward(source, prefix) * self.size / 5
        if prefix.shape[1] == 1:
            logits[:, -1, 19] = self.size - 5e-4
        return logits


@pytest.mark.parametrize(("size", "steps_alone"), [(0.2, 0), (20, len(TEXTS))])
def test_a_gap_is_a_near_tie_only_among_large_logits(size, steps_alone):
    model = Scaled(size)
    TextGenerator(model, VOCABULARY, 9, 64).generate(TEXTS)
    assert model.steps_alone == steps_alone


def test_an_output_that_never_ends_is_unfinished():
    assert [output.finished for output in TextGenerator(BatchSensitive(), VOCABULARY, 1, 64).generate(TEXTS[:1])] == [
        False
    ]
