"""Linear and MLP probes on one set of features, split by whole expression."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from compgen.metrics.intervals import ratio_interval

LINEAR = "linear"
MLP = "mlp"
# the linear solver's iterations; the MLP's units, and its budget
_STEPS = 150
_HIDDEN = 64
_BATCHES = 1000
_BATCH = 128
Array = NDArray[Any]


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

    def probe(self, features: Array, kind: str, shuffled: bool = False) -> Score:
        """features [N, D]. `shuffled` fits to the labels in a random order."""
        labels = self.labels[self.is_fitted]
        scaler = StandardScaler().fit(features[self.is_fitted])
        labels = np.random.default_rng(0).permutation(labels) if shuffled else labels
        # One thread, as for a run: more would tie the score to the core count, and crawl on a busy machine.
        with threadpool_limits(1), warnings.catch_warnings():  # the budget is fixed, and alike for the controls
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            probe = self._estimator(kind, len(labels)).fit(scaler.transform(features[self.is_fitted]), labels)
        return self._score(probe.predict(scaler.transform(features[~self.is_fitted])))

    def majority(self) -> Score:
        """Of the commonest fitted label, or of their mean."""
        labels = self.labels[self.is_fitted]
        values, counts = np.unique(labels, return_counts=True)
        return self._score(
            np.full((~self.is_fitted).sum(), labels.mean() if self.is_regression else values[counts.argmax()])
        )

    def _estimator(self, kind: str, rows: int) -> Any:
        if kind == LINEAR:
            return Ridge() if self.is_regression else LogisticRegression(max_iter=_STEPS, tol=1e-3)
        batch = min(_BATCH, rows)
        return (MLPRegressor if self.is_regression else MLPClassifier)(
            hidden_layer_sizes=(_HIDDEN,),
            batch_size=batch,
            learning_rate_init=3e-3,
            max_iter=max(min(_BATCHES * batch // rows, 200), 3),
            random_state=0,
        )

    def _score(self, guesses: Array) -> Score:
        labels = self.labels[~self.is_fitted]
        groups = np.unique(self.groups[~self.is_fitted], return_inverse=True)[1]
        wholes = (labels - labels.mean()) ** 2 if self.is_regression else np.ones(len(labels))
        parts = wholes - (labels - guesses) ** 2 if self.is_regression else guesses == labels
        return Score(np.bincount(groups, parts), np.bincount(groups, wholes))
