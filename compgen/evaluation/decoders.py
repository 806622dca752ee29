"""Decoders get a model's output for each prompt. They never see an answer."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, ClassVar, NamedTuple, Self

from pydantic import Field, model_validator

from generator.formats.loop import rewrite
from generator.formats.rewriting import WHICH, mirrored
from generator.parts import Part, Registry
from generator.settings import Count, Natural

if TYPE_CHECKING:
    from compgen.evaluation.writer import Writer

_ROOM_TO_SOLVE = 5  # long division, the longest working, needs under 4 times its bracket


class Output(NamedTuple):
    text: str
    finished: bool = True  # False if the model never wrote END, which makes the answer unreadable


class Decoder(Part):
    writes_once: ClassVar[bool] = False  # whether an output is one continuation of its prompt, and so has a chance

    max_tokens: Count | None = None  # END included; None leaves room for every true target
    # What stands before every prompt, in this order.
    preamble: str = ""
    text_characters: Natural = 0
    shots: Natural = 0
    shots_of: str | None = None  # an operator; None: any
    wrong_shots: bool = False

    @model_validator(mode="after")
    def _check_shots(self) -> Self:
        if (self.shots_of or self.wrong_shots) and not self.shots:
            raise ValueError("shots_of and wrong_shots need `shots`, a number of examples")
        return self

    @property
    def has_preamble(self) -> bool:
        return bool(self.preamble or self.text_characters or self.shots)

    @abstractmethod
    def decode(self, writer: "Writer", prompts: list[str]) -> list[Output]:
        """One output per prompt. `writer.write` may be called any number of times."""


DECODERS: Registry[Decoder] = Registry("decoder", default="greedy")


@DECODERS.register("greedy")
class Greedy(Decoder):
    """The likeliest token at each step."""

    writes_once: ClassVar[bool] = True

    def decode(self, writer: "Writer", prompts: list[str]) -> list[Output]:
        return writer.write(prompts)


@DECODERS.register("sample")
class Sample(Decoder):
    """The defaults are Lee et al.'s."""

    writes_once: ClassVar[bool] = True

    temperature: Annotated[float, Field(gt=0)] = 0.8
    top_k: Count | None = 200
    seed: Natural = 0

    def decode(self, writer: "Writer", prompts: list[str]) -> list[Output]:
        from compgen.evaluation.sampling import sampler

        return writer.write(prompts, sampler(prompts, self.temperature, self.top_k, self.seed))


@DECODERS.register("fixed-width")
class FixedWidth(Decoder):
    """The likeliest digit at each step, for one step more than an operand has digits."""

    partners: ClassVar[dict[str, str]] = {"format": "fixed-width"}
    writes_once: ClassVar[bool] = True

    max_tokens: None = None

    def decode(self, writer: "Writer", prompts: list[str]) -> list[Output]:
        from compgen.evaluation.sampling import only_digits

        lengths = [len(prompt) - max(map(prompt.rfind, "+-")) for prompt in prompts]
        roomy = replace(writer, max_tokens=max(lengths, default=0) + 1)
        return roomy.write(prompts, only_digits(writer.vocabulary.is_digit, lengths))


@DECODERS.register("rewriting")
class Rewriting(Decoder):
    """The model marks pieces of the text and writes what replaces each, until it marks none."""

    partners: ClassVar[dict[str, str]] = {"model": "rewriter", "format": "rewriting"}

    max_tokens: None = None  # each piece has room in proportion to its length

    def aids(self) -> list[str]:
        return ["a hand-written loop"]

    def decode(self, writer: "Writer", prompts: list[str]) -> list[Output]:
        traces = rewrite(prompts, partial(_mark, writer), partial(_solve, writer))
        return [Output(str(trace), trace.finished) for trace in traces]


def _mark(writer: "Writer", texts: list[str]) -> list[str]:
    return [output.text if output.finished else "" for output in writer.tag([text + WHICH for text in texts])]


def _solve(writer: "Writer", pieces: list[str]) -> list[str]:
    """Each solution, or nothing if it has not ended within the room of its own piece."""
    roomy = replace(writer, max_tokens=_ROOM_TO_SOLVE * max(map(len, pieces), default=0))
    return [
        mirrored(output.text) if output.finished and len(output.text) < _ROOM_TO_SOLVE * len(piece) else ""
        for piece, output in zip(pieces, roomy.write(list(map(mirrored, pieces))), strict=True)
    ]
