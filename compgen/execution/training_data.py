"""From a run's training rows to its dataset, and to new rows for each epoch with `train.fresh`."""

from collections.abc import Iterator
from itertools import cycle, islice
from random import Random

import torch

from compgen.data.datasets import Seq2SeqDataset, TokenDataset
from compgen.recipe import RowCheck
from compgen.store.record import RunSpec
from compgen.store.training_rows import all_training_rows, further_forms, passages
from compgen.training.trainer import training_examples
from generator.common.seeding import derive_seed
from generator.overlap import SeenRows
from generator.problem import Problem, is_for_training
from generator.splits import SplitSet
from generator.tasks import TASKS


def training_dataset(run: RunSpec, splits: SplitSet, device: torch.device, with_facts: bool = False) -> TokenDataset:
    """Return all that a run trains on. `with_facts` keeps each example's facts, for a loss that reads them."""
    train = run.recipe.train
    rows = all_training_rows(splits, train, run.seed)
    forms = [(run.recipe.format, rows), *further_forms(rows, train)]
    return training_examples(forms, run, device, with_facts, passages(splits) if train.text else ())


def training_prompts(run: RunSpec, splits: SplitSet) -> set[str]:
    """Return the prompt of every example that any of the run's epochs can train on."""
    form = run.recipe.format
    prompts = {prompt for prompt, _ in form.examples(all_training_rows(splits, run.recipe.train, run.seed))}
    if run.fresh_from:
        resampler = EpochResampler(run, splits, training_dataset(run, splits, torch.device("cpu")))
        for epoch in range(1, run.recipe.train.epochs):
            examples = islice(form.examples(resampler.problems(epoch)), len(resampler.stored))
            prompts.update(prompt for prompt, _ in examples)
    return prompts


def rows_trained_on(run: RunSpec, splits: SplitSet, epochs: int) -> Iterator[Problem]:
    """Yield every row that a run was shown in its first `epochs`. Fresh ones are drawn again."""
    yield from all_training_rows(splits, run.recipe.train, run.seed)
    if run.fresh_from:
        fresh = FreshDraws(run, splits)
        for epoch in range(1, epochs):
            yield from fresh.problems(epoch)


class FreshDraws:
    """An epoch's rows depend on the run's seed and the epoch alone, so a resumed run draws the same ones."""

    def __init__(self, run: RunSpec, splits: SplitSet) -> None:
        assert run.fresh_from
        self.run = run
        self.task = TASKS.parse(run.fresh_from.settings)
        names = [name for name in run.fresh_from.avoids if not is_for_training(name)]
        held_out = [problem for name in names for problem in splits.problems(name)]
        self.taken = {problem.input for problem in held_out}
        self.held_out = SeenRows(held_out, splits.is_arithmetic and not run.recipe.train.fresh_overlap)

    def problems(self, epoch: int) -> list[Problem]:
        seed = derive_seed(self.run.seed, "fresh", epoch)
        drawn = self.task.resample_train(seed, set(self.taken))
        problems = [problem for problem in drawn if problem not in self.held_out]
        Random(seed).shuffle(problems)  # if some must be left over, it is not the last bucket's
        return problems


class EpochResampler(FreshDraws):
    """Gives the trainer each epoch's dataset. The first is the `stored` one."""

    def __init__(self, run: RunSpec, splits: SplitSet, stored: TokenDataset) -> None:
        super().__init__(run, splits)
        self.stored = stored

    def __call__(self, epoch: int) -> TokenDataset:
        """As many examples as the stored split gives, so that every epoch has the same number of steps."""
        if not epoch:
            return self.stored
        recipe = self.run.recipe
        vocabulary = self.run.vocabulary
        problems = self.problems(epoch)
        row_check = RowCheck(recipe, vocabulary)
        row_check.add(problems, f"the fresh rows of epoch {epoch + 1}")
        row_check.require_fit(recipe)
        pairs = list(islice(cycle(recipe.format.examples(problems)), len(self.stored)))
        dataset = Seq2SeqDataset(pairs, vocabulary, self.stored.device, recipe.format.uses_eos)
        if self.stored.facts is not None:
            dataset.facts = [problem.facts for problem in islice(cycle(problems), len(self.stored))]
        return dataset
