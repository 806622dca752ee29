"""What an architecture must provide. No torch is imported here, so that studies are read quickly."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field, field_validator

from compgen.data.extraction import AUTO, FORMAT, Rule
from compgen.data.prompts import PROBLEM, Prompter
from compgen.data.vocabulary import Vocabulary
from compgen.train_config import TrainConfig
from generator.common.errors import InputError
from generator.common.registry import Part, Registry
from generator.formats.base import Format

if TYPE_CHECKING:
    from compgen.models.base import SequenceModel

DropoutRate = Annotated[float, Field(ge=0, lt=1)]
Layers = Annotated[int, Field(ge=1, le=1000)]
Limit = tuple[int, str] | None  # a number of tokens, and the name of the setting that decides it


class Architecture(Part):
    """The settings of a kind of model. Subclass it, provide `build`, and register it with `MODELS`.

    Its annotated fields are the keys that a model takes in a study file.
    """

    is_causal: ClassVar[bool] = False  # whether it reads prompt and target as one sequence, as a GPT does
    largest_batch: ClassVar[int | None] = None  # in scoring
    supports_bf16: ClassVar[bool] = True
    is_external: ClassVar[bool] = False  # whether its answers come from a file or a server; see compgen/sources
    settings_of_scoring: ClassVar[tuple[str, ...]] = ()  # may differ from those of the model that it starts from
    fixed_sections: ClassVar[dict[str, Any]] = {}  # what it has in place of sections of a study that cannot apply

    def build(self, vocabulary_size: int) -> "SequenceModel":
        """Return a freshly initialised model. torch's generator has been seeded for the run."""
        raise NotImplementedError(f"the architecture {self.part_name!r} has no `build`")

    def build_for(self, vocabulary: Vocabulary) -> "SequenceModel":
        """As `build`. Override this one instead if the model must know which token is which."""
        return self.build(len(vocabulary))

    def own_vocabulary(self, target_separator: str, is_prompted: bool = False) -> Vocabulary | None:
        """Return the model's own tokenizer, or None if its tokens come from the data.

        Args:
            target_separator: the text that the format puts between a prompt and its target.
            is_prompted: whether the model is used with no training at all.
        """
        return None

    def width_settings(self) -> list[str]:
        """Return the setting that a study's `parameters` adjusts, and then any that are to grow with it."""
        for names in (("width", "feedforward"), ("hidden", "embedding")):
            if names[0] in type(self).model_fields:
                return [name for name in names if name in type(self).model_fields]
        return []

    def position_schemes(self) -> Sequence[Part]:
        """Return the position schemes that the model is built with."""
        return []

    def inner_parts(self) -> Sequence[Part]:
        """Return every registered part that the model is built with, any of which may be a user's."""
        return self.position_schemes()

    def number_limit(self) -> Limit:
        """Return the most digits that a number may have, and the setting that decides it."""
        return None

    def source_limit(self) -> Limit:
        """Return the most tokens that a prompt may have, and the setting that decides it."""
        return None

    def target_limit(self) -> Limit:
        """Return the most tokens that the model can write, END included, and the setting that decides it."""
        return None

    def sequence_limit(self) -> Limit:
        """Return the most tokens of a prompt and its target together, END included, and the setting that decides it."""
        return None

    def supports_stacking(self) -> bool:
        """Whether `train.stack` and `train.cuda_graph` are known to leave what the model computes unchanged."""
        return False

    def adapt_format(self, form: Format) -> Format:
        """Return the format that the model uses in place of the study's, if it can write answers in only one way."""
        return form

    def check_format(self, form: Format, has_preamble: bool) -> None:
        """Raise InputError if the model cannot read this format, or the text that stands before each prompt."""
        if has_preamble and not self.is_causal:
            raise InputError("text and shots before a prompt are for causal models, such as gpt")

    def check_training(self, train: TrainConfig) -> None:
        """Raise InputError if the model cannot be trained with these settings."""
        for setting in ("stack", "cuda_graph"):
            if getattr(train, setting) and not self.supports_stacking():
                raise InputError(f"this model cannot use train.{setting}; give it `train: {{{setting}: false}}`")
        if train.is_running_text and not self.is_causal:
            raise InputError("train.windows and `loss: all` are for causal models, such as gpt; give this one neither")
        if train.precision == "bf16" and not self.supports_bf16:
            raise InputError("this model does not train in bf16; give it `train: {precision: fp32}`, or tf32")

    def choose_seeds(self, seeds: list[int], are_its_own: bool, parts: Mapping[str, Any]) -> list[int]:
        """Return the seeds of the model's runs.

        Args:
            seeds: those that the study gives it.
            are_its_own: whether they were given to this model, rather than to all.
            parts: its `format`, `decoder`, `scorer` and `train`, under those names.
        """
        return seeds

    def check_model_files(self, train: TrainConfig) -> None:
        """As `check_training`, for what only the model's own files can tell. A study is read without them."""

    def builds_fixed_weights(self) -> bool:
        """Whether `build` loads weights that the run's identity pins, so that an untrained run need not store them."""
        return False


class ReadsReplies(Architecture):
    """A model that was trained elsewhere, and so may answer in its own words."""

    extract: Rule | None = Field(
        default=AUTO,
        description="how to find the answer in a reply: auto, first-number, last-number, format or a regex",
    )

    @property
    def rule(self) -> str:
        return self.extract or FORMAT


class LanguageModel(ReadsReplies):
    """A model that is asked through a prompt."""

    system: str = Field(default="", description="a system message for chat")
    template: str = Field(
        default="", description="text around {problem}, such as an instruction after it; empty asks in the format"
    )
    shots_as_turns: bool = Field(default=True, description="in a chat, give each example as a question and a reply")
    natural_boundary: bool = Field(
        default=True,
        description="end a prompt as running text would, with ' =' for a tokenizer that joins = to a minus",
    )

    @field_validator("template")
    @classmethod
    def _check_template(cls, template: str) -> str:
        if template and template.count(PROBLEM) != 1:
            raise ValueError(f"write {PROBLEM} once, where the problem is to stand")
        return template

    def prompter(self, target_separator: str, is_chat: bool) -> Prompter:
        if self.system and not is_chat:
            raise InputError("only chat has a system message; put the text in decoder.preamble")
        return Prompter(
            target_separator, self.template, self.natural_boundary, is_chat, self.shots_as_turns, self.system
        )


MODELS: Registry[Architecture] = Registry("architecture", name_key="arch", built_ins="compgen.built_ins")
