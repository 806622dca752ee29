"""Linear and MLP probes on one set of features, split by whole examples."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from compgen.metrics.statistics import ratio_interval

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


# Linear and MLP probes on one set of features, split by whole expression.


LINEAR = "linear"
MLP = "mlp"
_LINEAR_STEPS = 150
Array = NDArray[Any]


class Probe(NamedTuple):
    features: Array  # [N, D]
    shuffled: bool = False  # whether it is fitted to the labels in a random order


@dataclass(frozen=True)
class Score:
    """Accuracy or R squared, as sums over each scored expression."""

    parts: Array
    wholes: Array

    @property
    def mean(self) -> float:
        return float(self.parts.sum() / self.wholes.sum())

    def interval(self) -> tuple[float, float] | tuple[None, None]:
        return ratio_interval(self.parts, self.wholes)

    def minus(self, other: "Score") -> "Score":
        return Score(self.parts - other.parts, self.wholes)


@dataclass(frozen=True)
class Question:
    """`labels`, `groups` and `is_fitted` are [N]: each token's target, its expression, and its side of the split."""

    labels: Array
    groups: Array
    is_fitted: Array
    is_regression: bool = False

    @property
    def can_be_asked(self) -> bool:
        return all(len(set(self.labels[side])) > 1 for side in (self.is_fitted, ~self.is_fitted))

    def scores(self, kind: str, probes: Sequence[Probe]) -> list[Score]:
        """Fit and score linear or MLP probes whose features have one width."""
        labels = self.labels[self.is_fitted]
        shuffled = np.random.default_rng(0).permutation(labels)
        targets = np.stack([shuffled if probe.shuffled else labels for probe in probes])
        scaled = np.stack(
            [StandardScaler().fit(probe.features[self.is_fitted]).transform(probe.features) for probe in probes]
        )
        guess = self._linear_guesses if kind == LINEAR else self._mlp_guesses
        return list(map(self._score, guess(scaled[:, self.is_fitted], targets, scaled[:, ~self.is_fitted])))

    def majority(self) -> Score:
        """Of the commonest fitted label, or of their mean."""
        labels = self.labels[self.is_fitted]
        values, counts = np.unique(labels, return_counts=True)
        return self._score(
            np.full((~self.is_fitted).sum(), labels.mean() if self.is_regression else values[counts.argmax()])
        )

    def _linear_guesses(self, fitted: Array, targets: Array, asked: Array) -> Array:
        """fitted [K, N, D], targets [K, N], asked [K, M, D] -> [K, M]."""
        model = Ridge() if self.is_regression else LogisticRegression(max_iter=_LINEAR_STEPS, tol=1e-3)
        # One thread, as for a run: more would tie the score to the core count, and crawl on a busy machine.
        with threadpool_limits(1), warnings.catch_warnings():  # the budget is fixed, and alike for the controls
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            return np.stack([model.fit(fitted[k], targets[k]).predict(asked[k]) for k in range(len(fitted))])

    def _mlp_guesses(self, fitted: Array, targets: Array, asked: Array) -> Array:
        """As `_linear_guesses`."""
        classes = np.unique(targets)
        labels = torch.tensor(targets.astype(np.float32) if self.is_regression else classes.searchsorted(targets))
        guesses = fit_and_predict(torch.tensor(fitted).float(), labels, torch.tensor(asked).float()).numpy()
        return guesses if self.is_regression else classes[guesses]

    def _score(self, guesses: Array) -> Score:
        labels = self.labels[~self.is_fitted]
        groups = np.unique(self.groups[~self.is_fitted], return_inverse=True)[1]
        wholes = (labels - labels.mean()) ** 2 if self.is_regression else np.ones(len(labels))
        parts = wholes - (labels - guesses) ** 2 if self.is_regression else guesses == labels
        return Score(np.bincount(groups, parts), np.bincount(groups, wholes))
