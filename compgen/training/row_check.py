"""What a format makes of some problems, and whether a model has room for it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from compgen.config.recipe import Recipe
from compgen.vocabulary import Vocabulary
from generator.common.errors import InputError, excerpt
from generator.problem import Problem

_NUMBER = re.compile("[0-9]+")


@dataclass
class MaxLength:
    """The longest of some texts, and where it stands."""

    tokens: int = 0
    place: str = ""

    def see(self, tokens: int, place: str, row: int, text: str) -> None:
        if tokens > self.tokens:
            self.tokens = tokens
            self.place = f"{place}, row {row} ({excerpt(text)})"


class RowCheck:
    def __init__(self, recipe: Recipe, vocabulary: Vocabulary) -> None:
        """`vocabulary` says how text is split, and need not hold any token yet."""
        self.format = recipe.format
        self.scorer = recipe.scorer
        self.vocabulary = vocabulary
        self.tokens: dict[str, str] = {}  # each with where it first stands
        self.prompt = MaxLength()
        self.target = MaxLength()
        self.whole = MaxLength()
        self.number = MaxLength()
        self._counts_digits = bool(recipe.model.number_limit())

    def add(self, problems: Iterable[Problem], place: str, with_targets: bool = True) -> None:
        for row, problem in enumerate(problems, 1):
            try:
                texts = self.format.prompt(problem), self.format.target(problem) if with_targets else ""
                prompt = self.vocabulary.split_prompt(texts[0])
                target = self.vocabulary.split(texts[1])
            except InputError as error:
                raise InputError(f"{place}, row {row}, in the format {self.format.part_name!r}: {error}") from None
            if self._counts_digits:
                self.number.see(max(map(len, _NUMBER.findall(" ".join(texts))), default=0), place, row, problem.input)
            if not prompt:
                raise InputError(f"{place}, row {row}: the prompt is empty")
            self.prompt.see(len(prompt), place, row, problem.input)
            self.whole.see(len(prompt) + 1, place, row, problem.input)
            if not with_targets:
                continue
            answer = self.format.read_answer(self.vocabulary.join(target))
            if answer is None or not self.scorer.is_correct(answer, problem):
                raise InputError(
                    f"{place}, row {row}: even the true target would be scored wrong: the format "
                    f"{self.format.part_name!r} reads {answer!r} from it, and the answer is {problem.answer!r}"
                )
            if not self.vocabulary.is_fixed:
                for token in sorted({*prompt, *target}.difference(self.tokens)):
                    self.tokens[token] = f"{place}, row {row} ({excerpt(problem.input)})"
            self.target.see(len(target) + 1, place, row, problem.answer)
            self.whole.see(len(prompt) + len(target) + 1, place, row, problem.input)

    def require_fit(self, recipe: Recipe, preamble: str = "") -> None:
        max_tokens = recipe.decoder.max_tokens
        windows = recipe.train.windows
        windows = windows if recipe.train.epochs or recipe.train.start_from else None  # or it never met one
        before = len(self.vocabulary.split(preamble))
        source = MaxLength(self.prompt.tokens + before, self.prompt.place)
        whole = MaxLength(self.whole.tokens + before, self.whole.place)
        whole_kind = f"{'preamble, ' if preamble else ''}input, target and end mark"
        for kind, extent, limit in (
            ("preamble and input" if preamble else "input", source, recipe.model.source_limit()),
            ("target and its end mark", self.target, recipe.model.target_limit()),
            (whole_kind, whole, recipe.model.sequence_limit()),
            (whole_kind, whole, (windows, "train.windows") if windows else None),
            ("one number", self.number, recipe.model.number_limit()),
            ("target and its end mark", self.target, (max_tokens, "decoder.max_tokens") if max_tokens else None),
        ):
            if limit and extent.tokens > limit[0]:
                raise InputError(
                    f"{extent.place} is too long: {extent.tokens} tokens of {kind}, but {limit[1]} is {limit[0]}. "
                    f"Nothing is cut; train with a {limit[1]} of at least {extent.tokens}"
                )
