"""Check every row against every model before any training, and fix each run's vocabulary."""

from dataclasses import replace
from typing import NamedTuple

from compgen.models.hub import PRETRAINED
from compgen.study.definition import Arm
from compgen.study.material import further_forms, passages, preamble, require_training_split, training_rows
from compgen.study.recipe import Recipe
from compgen.study.run import Run
from compgen.study.survey import Survey
from compgen.vocabulary import Vocabulary
from generator.errors import InputError, SettingError
from generator.problem import TRAIN, VALIDATION
from generator.seeding import digest
from generator.splits import SplitSet
from generator.tasks import Task


class _Surveyed(NamedTuple):
    survey: Survey  # of the training split and those that are scored
    trained_on: set[str]
    longest_target: int


class Preflight:
    """Makes the runs for one set of splits, reading it once per format."""

    def __init__(self, splits: SplitSet) -> None:
        self.splits = splits
        self._surveys: dict[str, _Surveyed] = {}

    def runs(self, arm: Arm, origins: list[Run] | None = None) -> list[Run]:
        """`origins` are the runs of the model that this one starts from."""
        recipe, splits, train = arm.recipe, self.splits, arm.recipe.train
        self._require_splits(arm)
        fresh_from = {"settings": arm.task.resolved(), "identity": arm.task.identity()} if train.fresh else None
        try:
            training_rows(splits, train)
            # Not checked when the study is read: a pretrained model knows its limit only from its own files.
            if train.windows and (limit := recipe.model.sequence_limit()) and train.windows > limit[0]:
                raise InputError(f"train.windows is {train.windows}, but {limit[1]} is only {limit[0]}")
            survey, trained_on, longest_target = self._survey(recipe, train.split)
            taught = self._further_material(recipe, survey.vocabulary)
            vocabulary = self._vocabulary(survey, trained_on | taught, origins[0].vocabulary if origins else None)
            text = splits.manifest["text"] if train.text else None
            common = Run(arm.model, 0, recipe, vocabulary, longest_target, splits.hashes, "", fresh_from, text=text)
            runs = [
                replace(common, seed=seed, preamble=preamble(recipe, vocabulary, splits, seed)) for seed in arm.seeds
            ]
            for run in runs:
                vocabulary.encode(run.preamble)
                survey.require_fit(recipe, run.preamble)
        except InputError as error:
            raise SettingError(("models", arm.model), str(error)) from None
        if not origins:
            return runs
        by_seed = {origin.seed: origin for origin in origins}
        pairs = [(run, by_seed[run.seed]) for run in runs]
        return [replace(run, origin={"run": origin.name, "identity": origin.identity}) for run, origin in pairs]

    def _require_splits(self, arm: Arm) -> None:
        recipe, hashes, train = arm.recipe, self.splits.hashes, arm.recipe.train
        if TRAIN not in hashes:
            raise SettingError(("data", "splits"), f"training needs a split named {TRAIN!r}")
        if VALIDATION not in hashes and train.epochs and (train.select == "best" or train.patience):
            raise SettingError(
                ("data", "splits"),
                f"choosing a checkpoint needs a split named {VALIDATION!r}; "
                "add one, or set train.select to last with no patience",
            )
        if train.fresh and type(arm.task).fresh_problems is Task.fresh_problems:
            raise SettingError(("models", arm.model), f"task {arm.task.part_name!r} cannot draw rows for train.fresh")
        if (recipe.format.tokens or self.splits.tokens) == "words":
            if train.fresh:
                raise SettingError(("models", arm.model), "fresh rows would bring unknown words; use character tokens")
            if recipe.decoder.has_preamble or train.text or recipe.model.number_limit():
                raise SettingError(("models", arm.model), "text, shots and digit places need character tokens")

    def _survey(self, recipe: Recipe, split: str, with_held_out: bool = True) -> _Surveyed:
        splits = self.splits
        unit = recipe.format.tokens or splits.tokens
        splitter = recipe.model.own_vocabulary(recipe.format.joint) or Vocabulary(unit, ())
        parts = recipe.format.identity(), recipe.scorer.identity()
        key = digest([parts, split, with_held_out, splitter.tokens, bool(recipe.model.number_limit())])
        if key not in self._surveys:
            survey = Survey(recipe, splitter)
            survey.add(splits.problems(split), f"split {split}")
            trained_on, longest_target = set(survey.tokens), survey.target.tokens
            for name in splits.held_out if with_held_out else ():
                survey.add(splits.problems(name), f"split {name}")
            self._surveys[key] = _Surveyed(survey, trained_on, longest_target)
        return self._surveys[key]

    def _further_material(self, recipe: Recipe, splitter: Vocabulary) -> set[str]:
        """Check what is trained on besides the rows in their format, and give its tokens."""
        train = recipe.train
        tokens = set("".join(passages(self.splits))) if train.text else set()
        for name in train.further_splits:
            require_training_split(self.splits, name)
            pack = self._survey(recipe, name, with_held_out=False)
            pack.survey.require_fit(recipe)
            tokens |= pack.trained_on
        for form, rows in further_forms(list(training_rows(self.splits, train)), train) if train.also else ():
            if splitter.unit == PRETRAINED and form.joint != recipe.format.joint:
                raise InputError("a pretrained model cannot mix `plain` with other formats; use `wrapped` in its place")
            survey = Survey(replace(recipe, format=form), splitter)
            survey.add(rows, f"split {train.split}")
            survey.require_fit(replace(recipe, decoder=recipe.decoder.model_copy(update={"max_tokens": None})))
            tokens |= survey.tokens.keys()
        return tokens

    def _vocabulary(self, survey: Survey, trained_on: set[str], inherited: Vocabulary | None) -> Vocabulary:
        """New words are what benchmarks such as COGS test. A new character is usually a fault in the file."""
        unit = survey.vocabulary.unit
        if unit == PRETRAINED:
            return survey.vocabulary
        further = survey.tokens if unit == "words" else survey.format.extra_characters + self.splits.characters
        vocabulary = Vocabulary.covering({*trained_on, *further}, unit)
        for character, place in survey.tokens.items() if unit != "words" else ():
            if character not in vocabulary.tokens:
                raise InputError(
                    f"{place} has the unknown character {character!r}, which no training row has; "
                    "mend the row or, if it is meant, list it in format.extra_characters"
                )
        if inherited and not (unit == inherited.unit and set(vocabulary.tokens) <= set(inherited.tokens)):
            raise InputError(
                "the model that it starts from lacks some of its tokens; "
                "give both the same format.tokens and format.extra_characters"
            )
        return inherited or vocabulary
