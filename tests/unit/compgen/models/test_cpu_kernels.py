"""The faster dropout and linear layer, against the stock ones."""

import pytest
import torch

from compgen.models.layers import Dropout, Linear


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    first, second = (Dropout(0.2)(torch.ones(1001, 999)) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1.25], abs=1e-4)
    assert float(first.mean()) == pytest.approx(1, abs=0.003)
    assert float(((first == 0) & (second == 0)).float().mean()) == pytest.approx(0.04, abs=0.002)


def test_a_large_training_product_is_the_stock_layers():
    torch.manual_seed(0)
    ours = Linear(128, 256)
    stock = torch.nn.Linear(128, 256)
    tokens = torch.randn(300, 128, requires_grad=True)
    stock.load_state_dict(ours.state_dict())
    results = [
        (output := layer(tokens), *torch.autograd.grad(output.sin().sum(), [tokens, *layer.parameters()]))
        for layer in (ours, stock)
    ]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-5)
