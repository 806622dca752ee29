"""Check every row against every model before any training, and fix each run's vocabulary."""

from dataclasses import replace
from typing import NamedTuple

from compgen.config.arms.expansion import Arm
from compgen.config.recipe import Recipe
from compgen.store.record import FreshRows
from compgen.store.run_spec import RunSpec
from compgen.training.row_check import RowCheck
from compgen.training.rows import further_forms, passages, preamble, require_training_split, training_rows
from compgen.vocabulary import Vocabulary
from generator.common.errors import InputError, SettingError
from generator.common.seeding import stable_hash
from generator.problem import TRAIN, VALIDATION
from generator.splits import SplitSet
from generator.tasks.base import can_resample
from generator.tokens import CHARACTERS


class _Checked(NamedTuple):
    row_check: RowCheck  # of the training split and those that are scored
    trained_on: set[str]
    longest_target: int


class Preflight:
    """Makes the runs for one set of splits, reading it once per format."""

    def __init__(self, splits: SplitSet) -> None:
        self.splits = splits
        self.warnings: dict[str, None] = {}  # each once
        self._checks: dict[str, _Checked] = {}

    def runs(self, arm: Arm, origins: list[RunSpec] | None = None) -> list[RunSpec]:
        """`origins` are the runs of the model that this one starts from."""
        recipe = arm.recipe
        splits = self.splits
        train = arm.recipe.train
        self._require_splits(arm)
        fresh_from = None
        if train.fresh:
            avoids = [name for name in splits.hashes if not (train.fresh_overlap and name in splits.extra)]
            fresh_from = FreshRows(settings=arm.task.resolved(), identity=arm.task.identity(), avoids=avoids)
        try:
            training_rows(splits, train)
            recipe.model.check_model_files(train)
            # Not checked when the study is read: a pretrained model knows its limit only from its own files.
            if train.windows and (limit := recipe.model.sequence_limit()) and train.windows > limit[0]:
                raise InputError(f"train.windows is {train.windows}, but {limit[1]} is only {limit[0]}")
            row_check, trained_on, longest_target = self._check_rows(recipe, train.split)
            taught = self._further_material(recipe, row_check.vocabulary)
            vocabulary = self._vocabulary(row_check, trained_on | taught, origins[0].vocabulary if origins else None)
            if not origins:
                self._mention_untrained_tokens(row_check, trained_on | taught)
            text = splits.manifest["text"] if train.text else None
            common = RunSpec(arm.model, 0, recipe, vocabulary, longest_target, splits.hashes, fresh_from, text=text)
            runs = [
                replace(common, seed=seed, preamble=preamble(recipe, vocabulary, splits, seed)) for seed in arm.seeds
            ]
            for run in runs:
                vocabulary.encode(run.preamble)
                row_check.require_fit(recipe, run.preamble)
        except InputError as error:
            raise SettingError(("models", arm.model), str(error)) from None
        self._check_extra_splits(runs)
        if not origins:
            return runs
        by_seed = {origin.seed: origin.name for origin in origins}
        return [replace(run, origin=by_seed[run.seed]) for run in runs]

    def _mention_untrained_tokens(self, row_check: RowCheck, trained_on: set[str]) -> None:
        """The audit counts the data's own tokens, which need not be those that a format gives the model."""
        vocabulary = row_check.vocabulary
        if vocabulary.is_fixed or vocabulary.unit == self.splits.tokens or row_check.tokens.keys() <= trained_on:
            return
        form = row_check.format
        for name in self.splits.own_held_out:
            rows = 0
            for problem in self.splits.problems(name):
                tokens = [*vocabulary.split_prompt(form.prompt(problem)), *vocabulary.split(form.target(problem))]
                rows += not trained_on.issuperset(tokens)
            if rows:
                self.warnings[
                    f"{rows:,} of the {self.splits.rows(name):,} rows of {name} have {vocabulary.unit} that the "
                    "training data lacks, so a model that reads those may fail there for that reason alone"
                ] = None

    def _check_extra_splits(self, runs: list[RunSpec]) -> None:
        """They must fit a model as it is, since adding one may change no run."""
        recipe = runs[0].recipe
        vocabulary = runs[0].vocabulary
        for name in self.splits.extra:
            try:
                row_check = RowCheck(recipe, vocabulary)
                row_check.add(self.splits.problems(name), f"split {name}")
                for run in runs:
                    row_check.require_fit(recipe, run.preamble)
                known = set(vocabulary.tokens)
                if unknown := [token for token in row_check.tokens if token not in known]:
                    raise InputError(
                        f"{row_check.tokens[unknown[0]]} has the unknown token {unknown[0]!r}; "
                        "mend the row, or score the file with `eval`, which counts such rows wrong"
                    )
            except InputError as error:
                raise SettingError(
                    ("data", "extra_splits", name), f"for the model {runs[0].model!r}, {error}"
                ) from None

    def _require_splits(self, arm: Arm) -> None:
        recipe = arm.recipe
        hashes = self.splits.hashes
        train = arm.recipe.train
        if TRAIN not in hashes:
            raise SettingError(("data", "splits"), f"training needs a split named {TRAIN!r}")
        if VALIDATION not in hashes and train.epochs and (train.select == "best" or train.patience):
            raise SettingError(
                ("data", "splits"),
                f"choosing a checkpoint needs a split named {VALIDATION!r}; "
                "add one, or set train.select to last with no patience",
            )
        if train.fresh and not can_resample(arm.task):
            raise SettingError(("models", arm.model), f"task {arm.task.part_name!r} cannot draw rows for train.fresh")
        if (recipe.format.tokens or self.splits.tokens) != CHARACTERS:
            if train.fresh:
                raise SettingError(("models", arm.model), "fresh rows would bring unknown words; use character tokens")
            if recipe.decoder.has_preamble or train.text or recipe.model.number_limit():
                raise SettingError(("models", arm.model), "text, shots and digit places need character tokens")

    def _check_rows(self, recipe: Recipe, split: str, with_held_out: bool = True) -> _Checked:
        splits = self.splits
        unit = recipe.format.tokens or splits.tokens
        splitter = recipe.model.own_vocabulary(recipe.format.target_separator) or Vocabulary(unit, ())
        parts = recipe.format.identity(), recipe.scorer.identity()
        key = stable_hash([parts, split, with_held_out, splitter.tokens, bool(recipe.model.number_limit())])
        if key not in self._checks:
            row_check = RowCheck(recipe, splitter)
            row_check.add(splits.problems(split), f"split {split}")
            trained_on = set(row_check.tokens)
            longest_target = row_check.target.tokens
            if with_held_out:
                for name in splits.own_held_out:
                    row_check.add(splits.problems(name), f"split {name}")
            self._checks[key] = _Checked(row_check, trained_on, longest_target)
        return self._checks[key]

    def _further_material(self, recipe: Recipe, splitter: Vocabulary) -> set[str]:
        """Check what is trained on besides the rows in their format, and give its tokens."""
        train = recipe.train
        tokens = set("".join(passages(self.splits))) if train.text else set()
        for name in train.further_splits:
            require_training_split(self.splits, name)
            pack = self._check_rows(recipe, name, with_held_out=False)
            pack.row_check.require_fit(recipe)
            tokens |= pack.trained_on
        if train.also:
            for form, rows in further_forms(list(training_rows(self.splits, train)), train):
                if splitter.is_fixed and form.target_separator != recipe.format.target_separator:
                    raise InputError(
                        "a pretrained model cannot mix `plain` with other formats; use `wrapped` in its place"
                    )
                row_check = RowCheck(replace(recipe, format=form), splitter)
                row_check.add(rows, f"split {train.split}")
                row_check.require_fit(replace(recipe, decoder=recipe.decoder.model_copy(update={"max_tokens": None})))
                tokens |= row_check.tokens.keys()
        return tokens

    def _vocabulary(self, row_check: RowCheck, trained_on: set[str], inherited: Vocabulary | None) -> Vocabulary:
        """New words are what benchmarks such as COGS test. A new character is usually a fault in the file."""
        unit = row_check.vocabulary.unit
        if row_check.vocabulary.is_fixed:
            return row_check.vocabulary
        further = row_check.format.extra_characters + self.splits.characters if unit == CHARACTERS else row_check.tokens
        vocabulary = Vocabulary.covering({*trained_on, *further}, unit)
        if unit == CHARACTERS:
            for character, place in row_check.tokens.items():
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
