"""A trained model and the rows that it is analysed on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from compgen.evaluation.predictor import Predictor
from compgen.evaluation.teacher_forcing import teacher_forced_batches
from compgen.nn.base import SequenceModel
from compgen.nn.batch import Batch
from compgen.vocabulary import Vocabulary
from generator.problem import Problem


class NotApplicable(Exception):
    """Why an analysis has nothing to say about this model or these rows."""


@dataclass(frozen=True)
class AnalysisContext:
    predictor: Predictor
    problems: Sequence[Problem]  # no input twice, in a seeded random order
    source: str  # where they are from

    @property
    def model(self) -> SequenceModel:
        return self.predictor.model

    @property
    def vocabulary(self) -> Vocabulary:
        return self.predictor.run.vocabulary

    def pair(self, problem: Problem) -> tuple[str, str]:
        form = self.predictor.run.recipe.format
        return form.prompt(problem), form.target(problem)

    def batches(self) -> Iterator[tuple[list[int], Batch]]:
        """The problems with their true targets, as evaluation would force them."""
        return teacher_forced_batches(self.predictor, list(map(self.pair, self.problems)))

    def unpadded_prompts(self) -> Iterator[tuple[list[int], Tensor]]:
        """Batches [B, S] of prompts of one length, with any preamble, and their problems' indices."""
        run = self.predictor.run
        by_length = defaultdict(list)
        for index, problem in enumerate(self.problems):
            ids = self.vocabulary.encode_prompt(run.preamble + self.pair(problem)[0])
            by_length[len(ids)].append((index, ids))
        size = self.predictor.writer.batch_size
        device = next(self.model.parameters()).device
        for group in by_length.values():
            for start in range(0, len(group), size):
                indices, rows = zip(*group[start : start + size], strict=True)
                yield list(indices), torch.tensor(rows, device=device)
