"""Learned rewriting: one model picks a bracket and another solves it, until a number is left."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from compgen.data.vocabulary import Vocabulary
from compgen.decoding import Output
from compgen.decoding.decoders import DECODERS, Decoder
from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic, Measures, Row
from compgen.models.architecture import MODELS, DropoutRate, Layers
from compgen.models.transformer_config import GPTConfig, MultiHeadConfig
from generator.common.errors import InputError
from generator.common.settings import Width
from generator.formats.base import Format
from generator.formats.rewriting import ColumnRewriting, Rewriting
from generator.formats.rewriting.loop import rewrite, rewrites_in
from generator.problem import Problem

if TYPE_CHECKING:
    from compgen.decoding.generation import TextGenerator
    from compgen.evaluation.predictor import Predictor
    from compgen.models.base import SequenceModel

_OF_THE_GPT = ("heads", "layers", "feedforward", "dropout")


@MODELS.register("rewriter")
class RewriterConfig(MultiHeadConfig):
    """One small model selects the brackets to solve, and another solves each one."""

    required_parts: ClassVar[dict[str, str]] = {"format": "rewriting", "decoder": "rewriting"}
    supports_bf16: ClassVar[bool] = False  # many processors have no bf16 kernel for recurrent layers

    selector: Literal["lstm", "window"] = Field(
        default="window", description="lstm reads the whole text; window sees up to nine tokens at a time"
    )
    solver: Literal["gpt", "columns"] = Field(
        default="columns", description="gpt reads a bracket as text; columns runs along its aligned digits"
    )
    width: Width = Field(default=64, description="size of the solver's hidden state")
    heads: Width = 4
    layers: Layers = Field(default=3, description="blocks in the solver")
    feedforward: Width | None = Field(default=None, description="size of the feedforward layer; null is 4 times width")
    dropout: DropoutRate = Field(default=0.0, description="dropout rate in the solver")
    selector_hidden: Width = Field(default=16, description="state size of the selector's LSTM")

    def extra_supervision(self) -> list[str]:
        solver = ["digit places"] if self.solver == "gpt" else ["digit columns", "a one-bit carry"]
        return solver if self.selector == "lstm" else [*solver, "numbers as single tokens"]

    def unused_settings(self) -> dict[str, str]:
        unused = dict.fromkeys(_OF_THE_GPT, "solver is columns") if self.solver == "columns" else {}
        return unused | ({"selector_hidden": "selector is window"} if self.selector == "window" else {})

    def adapt_format(self, form: Format) -> Format:
        if self.solver == "columns" and type(form) is Rewriting:
            return ColumnRewriting(working=form.working)
        if self.solver == "gpt" and type(form) is ColumnRewriting:
            return Rewriting(working=form.working)
        return form

    def check_format(self, form: Format, has_preamble: bool) -> None:
        if self.solver == "columns" and isinstance(form, Rewriting) and not form.working:
            raise InputError("the column solver learns only steps with working; give it `solver: gpt`")
        super().check_format(form, has_preamble)

    def build_for(self, vocabulary: Vocabulary) -> "SequenceModel":
        from .model import ColumnSolver, DigitBias, LSTMSelector, RewriterModel, WindowSelector

        bias = DigitBias(vocabulary.is_digit, self.layers, self.heads)
        selector = (
            LSTMSelector(self.selector_hidden, len(vocabulary))
            if self.selector == "lstm"
            else WindowSelector(vocabulary)
        )
        if self.solver == "columns":
            return RewriterModel(vocabulary, selector, ColumnSolver(self.width, vocabulary))
        solver = GPTConfig(positions="none", **self.model_dump(exclude={"selector", "solver", "selector_hidden"}))
        return RewriterModel(vocabulary, selector, solver.build_gpt(len(vocabulary), bias))


@DECODERS.register("rewriting")
class RewritingDecoder(Decoder):
    """The model marks pieces of the text and writes what replaces each, until it marks none."""

    required_parts: ClassVar[dict[str, str]] = {"model": "rewriter", "format": "rewriting"}

    max_tokens: None = None  # each piece has room in proportion to its length

    def extra_supervision(self) -> list[str]:
        return ["a hand-written loop"]

    def decode(self, writer: "TextGenerator", prompts: list[str]) -> list[Output]:
        from .model import ColumnSolver, mark, solve_in_columns, solve_pieces

        if isinstance(writer.model.solver, ColumnSolver):
            traces = rewrite(prompts, partial(mark, writer), partial(solve_in_columns, writer), ColumnRewriting.room)
        else:
            traces = rewrite(prompts, partial(mark, writer), partial(solve_pieces, writer))
        return [Output(str(trace), trace.finished) for trace in traces]


@DIAGNOSTICS.register("seen-steps")
class SeenSteps(Diagnostic):
    """The share of the brackets that a rewriter solved which also occur, word for word, in its training examples."""

    section_title: ClassVar[str | None] = "Steps that the rewriter had seen in training"

    @classmethod
    def is_automatic(cls, config: dict[str, Any]) -> bool:
        return config["model"]["arch"] == RewriterConfig.part_name

    def annotate(self, predictor: "Predictor", split: str, problems: Sequence[Problem], rows: list[Row]) -> None:
        form = predictor.run.recipe.format
        if not isinstance(form, Rewriting) or predictor.training_prompts is None:
            return
        trained = predictor.training_prompts()
        for row in rows:
            pieces = [piece for piece, _ in rewrites_in(row["output"])]
            row["steps"] = len(pieces)
            row["steps_seen"] = sum(form.solver_prompt(piece) in trained for piece in pieces)

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        counted = [row for row in rows if "steps_seen" in row]
        seen = sum(row["steps_seen"] for row in counted)
        measures.share((split, "steps seen in training", ""), seen, sum(row["steps"] for row in counted), len(counted))
