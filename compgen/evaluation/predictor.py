"""A model with its format, decoder and scorer: from problems to judged predictions."""

from collections.abc import Sequence
from typing import Any

import torch

from compgen.evaluation.writer import Writer
from compgen.models.base import SequenceModel
from compgen.study.run import Run
from compgen.vocabulary import split_tokens
from generator.problem import Problem
from generator.seeding import derive_seed

BATCH_SIZE = 256


def build_model(run: Run, device: torch.device) -> SequenceModel:
    """Initialised on the CPU, so that a seed gives the same starting weights on every device."""
    torch.manual_seed(derive_seed(run.seed, "weights"))
    return run.recipe.model.build_for(run.vocabulary).to(device)


class Predictor:
    def __init__(self, run: Run, model: SequenceModel, batch_size: int = BATCH_SIZE) -> None:
        self.run, self.model = run, model
        self.writer = Writer(model, run.vocabulary, self.token_budget([]), batch_size)

    def score(self, problems: Sequence[Problem], judged: bool = True, budget: int = 0) -> list[dict[str, Any]]:
        """One row per problem, as predictions.jsonl holds them. Unless `judged`, none is marked correct."""
        recipe = self.run.recipe
        self.writer.max_tokens = budget or self.token_budget(problems)
        outputs = recipe.decoder.decode(self.writer, [recipe.format.prompt(problem) for problem in problems])
        rows = []
        for problem, output in zip(problems, outputs, strict=True):
            answer = recipe.format.read_answer(output.text) if output.finished else None
            correct = judged and answer is not None and bool(recipe.scorer.is_correct(answer, problem))
            row = {"input": problem.input, "target": problem.answer, "prediction": answer, "correct": correct}
            rows.append({**row, "output": output.text, "facts": problem.facts})
            if judged and not correct and (fault := recipe.format.first_fault(problem, output.text)):
                rows[-1]["fault"] = fault
        return rows

    def token_budget(self, problems: Sequence[Problem]) -> int:
        """Generous, so that only a model that never stops is cut off, and never a right answer."""
        recipe, unit = self.run.recipe, self.run.vocabulary.unit
        needed = max((len(split_tokens(recipe.format.target(problem), unit)) for problem in problems), default=0)
        budget = recipe.decoder.max_tokens or max(2 * self.run.longest_target + 8, needed + 1)
        limit = recipe.model.target_limit()
        return min(budget, limit[0]) if limit else budget
