"""Check every row against every model before any training, and fix each run's vocabulary."""

from collections.abc import Iterable
from dataclasses import dataclass

from compgen.study.definition import Arm
from compgen.study.recipe import Recipe
from compgen.study.run import Run
from compgen.vocabulary import Vocabulary, join_tokens, split_tokens
from generator.errors import InputError, SettingError, excerpt
from generator.problem import TRAIN, VALIDATION, Problem
from generator.seeding import digest
from generator.splits import SplitSet
from generator.tasks import Task


@dataclass
class Extent:
    """The longest of some texts, and where it stands."""

    tokens: int = 0
    place: str = ""

    def see(self, tokens: int, place: str, row: int, text: str) -> None:
        if tokens > self.tokens:
            self.tokens, self.place = tokens, f"{place}, row {row} ({excerpt(text)})"


class Survey:
    """What a format makes of some problems."""

    def __init__(self, recipe: Recipe, unit: str) -> None:
        self.format, self.scorer, self.unit = recipe.format, recipe.scorer, unit
        self.tokens: dict[str, str] = {}  # each with where it first stands
        self.prompt, self.target, self.whole = Extent(), Extent(), Extent()

    def add(self, problems: Iterable[Problem], place: str, with_targets: bool = True) -> None:
        for row, problem in enumerate(problems, 1):
            try:
                texts = self.format.prompt(problem), self.format.target(problem) if with_targets else ""
            except InputError as error:
                raise InputError(f"{place}, row {row}, in the format {self.format.part_name!r}: {error}") from None
            prompt, target = (split_tokens(text, self.unit) for text in texts)
            if not prompt:
                raise InputError(f"{place}, row {row}: the prompt is empty")
            self.prompt.see(len(prompt), place, row, problem.input)
            self.whole.see(len(prompt) + 1, place, row, problem.input)
            if not with_targets:
                continue
            answer = self.format.read_answer(join_tokens(target, self.unit))
            if answer is None or not self.scorer.is_correct(answer, problem):
                raise InputError(
                    f"{place}, row {row}: even the true target would be scored wrong: the format "
                    f"{self.format.part_name!r} reads {answer!r} from it, and the answer is {problem.answer!r}"
                )
            for token in sorted({*prompt, *target}.difference(self.tokens)):
                self.tokens[token] = f"{place}, row {row} ({excerpt(problem.input)})"
            self.target.see(len(target) + 1, place, row, problem.answer)
            self.whole.see(len(prompt) + len(target) + 1, place, row, problem.input)

    def require_fit(self, recipe: Recipe) -> None:
        max_tokens = recipe.decoder.max_tokens
        for kind, extent, limit in (
            ("input", self.prompt, recipe.model.source_limit()),
            ("target and its end mark", self.target, recipe.model.target_limit()),
            ("input, target and end mark", self.whole, recipe.model.sequence_limit()),
            ("target and its end mark", self.target, (max_tokens, "decoder.max_tokens") if max_tokens else None),
        ):
            if limit and extent.tokens > limit[0]:
                raise InputError(
                    f"{extent.place} is too long: {extent.tokens} tokens of {kind}, but {limit[1]} is {limit[0]}. "
                    f"Nothing is cut; train with a {limit[1]} of at least {extent.tokens}"
                )


class Preflight:
    """Makes the runs for one set of splits, reading it once per format."""

    def __init__(self, splits: SplitSet) -> None:
        self.splits = splits
        self._surveys: dict[str, tuple[Survey, Vocabulary, int]] = {}

    def runs(self, arm: Arm, seeds: list[int]) -> list[Run]:
        recipe, hashes = arm.recipe, self.splits.hashes
        if TRAIN not in hashes:
            raise SettingError(("data", "splits"), f"training needs a split named {TRAIN!r}")
        if VALIDATION not in hashes and (recipe.train.select == "best" or recipe.train.patience):
            raise SettingError(
                ("data", "splits"),
                f"choosing a checkpoint needs a split named {VALIDATION!r}; "
                "add one, or set train.select to last with no patience",
            )
        if recipe.train.fresh and type(arm.task).fresh_problems is Task.fresh_problems:
            raise SettingError(("models", arm.model), f"task {arm.task.part_name!r} cannot draw rows for train.fresh")
        if recipe.train.fresh and (recipe.format.tokens or self.splits.tokens) == "words":
            raise SettingError(("models", arm.model), "fresh rows would bring unknown words; use character tokens")
        fresh_from = {"settings": arm.task.resolved(), "identity": arm.task.identity()} if recipe.train.fresh else None
        try:
            survey, vocabulary, longest_target = self._survey(recipe)
            survey.require_fit(recipe)
        except InputError as error:
            raise SettingError(("models", arm.model), str(error)) from None
        return [
            Run(arm.model, seed, recipe, vocabulary, longest_target, hashes, fresh_from=fresh_from) for seed in seeds
        ]

    def _survey(self, recipe: Recipe) -> tuple[Survey, Vocabulary, int]:
        key = digest([recipe.format.identity(), recipe.scorer.identity()])
        if key not in self._surveys:
            survey = Survey(recipe, recipe.format.tokens or self.splits.tokens)
            survey.add(self.splits.problems(TRAIN), f"split {TRAIN}")
            trained_on, longest_target = set(survey.tokens), survey.target.tokens
            for name in self.splits.hashes:
                if name != TRAIN:
                    survey.add(self.splits.problems(name), f"split {name}")
            self._surveys[key] = survey, _vocabulary(survey, trained_on), longest_target
        return self._surveys[key]


def _vocabulary(survey: Survey, trained_on: set[str]) -> Vocabulary:
    """New words are what benchmarks such as COGS test. A new character is usually a fault in the file."""
    if survey.unit == "words":
        return Vocabulary.covering(set(survey.tokens), survey.unit)
    vocabulary = Vocabulary.covering(trained_on | set(survey.format.extra_characters), survey.unit)
    for character, place in survey.tokens.items():
        if character not in vocabulary.tokens:
            raise InputError(
                f"{place} has the unknown character {character!r}, which no training row has; "
                "mend the row or, if it is meant, list it in format.extra_characters"
            )
    return vocabulary
