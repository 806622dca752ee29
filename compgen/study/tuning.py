"""Turn a study's arms into runs: fit their widths, plan their trials, and choose among the trials that have ended.

Nothing is remembered between calls. The trials' folders say how far a search has come, so it resumes as any run does.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from compgen.config.arms import Arm, find_parents, frozen
from compgen.config.tuning import FIRST_RATES, RATE, RATES, Trial
from compgen.config.yaml_reader import as_text
from compgen.data.vocabulary import Vocabulary
from compgen.models.architecture import Architecture
from compgen.store.matching import StoredRuns
from compgen.store.record import RunSpec, describe_code
from compgen.store.run_folder import ValidationScore, best_of
from compgen.store.study_folder import StudyFolder
from compgen.study.preflight import Preflight
from generator.common.errors import InputError, SettingError, listed
from generator.problem import VALIDATION
from generator.splits import SplitSet

_FIRST_SEED = 1000


class RunMaker:
    """Makes the runs of the models that are trained on one set of splits. `arms` are all that use that set."""

    def __init__(self, arms: Sequence[Arm], splits: SplitSet) -> None:
        self.preflight = Preflight(splits)
        self._arms = arms
        self._fitted: dict[Any, Architecture] = {}

    def runs(self, arm: Arm, origins: list[RunSpec] | None = None) -> list[RunSpec]:
        """Return a run for each of the arm's seeds. `origins` are those of the model that it starts from."""
        runs = self.preflight.runs(arm, origins)
        recipe = arm.recipe
        if arm.parameters and recipe.model.width_settings():
            model = origins[0].recipe.model if origins else self._sized(arm, runs[0].vocabulary)
            widths = {name: getattr(model, name) for name in model.width_settings()}
            recipe = replace(recipe, model=recipe.model.model_copy(update=widths))
        code = describe_code([arm.task, *recipe.user_parts()])
        return [replace(run, recipe=recipe, code=code) for run in runs]

    def _sized(self, arm: Arm, vocabulary: Vocabulary) -> Architecture:
        from compgen.models.sizing import fitted

        if arm.parameters == arm.model:
            return arm.recipe.model
        key = frozen([arm.recipe.model.identity(), vocabulary.tokens, arm.parameters, arm.swept])
        if key not in self._fitted:
            budget = arm.parameters if isinstance(arm.parameters, int) else self._count_of_reference(arm)
            try:
                self._fitted[key] = fitted(arm.recipe.model, vocabulary, budget)
            except InputError as error:
                raise SettingError(("parameters",), f"for the model {arm.model!r}, {error}") from None
        return self._fitted[key]

    def _count_of_reference(self, arm: Arm) -> int:
        from compgen.models.sizing import count_parameters

        named = [other for other in self._arms if other.model == arm.parameters]
        found = [
            other for other in named if all(arm.swept.get(key, value) == value for key, value in other.swept.items())
        ]
        if any(other.recipe.model.is_external for other in found):
            raise SettingError(("parameters",), f"the size of {arm.parameters!r} is not known; give a number")
        counts = set()
        for other in found:
            vocabulary = self.preflight.runs(other)[0].vocabulary
            models = {frozen(trial.recipe.model.resolved()): trial.recipe.model for trial in other.trials}
            counts |= {count_parameters(model, vocabulary) for model in models.values()}
        if len(counts) != 1:
            raise SettingError(
                ("parameters",), f"`sweep` or `tune` gives {arm.parameters!r} several sizes; give a number"
            )
        return counts.pop()


@dataclass
class Outcome:
    """How far one arm's search has come.

    Attributes:
        arm: with the chosen settings, once there are any.
        trials: each with its run.
        chosen: the place of the best among them, once all have ended.
        is_waiting: whether the arm's own runs must wait, for its trials or for those of an earlier stage.
    """

    arm: Arm
    trials: list[tuple[Trial, RunSpec]] = field(default_factory=list)
    chosen: int | None = None
    is_waiting: bool = False

    @property
    def values(self) -> dict[str, Any]:
        return {} if self.chosen is None else self.trials[self.chosen][0].values


