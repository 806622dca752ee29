"""Make an external model's runs, refusing whatever would fail or mislead later."""

from dataclasses import replace
from pathlib import Path

from compgen.config.arms.expansion import Arm
from compgen.config.recipe import Recipe
from compgen.external.base import ExternalModel, ReplySource
from compgen.external.extract import NUMBER_RULES
from compgen.external.predictor import Judge, model_of
from compgen.store.run_spec import RunSpec
from compgen.training.rows import preamble
from generator.common.errors import InputError, SettingError
from generator.splits import SplitSet


def external_runs(arm: Arm, splits: SplitSet, study_folder: Path) -> tuple[list[RunSpec], list[ReplySource]]:
    """Return a run for each of the arm's seeds and its source of replies, having checked every row to be scored."""
    model = arm.recipe.model
    assert isinstance(model, ExternalModel)
    try:
        runs = [
            external_run(arm.model, replace(arm.recipe, model=model.for_run(index)), seed, splits)
            for index, seed in enumerate(arm.seeds)
        ]
        sources = [model_of(run).open(run, splits, study_folder) for run in runs]
        scored, *others = (source.splits for source in sources)
        for run, other in zip(runs[1:], others, strict=True):
            if other != scored:
                raise InputError(
                    f"the file of seed {runs[0].seed} answers {', '.join(scored)}, but that of seed {run.seed} answers "
                    f"{', '.join(other)}. `files` has one entry for each seed; put one seed's splits in a folder"
                )
        for name in scored:
            _check_rows(runs[0], splits, name)
    except InputError as error:
        raise SettingError(("models", arm.model), str(error)) from None
    return runs, sources


def external_run(name: str, recipe: Recipe, seed: int, splits: SplitSet) -> RunSpec:
    """Return one run, with the few-shot examples that its seed draws."""
    vocabulary = recipe.model.own_vocabulary(recipe.format.target_separator)
    assert vocabulary is not None
    return RunSpec(
        name, seed, recipe, vocabulary, 0, splits.hashes, preamble=preamble(recipe, vocabulary, splits, seed)
    )


def _check_rows(run: RunSpec, splits: SplitSet, name: str) -> None:
    judge = Judge(run)
    for row, problem in enumerate(splits.problems(name), 1):
        try:
            judge.format.text(problem)
            judge.with_gold(problem)
            if judge.model.rule in NUMBER_RULES and (reason := judge.misreads_gold(problem)):
                raise InputError(reason)
        except InputError as error:
            raise InputError(f"split {name}, row {row}: {error}") from None
