"""The faster dropout."""

import pytest
import torch

from compgen.models.layers import Dropout


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    first, second = (Dropout(0.2)(torch.ones(1001, 999)) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1.25], abs=1e-4)
    assert float(first.mean()) == pytest.approx(1, abs=0.003)
    assert float(((first == 0) & (second == 0)).float().mean()) == pytest.approx(0.04, abs=0.002)
