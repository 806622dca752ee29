"""Linear and MLP probes on one set of features, split by whole expression."""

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

from compgen.analysis.mlp import fit_and_predict
from compgen.metrics.intervals import ratio_interval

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