class Tuner:
    """Plans the trials of the arms on one set of data, which is in the folder `home`."""

    def __init__(self, arms: list[Arm], maker: RunMaker, stored: StoredRuns, folder: StudyFolder, home: str) -> None:
        self._maker = maker
        self._stored = stored
        self._folder = folder
        self._home = home
        self._arms = arms
        self._parents = find_parents(arms)
        self._outcomes = [Outcome(arm) for arm in arms]
        reported = {seed for arm in arms for seed in arm.seeds}
        self._seed = next(seed for seed in count(_FIRST_SEED) if seed not in reported)

    def outcomes(self) -> list[Outcome]:
        """Return one for each arm."""
        tuned = [index for index, arm in enumerate(self._arms) if arm.search]
        if tuned and VALIDATION not in self._maker.preflight.splits.hashes:
            raise SettingError(("data", "splits"), f"`tune` chooses on a split named {VALIDATION!r}; add one")
        # A trial starts from the earlier stage's run of the same seed, so that needs one even if it is not tuned.
        needed = {stage for index in tuned for stage in self._stages(index)}
        groups = defaultdict(list)
        for index in sorted(needed, key=lambda index: (len(self._stages(index)), index)):
            arm = self._arms[index]
            point = {key: value for key, value in arm.swept.items() if not key.startswith("models.")}
            is_auto = arm.search and arm.search.is_auto
            groups[frozen([len(self._stages(index)), point]) if is_auto else index].append(index)
        for group in groups.values():
            self._search(group)
        for index, outcome in enumerate(self._outcomes):
            stages = [stage for stage in self._stages(index) if self._arms[stage].search]
            outcome.is_waiting = any(self._outcomes[stage].chosen is None for stage in stages)
            if outcome.chosen is not None:
                outcome.arm = replace(outcome.arm, recipe=outcome.trials[outcome.chosen][0].recipe)
        return self._outcomes

    def _stages(self, index: int | None) -> list[int]:
        return [] if index is None else [*self._stages(self._parents[index]), index]

    def _search(self, group: list[int]) -> None:
        """The models of a group get the same trials, so a grid that one of them extends is extended for all."""
        rates = list(FIRST_RATES)
        while True:
            scores = {index: self._try(index, rates) for index in group}
            # A model whose trial has crashed must not hold the others up.
            scores = {index: own for index, own in scores.items() if own and not self._has_crashed(index)}
            if any(None in own for own in scores.values()):
                return
            best = {index: best_of(own) for index, own in scores.items()}
            wider = set(rates)
            for index, place in best.items():
                search = self._arms[index].search
                if search and search.is_auto:
                    wider.update(_rates_beside(self._outcomes[index].trials[place or 0][0].values[RATE]))
            if len(wider) == len(rates):
                break
            rates = sorted(wider)
        for index, place in best.items():
            self._outcomes[index].chosen = place

    def _try(self, index: int, rates: list[float]) -> list[ValidationScore | None]:
        """Plan an arm's trials, and return their scores. There are none while its earlier stage is being tuned."""
        arm = self._arms[index]
        origins = None
        parent = self._parents[index]
        if parent is not None:
            earlier = self._outcomes[parent]
            if earlier.chosen is None:
                return []
            origins = [earlier.trials[earlier.chosen][1]]
        trials = arm.trials
        if arm.search and arm.search.is_auto:
            trials = [trial for trial in trials if trial.values[RATE] in rates]
        planned = []
        for trial in trials:
            # A trial never reads a held-out split other than val.
            recipe = replace(trial.recipe, train=trial.recipe.train.model_copy(update={"watched_rows": 0}))
            (run,) = self._maker.runs(replace(arm, recipe=recipe, seeds=[self._seed]), origins)
            planned.append((trial, self._stored.place(run, self._home)))
        self._outcomes[index].trials = planned
        if not arm.recipe.train.epochs:  # a stage that only passes its weights on
            return [ValidationScore(0, 0)]
        return [self._folder.run_folder(run.name).validation_score() for _, run in planned]

    def _has_crashed(self, index: int) -> bool:
        records = [self._stored.records.get(run.name) for _, run in self._outcomes[index].trials]
        return any(each and each.status == "failed" and not (each.has_diverged or each.is_trained) for each in records)


def grid_warnings(outcomes: Iterable[Outcome]) -> list[str]:
    """Return a warning for each value that was chosen at an end of its grid, with the models that chose it."""
    models = defaultdict(list)
    for outcome in outcomes:
        swept = ", ".join(f"{key}={value}" for key, value in outcome.arm.swept.items())
        for key, chosen in outcome.values.items():
            tried = {trial.values[key] for trial, _ in outcome.trials if type(trial.values[key]) in (int, float)}
            # Nothing lies below 0.
            if len(tried) > 1 and chosen and chosen in (min(tried), max(tried)):
                end = "lowest" if chosen == min(tried) else "highest"
                models[key, as_text(chosen), end].append(outcome.arm.model + (f" ({swept})" if swept else ""))
    return [
        f"for {listed(names)}, the best {key} ({chosen}) is the {end} that was tried; a value beyond it may be better"
        for (key, chosen, end), names in models.items()
    ]


def _rates_beside(rate: float) -> Sequence[float]:
    place = RATES.index(rate)
    return RATES[max(place - 1, 0) : place + 2]
