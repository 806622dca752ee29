"""Many small MLPs, fitted as one batch. Fitted one at a time, they would spend most of their time on overhead."""

import math

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

_HIDDEN = 64
_STEPS = 1000
_MOST_PASSES = 200
_BATCH = 128
_LEARNING_RATE = 3e-3


@torch.enable_grad()
def fit_and_predict(fitted: Tensor, labels: Tensor, asked: Tensor) -> Tensor:
    """Fit K MLPs of one hidden layer. All start from the same weights, and meet their rows in the same order.

    Args:
        fitted: [K, N, D], each MLP's features of the rows to fit.
        labels: [K, N]. Floats are regressed on, and integers are classes counted from 0.
        asked: [K, M, D], each MLP's features of the rows to predict.

    Returns:
        The predicted numbers or classes, [K, M].
    """
    count, rows, width = fitted.shape
    fitted = fitted.contiguous()  # or taking each batch would copy all of it
    is_regression = labels.is_floating_point()
    rng = torch.Generator().manual_seed(0)
    outputs = 1 if is_regression else int(labels.max()) + 1
    weights = [*_layer(count, width, _HIDDEN, rng), *_layer(count, _HIDDEN, outputs, rng)]

    def forward(features: Tensor) -> Tensor:
        first, first_bias, second, second_bias = weights
        return torch.baddbmm(second_bias, second, torch.baddbmm(first_bias, first, features.mT).relu())

    passes = min(math.ceil(_STEPS * _BATCH / rows), _MOST_PASSES)
    order = [batch for _ in range(passes) for batch in torch.randperm(rows, generator=rng).split(_BATCH)]
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    steps = [torch.zeros(()) for _ in weights]
    for batch in order:
        logits = forward(fitted.index_select(1, batch))  # [K, outputs, B]
        if is_regression:
            loss = functional.mse_loss(logits[:, 0], labels[:, batch], reduction="sum")
        else:
            loss = functional.cross_entropy(logits, labels[:, batch], reduction="sum")
        gradients = list(torch.autograd.grad(loss / len(batch), weights))
        with torch.no_grad():
            adam(
                weights,
                gradients,
                means,
                squares,
                [],
                steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=_LEARNING_RATE,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
    logits = forward(asked).detach()
    return logits[:, 0] if is_regression else logits.argmax(dim=1)


def _layer(count: int, inputs: int, outputs: int, rng: torch.Generator) -> list[Tensor]:
    """Xavier's uniform weights [count, outputs, inputs] and biases [count, outputs, 1]."""
    bound = math.sqrt(6 / (inputs + outputs))
    drawn = (torch.empty(outputs, columns).uniform_(-bound, bound, generator=rng) for columns in (inputs, 1))
    return [each.repeat(count, 1, 1).requires_grad_() for each in drawn]
