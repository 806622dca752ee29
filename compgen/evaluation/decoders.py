"""Decoders get a model's output for each prompt. They never see an answer."""

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from generator.parts import Part, Registry
from generator.settings import Count

if TYPE_CHECKING:
    from compgen.evaluation.writer import Writer


class Output(NamedTuple):
    text: str
    finished: bool = True  # False if the model never wrote END, which makes the answer unreadable


class Decoder(Part):
    max_tokens: Count | None = None  # END included; None leaves room for every true target

    @abstractmethod
    def decode(self, writer: "Writer", prompts: list[str]) -> list[Output]:
        """One output per prompt. `writer.write` may be called any number of times."""


DECODERS: Registry[Decoder] = Registry("decoder", default="greedy")


@DECODERS.register("greedy")
class Greedy(Decoder):
    """The likeliest token at each step."""

    def decode(self, writer: "Writer", prompts: list[str]) -> list[Output]:
        return writer.write(prompts)
