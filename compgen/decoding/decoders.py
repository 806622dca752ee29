"""Decoders get a model's output for each prompt. They never see an answer."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import Field, model_validator

from compgen.decoding import Output
from generator.common import limits
from generator.common.registry import Part, Registry
from generator.common.seeding import derive_seed
from generator.common.settings import Count, Length, Natural

if TYPE_CHECKING:
    from compgen.decoding.generation import TextGenerator


class Decoder(Part):
    """Gets a model's output for each prompt. Subclass it, provide `decode`, and register it with `DECODERS`.

    Its annotated fields are the keys that it takes under `decoder:`. It never sees an answer.
    """

    writes_once: ClassVar[bool] = False  # whether an output is one continuation of its prompt, and so has a chance

    max_tokens: Length | None = Field(
        default=None, description="longest output, end mark included; null leaves room for every true target"
    )
    # What stands before every prompt, in this order.
    preamble: str = Field(default="", description="text to put before every prompt")
    text_characters: Annotated[int, Field(ge=0, le=limits.SEQUENCE_TOKENS)] = Field(
        default=0, description="characters of the task's held-out text to put before every prompt"
    )
    shots: Annotated[int, Field(ge=0, le=limits.REPETITIONS)] = Field(
        default=0, description="solved training examples to put before every prompt (few-shot)"
    )
    shots_of: str | None = Field(default=None, description="take the examples from this operator only; null is any")
    wrong_shots: bool = Field(default=False, description="give each example another example's answer")

    @model_validator(mode="after")
    def _check_shots(self) -> Self:
        if (self.shots_of or self.wrong_shots) and not self.shots:
            raise ValueError("shots_of and wrong_shots need `shots`, a number of examples")
        return self

    @property
    def has_preamble(self) -> bool:
        return bool(self.preamble or self.text_characters or self.shots)

    def draws(self, run_seed: int) -> list["Decoder"]:
        """Return a decoder for each of the outputs that vote on an answer. Any sampling differs with `run_seed`."""
        return [self]

    @abstractmethod
    def decode(self, writer: "TextGenerator", prompts: list[str]) -> list[Output]:
        """Return one output for each prompt. `writer.generate` may be called any number of times."""


DECODERS: Registry[Decoder] = Registry("decoder", default="greedy", built_ins="compgen.built_ins")


@DECODERS.register("greedy")
class Greedy(Decoder):
    """The likeliest token at each step."""

    writes_once: ClassVar[bool] = True

    def decode(self, writer: "TextGenerator", prompts: list[str]) -> list[Output]:
        return writer.generate(prompts)


@DECODERS.register("sample")
class Sample(Decoder):
    """Each token is drawn from the model's own distribution."""

    writes_once: ClassVar[bool] = True

    temperature: Annotated[float, Field(gt=0)] = Field(default=1.0, description="sampling temperature")
    top_k: Count | None = Field(default=None, description="sample among this many likeliest tokens; null is all")
    seed: Natural = Field(default=0, description="seed of the sampling")
    votes: Annotated[int, Field(ge=1, le=1000)] = Field(
        default=1, description="samples of each problem, whose commonest answer is scored (majority vote)"
    )

    def draws(self, run_seed: int) -> list[Decoder]:
        seeds = [derive_seed(self.seed, "vote", str(run_seed), vote) for vote in range(self.votes)]
        if not run_seed:
            seeds[0] = self.seed
        return [self.model_copy(update={"seed": seed}) for seed in seeds]

    def unused_settings(self) -> dict[str, str]:
        return dict.fromkeys(("temperature", "seed"), "top_k is 1") if self.top_k == 1 else {}

    def decode(self, writer: "TextGenerator", prompts: list[str]) -> list[Output]:
        from compgen.decoding.generation import sampler

        return writer.generate(prompts, sampler(prompts, self.temperature, self.top_k, self.seed))


@DECODERS.register("beam")
class BeamSearch(Decoder):
    """The likeliest whole output that a beam search finds, with no length penalty."""

    writes_once: ClassVar[bool] = True

    width: Annotated[int, Field(ge=1, le=1000)] = Field(default=5, description="outputs that are kept at each step")

    def decode(self, writer: "TextGenerator", prompts: list[str]) -> list[Output]:
        from compgen.decoding.generation import beam_search

        return beam_search(writer, prompts, self.width)


@DECODERS.register("fixed-width")
class FixedWidth(Decoder):
    """The likeliest digit at each step, for one step more than an operand has digits."""

    required_parts: ClassVar[dict[str, str]] = {"format": "fixed-width"}
    writes_once: ClassVar[bool] = True

    max_tokens: None = None

    def decode(self, writer: "TextGenerator", prompts: list[str]) -> list[Output]:
        from compgen.decoding.generation import only_digits

        lengths = [len(prompt) - max(map(prompt.rfind, "+-")) for prompt in prompts]
        roomy = replace(writer, max_tokens=max(lengths, default=0) + 1)
        return roomy.generate(prompts, only_digits(writer.vocabulary.is_digit, lengths))
