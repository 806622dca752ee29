"""A model with its format, decoder and scorer: from problems to judged predictions."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from compgen.decoding.generation import TextGenerator
from compgen.decoding.output import Output
from compgen.nn.base import SequenceModel
from compgen.store.run_spec import RunSpec
from compgen.training.devices import move_to
from generator.common.seeding import derive_seed
from generator.derived_facts import with_derived_facts
from generator.problem import Problem

BATCH_SIZE = 256


def build_model(run: RunSpec, device: torch.device) -> SequenceModel:
    """Initialised on the CPU, so that a seed gives the same starting weights on every device."""
    torch.manual_seed(derive_seed(run.seed, "weights"))
    return move_to(run.recipe.model.build_for(run.vocabulary), device)


class Predictor:
    def __init__(self, run: RunSpec, model: SequenceModel, batch_size: int = BATCH_SIZE) -> None:
        self.run = run
        self.model = model
        # These two are set while a run's own splits are scored.
        self.training_prompts: Callable[[], set[str]] | None = None
        self.held_out_passages: Callable[[], list[str]] | None = None
        batch_size = min(batch_size, run.recipe.model.largest_batch or batch_size)
        up_to_end = run.recipe.format.up_to_end if run.vocabulary.is_fixed else None
        self.writer = TextGenerator(model, run.vocabulary, self.token_budget([]), batch_size, up_to_end)

    def score(self, problems: Sequence[Problem], judged: bool = True, budget: int = 0) -> list[dict[str, Any]]:
        """One row per problem, as predictions.jsonl holds them. Unless `judged`, none is marked correct."""
        recipe = self.run.recipe
        self.writer.max_tokens = budget or self.token_budget(problems)
        prompts = [self.run.preamble + recipe.format.prompt(problem) for problem in problems]
        outputs = list(map(self._ended, recipe.decoder.decode(self.writer, prompts)))
        rows = []
        for problem, output in zip(problems, outputs, strict=True):
            answer = recipe.format.read_answer(output.text) if output.finished else None
            correct = judged and answer is not None and bool(recipe.scorer.is_correct(answer, problem))
            row = {"input": problem.input, "target": problem.answer, "prediction": answer, "correct": correct}
            rows.append({**row, "output": output.text, "facts": with_derived_facts(problem.input, problem.facts)})
            if judged and not correct and (fault := recipe.format.classify_error(problem, output.text)):
                rows[-1]["fault"] = fault
        return rows

    def _ended(self, output: Output) -> Output:
        """A pretrained model may end its answer with a line break and write on, as text does."""
        text = self.writer.up_to_end(output.text) if self.writer.up_to_end else None
        return output if text is None else Output(text)

    def token_budget(self, problems: Sequence[Problem]) -> int:
        """Generous, so that only a model that never stops is cut off, and never a right answer."""
        recipe = self.run.recipe
        split = self.run.vocabulary.split
        needed = max((len(split(recipe.format.target(problem))) for problem in problems), default=0)
        budget = recipe.decoder.max_tokens or max(2 * self.run.longest_target + 8, needed + 1)
        limit = recipe.model.target_limit()
        return min(budget, limit[0]) if limit else budget
