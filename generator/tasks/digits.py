"""`task: digits`: sums, differences, products, sines and square roots, drawn or read from files."""

import string
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from random import Random
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from generator.arithmetic import without_expression_facts
from generator.common import limits
from generator.common.errors import InputError, SettingError
from generator.common.paths import as_path
from generator.common.seeding import derive_seed, randbelow
from generator.common.settings import Natural, Settings
from generator.common.storage import sha256_of
from generator.common.textfile import read_text
from generator.digits.questions import Pair, Question, problem_of, read_question, try_question
from generator.digits.sampler import DigitBucket, DigitRules, DigitSampler, ExcludedDigit, Exclusion
from generator.problem import TRAIN, VALIDATION, Problem, Split, is_for_training, standard_order
from generator.tasks.base import (
    OR_PATH,
    TASKS,
    SourcedTask,
    SplitName,
    drawn_in_an_order_that_fits,
    unused_rules,
    with_shared_rules,
    without_shared_rules,
)

_SPEECHES = 7_200  # about as many as Tiny Shakespeare has
_WORDS = {
    "speaker": "KING|QUEEN|MESSENGER|FOOL|First Soldier|Second Soldier|NURSE|DUKE",
    "opening": "Alas,|My lord,|Yet|And so|Tonight|I fear|They say|Once more",
    "quality": "old|proud|weary|gentle|false|silent|restless|honest|pale|distant",
    "thing": "crown|river|brother|letter|storm|garden|stranger|sword|winter|city|promise|shadow",
    "deed": "follows|forgets|guards|betrays|awaits|hides|mourns|summons|outlives|finds",
    "stop": ".|!|?|;",
}


def stand_in_text(seed: int) -> str:
    rng = Random(derive_seed(seed, "stand-in text"))

    def pick(kind: str) -> str:
        words = _WORDS[kind].split("|")
        return words[randbelow(rng, len(words))]

    def line() -> str:
        context, target = (f"the {pick('quality')} {pick('thing')}" for _ in range(2))
        return f"{pick('opening')} {context} {pick('deed')} {target}{pick('stop')}\n"

    def speech() -> str:
        return f"{pick('speaker')}:\n" + "".join(line() for _ in range(1 + randbelow(rng, 4))) + "\n"

    return "".join(speech() for _ in range(_SPEECHES))


STAND_IN = "stand-in"
# Every model knows them all, as NanoGPT does, so that it can go on to another format or be prompted with text.
_CHARACTERS = string.digits + string.ascii_letters + string.punctuation + " \n"


