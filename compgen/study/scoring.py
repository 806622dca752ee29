"""Which rows a trained run is scored on, and what is kept of each."""

from collections import Counter
from typing import Any

import torch

from compgen.evaluation.contract import breaches
from compgen.evaluation.forced import add_confidence, add_forced_digits
from compgen.evaluation.predictor import Predictor
from compgen.evaluation.slot_edits import add_slot_edits
from compgen.report.tally import GRIDS, grid_cell
from compgen.study.material import training_parts
from compgen.study.run import Row
from generator.digits.cascades import HARD_SPLITS
from generator.parts import is_built_in
from generator.problem import TRAIN, VALIDATION, Problem
from generator.seeding import derive_seed
from generator.splits import SplitSet


class Scoring:
    def __init__(self, predictor: Predictor, splits: SplitSet) -> None:
        self.predictor, self.splits = predictor, splits
        self.trained_on = training_parts(splits, predictor.run.recipe.train, predictor.run.seed)
        self.constant = Counter(problem.answer for problem in self.trained_on[TRAIN]).most_common(1)[0][0]
        self.split_names = [*self.trained_on, *splits.held_out]

    def facts(self, origin: dict[str, Any]) -> dict[str, Any]:
        """For run.json. `origin` is that of the run that this one started from."""
        cells = {}
        for grid in GRIDS:
            own = {grid_cell(row.facts, grid) for rows in self.trained_on.values() for row in rows}
            earlier = origin.get("trained_cells", {}).get(" ".join(grid), [])
            cells[" ".join(grid)] = sorted({*filter(None, own), *map(tuple, earlier)})
        data = self.splits.manifest["data"]
        is_ours = is_built_in(type(self.predictor.model))
        return {
            **({} if is_ours else {"breaches": breaches(self.predictor, self.trained_on[TRAIN])}),
            "constant_answer": self.constant,
            "example_input": self.trained_on[TRAIN][0].input,
            "task": data["task"],
            "columns": data.get("columns", {}),
            "trained_cells": cells,
        }

    def rows(self, name: str) -> list[Row]:
        predictor, recipe = self.predictor, self.predictor.run.recipe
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
            add_forced_digits(predictor, problems, rows)
            add_slot_edits(predictor, problems, rows, with_swaps=name in HARD_SPLITS)
        return rows


def watched_rows(splits: SplitSet, count: int) -> dict[str, list[Problem]]:
    names = [name for name in splits.held_out if count and name != VALIDATION]
    return {name: sample(list(splits.problems(name)), count) for name in names}


def sample(problems: list[Problem], count: int) -> list[Problem]:
    """The same rows for every run, in their order."""
    stream = torch.Generator().manual_seed(derive_seed(0, "scored training rows"))
    rows = torch.randperm(len(problems), generator=stream)[:count]
    return [problems[row] for row in sorted(rows.tolist())]
