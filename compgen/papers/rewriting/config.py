"""Registers `arch: rewriter` and `decoder: rewriting`."""

from functools import partial
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from compgen.decoding.decoders import DECODERS, Decoder
from compgen.decoding.output import Output
from compgen.models.architecture import MODELS, DropoutRate, Layers
from compgen.models.attention_config import MultiHeadConfig
from compgen.models.gpt.config import GPTConfig
from compgen.vocabulary import Vocabulary
from generator.common.settings import Width
from generator.formats.rewriting.loop import rewrite

if TYPE_CHECKING:
    from compgen.decoding.generation import TextGenerator
    from compgen.nn.base import SequenceModel


@MODELS.register("rewriter")
class RewriterConfig(MultiHeadConfig):
    """A small LSTM selects the brackets to solve, and a GPT solves each one."""

    required_parts: ClassVar[dict[str, str]] = {"format": "rewriting", "decoder": "rewriting"}
    supports_bf16: ClassVar[bool] = False  # many processors have no bf16 kernel for recurrent layers

    width: Width = 64
    heads: Width = 4
    layers: Layers = Field(default=3, description="blocks in the solver")
    feedforward: Width | None = Field(default=None, description="size of the feedforward layer; null is 4 times width")
    dropout: DropoutRate = Field(default=0.0, description="dropout rate in the solver")
    selector_hidden: Width = Field(default=16, description="state size of the selector's LSTM")

    def extra_supervision(self) -> list[str]:
        return ["digit places"]

    def build_for(self, vocabulary: Vocabulary) -> "SequenceModel":
        from .digit_bias import DigitBias
        from .model import RewriterModel, Selector

        bias = DigitBias(vocabulary.is_digit, self.layers, self.heads)
        selector = Selector(self.selector_hidden, len(vocabulary))
        solver = GPTConfig(positions="none", **self.model_dump(exclude={"selector_hidden"}))
        return RewriterModel(vocabulary, selector, solver.build_gpt(len(vocabulary), bias))


@DECODERS.register("rewriting")
class RewritingDecoder(Decoder):
    """The model marks pieces of the text and writes what replaces each, until it marks none."""

    required_parts: ClassVar[dict[str, str]] = {"model": "rewriter", "format": "rewriting"}

    max_tokens: None = None  # each piece has room in proportion to its length

    def extra_supervision(self) -> list[str]:
        return ["a hand-written loop"]

    def decode(self, writer: "TextGenerator", prompts: list[str]) -> list[Output]:
        from .decoder import mark, solve_pieces

        traces = rewrite(prompts, partial(mark, writer), partial(solve_pieces, writer))
        return [Output(str(trace), trace.finished) for trace in traces]
