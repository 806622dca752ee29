"""One model's parts and training settings, and whether some rows fit them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from compgen.data.vocabulary import Vocabulary
from compgen.decoding.decoders import DECODERS, Decoder
from compgen.metrics.scorers import SCORERS, Scorer
from compgen.models.architecture import MODELS, Architecture, LanguageModel
from compgen.train_config import TrainConfig
from generator.common.errors import InputError, KeyPath, SettingError, excerpt
from generator.common.registry import Part, is_built_in
from generator.formats import FORMATS, Format
from generator.formats.base import Aligned
from generator.problem import Problem

# What a run's record holds as the extra supervision of a model whose training is unknown.
UNKNOWN_SUPERVISION = "whatever it was given elsewhere"


@dataclass(frozen=True)
class Recipe:
    model: Architecture
    format: Format
    decoder: Decoder
    scorer: Scorer
    train: TrainConfig

    @classmethod
    def parse(cls, config: dict[str, Any], path: KeyPath = ()) -> "Recipe":
        """From the mapping that `resolved` gives; `path` is where a study holds the model."""
        model = MODELS.parse(config["model"], path)
        config = config | model.fixed_sections
        recipe = cls(
            model,
            model.adapt_format(FORMATS.parse(config["format"], (*path, "format"))),
            DECODERS.parse(config["decoder"], (*path, "decoder")),
            SCORERS.parse(config["scorer"], (*path, "scorer")),
            TrainConfig.from_values(config["train"], (*path, "train")),
        )
        recipe.check(path)
        return recipe

    def check(self, path: KeyPath = ()) -> None:
        """Raise SettingError if the parts and the training settings cannot be used together."""
        try:
            self.model.check_training(self.train)
            self.model.check_format(self.format, self.decoder.has_preamble)
        except InputError as error:
            raise SettingError(path, str(error)) from None
        if not self.format.uses_eos and (self.train.is_running_text or self.train.also):
            raise SettingError(path, f"the format {self.format.part_name!r} has no end mark, so it must stand alone")
        if isinstance(self.format, Aligned) and not (self.model.is_external or self.can_label_in_place):
            raise SettingError(path, "the format 'aligned' is for a causal model that is trained here, row by row")
        for name in self.train.also:
            if FORMATS.parse(name, (*path, "train", "also")).has_own_examples:
                raise SettingError((*path, "train", "also"), f"the format {name!r} cannot be mixed with another")
        for role, part in self.parts.items():
            if not all(self.parts[other].is_kind_of(name) for other, name in part.required_parts.items()):
                hint = ", ".join(
                    f"{'arch' if key == 'model' else key}: {name}" for key, name in part.required_parts.items()
                )
                raise SettingError(path, f"the {role} {part.part_name!r} works only with `{hint}`; give it those")

    @property
    def can_label_in_place(self) -> bool:
        """Whether the model can give a label at each token of its prompt."""
        has_other_text = self.train.is_running_text or self.train.also or self.decoder.has_preamble
        return self.model.is_causal and not (isinstance(self.model, LanguageModel) or has_other_text)

    @property
    def parts(self) -> dict[str, Part]:
        return {"model": self.model, "format": self.format, "decoder": self.decoder, "scorer": self.scorer}

    def own_vocabulary(self) -> Vocabulary | None:
        """Return the model's own tokenizer, or None if its tokens come from the data."""
        return self.model.own_vocabulary(self.format.target_separator, self.train.trains_nothing)

    def user_parts(self) -> list[Part]:
        """The parts that come from the user's own code."""
        parts = [*self.parts.values(), *self.model.inner_parts(), *map(FORMATS.parse, self.train.also)]
        return [part for part in parts if not is_built_in(type(part))]

    def extra_supervision(self) -> list[str]:
        """The help that the model has beyond the training split's inputs and answers."""
        parts = [*self.parts.values(), *map(FORMATS.parse, self.train.also)]
        further = {
            "fresh rows": self.train.fresh,
            f"the rows of {', '.join(self.train.further_splits)}": self.train.further_splits,
            "text in training": self.train.text,
            f"the weights of {self.train.start_from}": self.train.start_from,
            "examples in the prompt": self.decoder.shots,
        }
        given = [phrase for part in parts for phrase in part.extra_supervision()]
        given += [phrase for phrase, is_given in further.items() if is_given]
        return list(dict.fromkeys(given))

    def resolved(self) -> dict[str, Any]:
        parts = {role: part.resolved() for role, part in self.parts.items()}
        return {**parts, "train": self.train.model_dump(mode="json")}

    def identity(self) -> dict[str, Any]:
        identity = {role: part.identity() for role, part in self.parts.items()}
        identity["train"] = self.train.identity()
        if own := [form for form in map(FORMATS.parse, self.train.also) if not is_built_in(type(form))]:
            identity["also"] = {form.part_name: form.identity() for form in own}
        return identity


@dataclass(frozen=True)
class Setup:
    """All that training or scoring one model needs, apart from its weights and its data."""

    model: str  # its name
    seed: int
    recipe: Recipe
    vocabulary: Vocabulary
    longest_target: int  # in the training split, END included
    preamble: str = field(default="", kw_only=True)  # before every prompt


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
        windows = None if recipe.train.trains_nothing else recipe.train.windows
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
