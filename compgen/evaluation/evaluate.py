"""Which rows a trained run is scored on, and what is kept of each."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import torch

from compgen.evaluation.model_checks import check_invariances
from compgen.evaluation.predictor import Predictor
from compgen.evaluation.teacher_forcing import add_confidence
from compgen.metrics.diagnostic import Diagnostic, annotate_rows, annotators
from compgen.metrics.measures import Row
from compgen.metrics.slices import GRIDS, grid_cell
from compgen.store.record import RunRecord
from compgen.training.data import training_prompts
from compgen.training.rows import passages, training_parts
from generator.common.registry import is_built_in
from generator.common.seeding import derive_seed
from generator.problem import TRAIN, VALIDATION, Problem
from generator.splits import SplitSet
from generator.tasks import TASKS
from generator.tasks.adoption import spelling_of
from generator.tasks.base import can_normalize

_SPELLING_ROWS = 2000


class Evaluator:
    """Scores a trained run on its training rows and on every held-out split."""

    def __init__(self, predictor: Predictor, splits: SplitSet, diagnostics: Sequence[Diagnostic] = ()) -> None:
        self.predictor = predictor
        self.splits = splits
        predictor.training_prompts = cache(partial(training_prompts, predictor.run, splits))
        predictor.held_out_passages = partial(passages, splits, held_out=True)
        self.diagnostics = diagnostics
        self.trained_on = training_parts(splits, predictor.run.recipe.train, predictor.run.seed)
        self.constant = Counter(problem.answer for problem in self.trained_on[TRAIN]).most_common(1)[0][0]
        self.split_names = [*self.trained_on, *splits.held_out]

    def facts(self, origin: RunRecord | None) -> dict[str, Any]:
        """For run.json. `origin` is that of the run that this one started from."""
        cells = {}
        for grid in GRIDS:
            own = {grid_cell(row.facts, grid) for rows in self.trained_on.values() for row in rows}
            earlier = origin.trained_cells.get(" ".join(grid), []) if origin else []
            cells[" ".join(grid)] = sorted({*filter(None, own), *earlier})
        data = self.splits.manifest["data"]
        task = TASKS.parts.get(data["task"])
        schemes = self.predictor.run.recipe.model.position_schemes()
        is_ours = all(is_built_in(type(part)) for part in (self.predictor.model, *schemes))
        return {
            **({} if is_ours else {"breaches": check_invariances(self.predictor, self.trained_on[TRAIN])}),
            "constant_answer": self.constant,
            "spelling": spelling_of(row.input for row in sample(self.trained_on[TRAIN], _SPELLING_ROWS)),
            "arithmetic": self.splits.is_arithmetic,
            "modulus": data.get("modulus") if task and is_built_in(task) else None,
            "task": data["task"],
            "task_normalizes": task and can_normalize(task),
            "columns": data["columns"] if data["task"] == "files" and "columns" in data else {},
            "trained_cells": cells,
            "annotated_by": annotators(self.diagnostics),
        }

    def rows(self, name: str) -> list[Row]:
        predictor = self.predictor
        recipe = self.predictor.run.recipe
        is_trained = name in self.trained_on
        problems = (
            sample(self.trained_on[name], recipe.train.scored_rows) if is_trained else list(self.splits.problems(name))
        )
        rows = [
            {"split": name, **row, "constant_correct": bool(recipe.scorer.is_correct(self.constant, problem))}
            for problem, row in zip(problems, predictor.score(problems), strict=True)
        ]
        if not is_trained:
            add_confidence(predictor, problems, rows)
            with torch.no_grad():
                for diagnostic in self.diagnostics:
                    annotate_rows(diagnostic, predictor, name, problems, rows)
        return rows


def watched_rows(splits: SplitSet, count: int) -> dict[str, list[Problem]]:
    names = [name for name in splits.held_out if count and name != VALIDATION]
    return {name: sample(list(splits.problems(name)), count) for name in names}


def sample(problems: list[Problem], count: int) -> list[Problem]:
    """The same rows for every run, in their order."""
    rng = torch.Generator().manual_seed(derive_seed(0, "scored training rows"))
    rows = torch.randperm(len(problems), generator=rng)[:count]
    return [problems[row] for row in sorted(rows.tolist())]