@TASKS.register("digits")
class Digits(DigitRules, SourcedTask):
    reads_plain_spelling: ClassVar[bool] = True
    shared_rules: ClassVar[type[Settings]] = DigitRules

    seed: Natural = Field(default=0, description="seed of the data alone")
    splits: Annotated[dict[SplitName, Annotated[list[DigitBucket], *OR_PATH]], Field(min_length=1)] = Field(
        description="buckets or a file for each split; train is learned, val picks the checkpoint"
    )
    excluded_operands: Annotated[int, Field(ge=0, le=1_000_000)] = Field(
        default=0, description="keep this many numbers out of the training operands"
    )
    excluded_digit: ExcludedDigit | None = Field(
        default=None, description="keep one digit out of one place in training, as in {digit: 5, place: 1}"
    )
    either_order: bool = Field(default=True, description="keep b+a out of training too when a+b is held out")
    text: str | None = Field(
        default=None, description="a file of ordinary text for train.text and for prompts, or stand-in"
    )

    @field_validator("text", mode="before")
    @classmethod
    def _find_text(cls, text: Any) -> Any:
        return text if text == STAND_IN else as_path(text)

    @model_validator(mode="before")
    @classmethod
    def _pass_rules_to_buckets(cls, values: Any) -> Any:
        return with_shared_rules(values, DigitRules)

    @model_validator(mode="after")
    def _check_exclusions(self) -> Self:
        if self.excluded_operands and self.excluded_digit:
            raise ValueError("give excluded_operands or excluded_digit, not both")
        if self.excluded_operands >= 9 * 10 ** (self.digits - 1):
            raise ValueError(f"excluded_operands would leave no number of {self.digits} digits; lower it")
        if self.excluded_digit and self.excluded_digit.place >= self.digits:
            raise ValueError(f"numbers of {self.digits} digits have only the places 0 to {self.digits - 1}")
        if (self.excluded_operands or self.excluded_digit) and any(map(is_for_training, self.files)):
            raise ValueError("nothing can be excluded from a training split that is read from a file")
        return self

    def resolved(self) -> dict[str, Any]:
        return without_shared_rules(super().resolved(), DigitRules)

    def unused_settings(self) -> dict[str, str]:
        unused = unused_rules(self, self.splits, DigitRules)
        if self.excluded_operands or self.excluded_digit:  # these are chosen among numbers of the task's own length
            unused.pop("digits", None)
        return unused

    def identity(self) -> dict[str, Any]:
        text = {"text": Path(self.text).name} if self.text else {}
        return {**super().identity(), **text, "split_order": self._order}

    def sources(self) -> dict[str, str]:
        text = Path(self.text or "")
        is_file = self.text != STAND_IN and text.is_file()
        return super().sources() | ({f"{text.name} (text)": sha256_of(text)} if is_file else {})

    def corpus(self) -> str | None:
        if self.text in (None, STAND_IN):
            return self.text and stand_in_text(self.seed)
        try:
            return read_text(Path(str(self.text)), limits.DATA_FILE_BYTES)
        except InputError as error:
            raise SettingError(("data", "text"), str(error)) from None

    @classmethod
    def normalize_problem(cls, problem: Problem) -> Problem:
        if (question := try_question(problem.input)) is None:
            return problem
        own = without_expression_facts(problem.facts)
        return Problem(str(question), problem.answer, {**own, **question.facts()}, problem.fields)

    def make_splits(self) -> Iterator[Split]:
        read = {name: self.read_split(name, self._adopt_strictly) for name in self.files}
        draw = partial(self._splits, read)
        splits = iter(drawn_in_an_order_that_fits(draw, self._order) if self.either_order else draw(self._order))
        first = next(splits)
        first.notes["characters"] = _CHARACTERS
        if self.text == STAND_IN:
            first.notes["warnings"].append("the text is a generated stand-in; give a real one as data.text")
        yield first
        yield from splits

    def resample_train(self, seed: int, taken: set[str]) -> Iterator[Problem]:
        self.require_drawn_training()
        held_out: set[Question] = set()
        self._reserve(held_out, [Problem(text, "") for text in taken])
        yield from self._draw(TRAIN, held_out, derive_seed(seed, self.seed)).problems

    @property
    def _order(self) -> list[str]:
        return sorted(standard_order(self.splits), key=lambda name: not is_for_training(name))

    def _splits(self, read: dict[str, Split], order: list[str]) -> Iterator[Split]:
        held_out = set[Question]()
        trained = set[Question]()
        for name, split in read.items():
            self._reserve(trained if is_for_training(name) else held_out, list(split.problems))
        for name in order:
            # Training splits may share rows with one another, as stages of one course do.
            taken = set(held_out) if is_for_training(name) else held_out | trained
            split = read.get(name) or self._draw(name, taken, self.seed)
            self._reserve(trained if is_for_training(name) else held_out, list(split.problems))
            yield split

    def _reserve(self, taken: set[Question], problems: list[Problem]) -> None:
        for question in (read_question(problem.input) for problem in problems):
            taken.add(question)
            if self.either_order and isinstance(question, Pair):
                taken.add(Pair(question.right, question.operator, question.left))

    def _adopt_strictly(self, problem: Problem) -> Problem:
        read_question(problem.input)
        return self.normalize_problem(problem)

    def _draw(self, name: str, taken: set[Question], seed: int) -> Split:
        exclusion = Exclusion(self.seed, self.digits, self.excluded_operands, self.excluded_digit)
        questions = []
        warnings = []
        for index, bucket in enumerate(self.splits[name]):
            excluded = bucket.excluded or ("never" if is_for_training(name) or name == VALIDATION else "allowed")
            rng = Random(derive_seed(seed, "digits", name, index))
            try:
                if excluded == "always" and not exclusion:
                    raise InputError("nothing is excluded; set data.excluded_operands or data.excluded_digit")
                questions += DigitSampler(bucket, rng, taken, exclusion, excluded).questions()
            except InputError as error:
                swaps = (
                    ". b+a counts as taken if a+b is, unless `either_order` is false"
                    if self.either_order and taken
                    else ""
                )
                raise SettingError(("data", "splits", name, index), f"{error}{swaps}") from None
            if bucket.stands_in_for:
                warnings.append(f"these rows are a generated stand-in for {bucket.stands_in_for}")
        return Split(name, list(map(problem_of, questions)), {"warnings": warnings})
