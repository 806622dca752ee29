"""What a model that is not trained here must provide: a source of replies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, model_validator

from compgen.external.extract import FORMAT, Rule
from compgen.external.replies import Reply
from compgen.models.architecture import Architecture
from compgen.vocabulary import Vocabulary
from generator.common.errors import InputError, suggest
from generator.formats import Format
from generator.problem import Problem
from generator.splits import SplitSet

if TYPE_CHECKING:
    from compgen.store.run_spec import RunSpec


@dataclass(frozen=True)
class PlainText(Vocabulary):
    """Stands in for a tokenizer that we cannot see."""

    is_fixed: ClassVar[bool] = True

    target_separator: str

    def solved(self, prompt: str, target: str) -> str:
        return f"{prompt}{self.target_separator}{target}\n"


class ReplySource(ABC):
    """One run of an external model, ready to give replies.

    Attributes:
        splits: the names of the splits that it is scored on.
        cautions: what a reader of its scores must know, as phrases.
        takes_new_problems: whether it can answer problems that are in no split.
    """

    splits: list[str]
    cautions: Sequence[str] = ()
    takes_new_problems: ClassVar[bool] = False

    @abstractmethod
    def replies(
        self, problems: Sequence[Problem], split: str | None, on_progress: Callable[[int, int], None]
    ) -> list[Reply]:
        """Return a reply to each problem.

        Args:
            problems: all the rows of `split`, or new problems if that is None.
            split: the split's name.
            on_progress: a slow source calls it with the requests that are done, and their total.
        """

    @abstractmethod
    def describe(self) -> str:
        """Say where the replies came from, in words that complete "For this model, ..."."""

    def requests_left(self) -> int:
        """Return how many requests a server has yet to answer."""
        return 0


class ExternalModel(Architecture):
    """The settings of a model that compgen scores but does not train. Subclass it and provide `open`."""

    is_external: ClassVar[bool] = True
    fixed_sections: ClassVar[dict[str, Any]] = {"train": {"epochs": 0}}

    extract: Rule | None = Field(
        default=None, description="how to find the answer in an output: first-number, last-number or a regex"
    )
    extract_gold: bool = Field(default=False, description="apply `extract` to the true answers too, as GSM8K needs")
    splits: list[str] | None = Field(default=None, min_length=1, description="score only these splits")

    @model_validator(mode="after")
    def _check_gold(self) -> Self:
        if self.extract_gold and not self.rule:
            raise ValueError("extract_gold applies a rule to the true answers; give one as `extract`")
        return self

    @property
    def rule(self) -> str | None:
        """The rule that finds answers, or None if the format reads them."""
        return None if self.extract == FORMAT else self.extract

    def own_vocabulary(self, target_separator: str) -> Vocabulary:
        return PlainText("text", (), target_separator)

    def check_format(self, form: Format, has_preamble: bool) -> None:
        if form.has_own_examples:
            raise InputError(f"the format {form.part_name!r} needs a model trained here; give this one `format: plain`")

    def for_run(self, index: int) -> Self:
        """Return the settings of the run of the model's `index`-th seed."""
        return self

    def chosen_splits(self, splits: SplitSet, default: Sequence[str]) -> list[str]:
        """Return the splits that the setting `splits` names, in the data's order, or else `default`."""
        for name in self.splits or ():
            if name not in splits.hashes:
                raise InputError(f"there is no split {name!r}. {suggest(name, splits.hashes)}")
        return [name for name in splits.hashes if name in (self.splits or default)]

    @abstractmethod
    def open(self, run: "RunSpec", splits: SplitSet, study_folder: Path) -> ReplySource:
        """Return the run's replies, or raise InputError. It must send no request and write no file."""
