"""What guessing scores: the published study's four baselines, by exact match, from the split `train`."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from generator.problem import TRAIN, Problem
from generator.splits import SplitSet

_INTEGER = re.compile("0|-?[1-9][0-9]*")
# The nearest rows of a split cost about a second at this many character steps; past it, a sample is scored.
_WORK = 300_000_000
_WORD_BITS = 64
_FEWEST_ROWS = 20
_CELLS = 4_000_000


def chance_baselines(splits: SplitSet) -> dict[str, dict[str, Any]]:
    """By split that is not for training. With no training rows, there is nothing to guess from."""
    if TRAIN not in splits.hashes:
        return {}
    guesser = ChanceBaselines([Problem(row.input, row.answer) for row in splits.problems(TRAIN)])
    return {name: guesser.score(list(splits.problems(name))) for name in splits.held_out}


class ChanceBaselines:
    def __init__(self, training: Sequence[Problem]) -> None:
        self.inputs = [row.input for row in training]
        self.answers = [row.answer for row in training]
        self.constant = Counter(self.answers).most_common(1)[0][0]
        self.characters = Counter("".join(self.answers))
        self._symbols = self.characters.total() + len(training)  # each answer has an end
        self._are_integers = all(map(_INTEGER.fullmatch, self.answers))

    def score(self, problems: Sequence[Problem]) -> dict[str, Any]:
        answers = [row.answer for row in problems]
        sample = self._affordable(problems)
        return {
            "n": len(problems),
            "constant": answers.count(self.constant) / len(answers),
            "uniform": fmean(map(self._uniform, answers)),
            "unigram": fmean(map(self._unigram, answers)),
            "nearest": self._nearest(sample) if sample else None,
            "nearest_n": len(sample),
        }

    def _uniform(self, answer: str) -> float:
        """A guess among the integers, or failing that the texts, of the answer's length."""
        if not (self._are_integers and _INTEGER.fullmatch(answer)):
            return max(len(self.characters), 1) ** -len(answer) * (set(answer) <= self.characters.keys())
        return 0.1 if len(answer) == 1 else 10.0 ** (2 - len(answer)) / 99

    def _unigram(self, answer: str) -> float:
        counts = [*map(self.characters.__getitem__, answer), len(self.answers)]
        return math.prod(count / self._symbols for count in counts)

    def _affordable(self, problems: Sequence[Problem]) -> Sequence[Problem]:
        words = math.ceil(fmean(len(row.input) for row in problems) / _WORD_BITS)
        rows = _WORK // max(words * sum(map(len, self.inputs)), 1)
        return problems[:: math.ceil(len(problems) / rows)] if rows >= min(_FEWEST_ROWS, len(problems)) else []

    def _nearest(self, problems: Sequence[Problem]) -> float:
        """The answer of the training row at the least edit distance; the first, if several tie."""
        step = max(_CELLS // len(self.inputs), _FEWEST_ROWS)
        guesses = []
        for start in range(0, len(problems), step):
            inputs = [row.input for row in problems[start : start + step]]
            guesses += cdist(inputs, self.inputs, scorer=Levenshtein.distance).argmin(axis=1).tolist()
        return fmean(self.answers[guess] == row.answer for guess, row in zip(guesses, problems, strict=True))
