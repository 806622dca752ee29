"""`train.fresh`: new rows from the training buckets for each epoch after the first."""

from itertools import cycle, islice
from random import Random

from compgen.study.run import Run
from compgen.study.survey import Survey
from compgen.training.batches import Batches, Examples
from generator.problem import Problem
from generator.seeding import derive_seed
from generator.splits import SplitSet
from generator.tasks import TASKS


class FreshRows:
    """An epoch's rows depend on the run's seed and the epoch alone, so a resumed run draws the same ones."""

    def __init__(self, run: Run, splits: SplitSet, stored: Batches) -> None:
        assert run.fresh_from
        self.run, self.stored, self.task = run, stored, TASKS.parse(run.fresh_from["settings"])
        self.held_out = {problem.input for name in splits.held_out for problem in splits.problems(name)}

    def problems(self, epoch: int) -> list[Problem]:
        seed = derive_seed(self.run.seed, "fresh", epoch)
        drawn = self.task.fresh_problems(seed, set(self.held_out))
        problems = [problem for problem in drawn if problem.input not in self.held_out]
        Random(seed).shuffle(problems)  # if some must be left over, it is not the last bucket's
        return problems

    def __call__(self, epoch: int) -> Batches:
        """As many examples as the stored split gives, so that every epoch has the same number of steps."""
        if not epoch:
            return self.stored
        recipe, vocabulary, problems = self.run.recipe, self.run.vocabulary, self.problems(epoch)
        survey = Survey(recipe, vocabulary)
        survey.add(problems, f"the fresh rows of epoch {epoch + 1}")
        survey.require_fit(recipe)
        pairs = list(islice(cycle(recipe.format.examples(problems)), len(self.stored)))
        return Examples(pairs, vocabulary, self.stored.device, recipe.format.marks_end)
