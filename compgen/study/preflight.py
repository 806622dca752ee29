"""Check every row against every model before any training, add the controls, and warn of settings without effect."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from compgen.config.arms import Arm, find_parents, unused_warnings
from compgen.config.study import Study
from compgen.data.vocabulary import Vocabulary
from compgen.models.architecture import LanguageModel
from compgen.recipe import Recipe, RowCheck
from compgen.store.record import FreshRows, RunSpec
from compgen.store.training_rows import further_forms, passages, preamble, require_training_split, training_rows
from generator.common.errors import InputError, SettingError, listed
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
            if train.fresh and not self.splits.words:
                raise SettingError(("models", arm.model), "fresh rows would bring unknown words; use character tokens")
            is_own = isinstance(recipe.model, LanguageModel)  # whose tokenizer can spell any text
            if (recipe.decoder.has_preamble and not is_own) or train.text or recipe.model.number_limit():
                raise SettingError(("models", arm.model), "text, shots and digit places need character tokens")

    def _check_rows(self, recipe: Recipe, split: str, with_held_out: bool = True) -> _Checked:
        splits = self.splits
        unit = recipe.format.tokens or splits.tokens
        splitter = recipe.own_vocabulary() or Vocabulary(unit, ())
        parts = recipe.format.identity(), recipe.scorer.identity()
        tokenizer = splitter.tokens, repr(splitter.prompter)
        key = stable_hash([parts, split, with_held_out, tokenizer, bool(recipe.model.number_limit())])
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
        further: Iterable[str] = (
            row_check.format.extra_characters + self.splits.characters
            if unit == CHARACTERS
            else [*row_check.tokens, *self.splits.words]
        )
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


# `train.adds`: the volume-matched control that goes with each intervention.


def with_controls(arms: Sequence[Arm], splits: SplitSet) -> list[Arm]:
    """A control repeats as many of the starting rows as its arm adds. Arms that would have the same one share it."""
    sharing: dict[str, list[int]] = defaultdict(list)
    for index, arm in enumerate(arms):
        if arm.recipe.train.adds:
            sharing[stable_hash([_control(arm, splits).recipe.identity(), arm.swept, arm.seeds])].append(index)
    taken = {(arm.model, *arm.swept.items()) for arm in arms}
    placed = [[arm] for arm in arms]  # a control follows the last arm that shares it
    for group in sharing.values():
        first = arms[group[0]]
        name = _name([arms[index].model for index in group], taken, first.swept)
        taken.add((name, *first.swept.items()))
        for index in group:
            placed[index] = [replace(arms[index], control=name)]
        placed[group[-1]].append(replace(_control(first, splits), model=name))
    return [arm for place in placed for arm in place]


def _control(arm: Arm, splits: SplitSet) -> Arm:
    train = arm.recipe.train
    try:
        require_training_split(splits, str(train.adds))
    except InputError as error:
        raise SettingError(("models", arm.model, "train", "adds"), str(error)) from None
    matched = train.model_copy(update={"adds": None, "repeats": splits.rows(str(train.adds))})
    return replace(arm, recipe=replace(arm.recipe, train=matched))


def _name(models: list[str], taken: set[tuple[Any, ...]], swept: dict[str, str]) -> str:
    """`3-tail` and `3-tailhigh` share `3-control`."""
    stems = ["", *(f"{models[0]}-"[: mark.end()] for mark in re.finditer("[-_ ]", f"{models[0]}-"))]
    stem = [stem for stem in stems if all(f"{model}-".startswith(stem) for model in models)][-1]
    for name in (f"{stem}control", f"{models[0]}-control"):
        if (name, *swept.items()) not in taken:
            return name
    raise SettingError(("models", name), f"this is the name of the control for {models[0]!r}; choose another")


# Warn where a study's results would not show what their labels say. This needs the data, so it is part of planning.


def design_warnings(study: Study, data: Sequence[SplitSet]) -> list[str]:
    """Return the warnings for a study. `data` holds the splits of each of its arms, in their order."""
    return [*unused_warnings(study.unused), *_sweep_warnings(study, data), *_schedule_warnings(study.arms, data)]


def _sweep_warnings(study: Study, data: Sequence[SplitSet]) -> Iterable[str]:
    keys = [key for key in study.config.sweep if key not in study.unused]
    effects = _effects(study.arms, data) if keys else []
    for key in keys:
        # By a model and the other swept values: the values of this key, grouped by the run that they give.
        groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for arm, effect in zip(study.arms, effects, strict=True):
            if key in arm.swept:
                others = [f"{other}={value}" for other, value in arm.swept.items() if other != key]
                label = f"{arm.model} with {', '.join(others)}" if others else arm.model
                groups[label][effect].append(arm.swept[key])
        alike = {label: values for label, runs in groups.items() if len(values := max(runs.values(), key=len)) > 1}
        if not alike:
            continue
        values = next(iter(alike.values()))
        labels = [label for label in alike if alike[label] == values]
        where = "" if len(labels) == len(groups) else f" on {listed(labels)}"
        between = "" if len(values) == len(study.config.sweep[key]) else " between some of its values"
        yield f"the swept key {key} has no effect{where}{between}: {listed(values)} give the same data and training"


def _effects(arms: Sequence[Arm], data: Sequence[SplitSet]) -> list[str]:
    """For each arm, a hash of all that can change its results."""
    own = []
    for arm, splits in zip(arms, data, strict=True):
        recipe = arm.recipe
        identity = recipe.identity()
        for role, settings in {**recipe.parts, "train": recipe.train}.items():
            unused = settings.unused_settings()
            identity[role] = {key: value for key, value in identity[role].items() if key not in unused}
        rows: list[Any] = [splits.hashes, splits.tokens, splits.characters]
        if recipe.train.text or recipe.decoder.text_characters:
            rows.append(splits.manifest.get("text"))
        if recipe.train.fresh:
            rows.append(arm.task.identity())
        own.append(stable_hash([identity, arm.seeds, rows]))
    parents = find_parents(arms)

    def with_earlier_stages(index: int | None) -> str:
        return "" if index is None else own[index] + with_earlier_stages(parents[index])

    return list(map(with_earlier_stages, range(len(arms))))


def _schedule_warnings(arms: Sequence[Arm], data: Sequence[SplitSet]) -> Iterable[str]:
    """How many steps an epoch has is known only from the data."""
    models: dict[str, dict[str, None]] = defaultdict(dict)
    for arm, splits in zip(arms, data, strict=True):
        train = arm.recipe.train
        if train.horizon and train.epochs > train.horizon and not train.min_lr:
            warning = "the epochs after train.horizon have no effect, since the learning rate is 0 there"
            models[warning][arm.model] = None
        if train.epoch_steps or not train.epochs or arm.recipe.format.has_own_examples:
            continue
        rows = (train.rows or splits.rows(train.split)) + train.repeats + sum(train.also.values())
        steps = train.epochs * train.steps_per_epoch(rows + sum(map(splits.rows, train.further_splits)))
        if train.warmup_steps and train.warmup_steps > steps:
            warning = (
                f"training ends after {steps:,} of its {train.warmup_steps:,} warm-up steps, so the learning rate "
                "never reaches train.lr and train.schedule has no effect"
            )
            models[warning][arm.model] = None
    return [f"for {listed(names)}, {warning}" for warning, names in models.items()]
