"""One small cell that is reused at every node of a tree, given or learned, and trained on final answers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from compgen.data.vocabulary import Vocabulary
from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic, Measures, Row
from compgen.models.architecture import MODELS, Architecture
from generator.arithmetic import parse_problem
from generator.common.errors import InputError
from generator.common.settings import Count
from generator.formats.base import Format, Plain
from generator.formats.notations import Complement, SignAndDigits
from generator.operators import OPERATORS
from generator.problem import Problem
from generator.tokens import CHARACTERS, WORDS

if TYPE_CHECKING:
    from compgen.evaluation.predictor import Predictor
    from compgen.models.base import SequenceModel

_CELL_SUPERVISION = {
    "gated": [],
    "columns": ["digit columns", "ten's complement (undone outside the network)", "the layout of long multiplication"],
    "signed": ["digit columns"],
}


@MODELS.register("tree")
class TreeConfig(Architecture):
    """One cell computes each node of the expression's tree from its children."""

    supports_bf16: ClassVar[bool] = False

    parse: Literal["given", "learned"] = Field(
        default="given", description="given takes each tree from a parser; learned finds it from the final answers"
    )
    cell: Literal["gated", "columns", "signed"] = Field(
        default="gated",
        description="a value is a vector (gated), digits in ten's complement (columns), or digits and a sign (signed)",
    )
    hidden: int = Field(
        default=64,
        ge=2,
        le=4096,
        description="size of a node's vector, or of a column's features",
    )
    columns: int = Field(default=5, ge=2, le=50, description="the digits in every value")
    rank: Count | None = Field(
        default=8, description="with cell: columns, the numbers that a column's pairs of digits are reduced to first"
    )
    top_down: bool = Field(
        default=False, description="with cell: columns, also read the columns from the highest, as long division does"
    )

    @model_validator(mode="before")
    @classmethod
    def _leave_out_rank(cls, values: Any) -> Any:
        return {"rank": None, **values} if isinstance(values, dict) and values.get("cell") != "columns" else values

    @model_validator(mode="after")
    def _check_cell(self) -> Self:
        if self.cell == "gated" and "columns" in self.changed():
            raise ValueError("columns is a setting of `cell: columns` and `cell: signed`")
        if self.cell != "columns" and (self.top_down or self.rank):
            raise ValueError("top_down and rank are settings of `cell: columns`")
        return self

    def extra_supervision(self) -> list[str]:
        parse = "the parse tree" if self.parse == "given" else "which characters are numbers and operators"
        return [parse, *_CELL_SUPERVISION[self.cell]]

    def adapt_format(self, form: Format) -> Format:
        return self._digit_format() if self.cell != "gated" and isinstance(form, Plain | Complement) else form

    def check_format(self, form: Format, has_preamble: bool) -> None:
        if not isinstance(form, Plain if self.cell == "gated" else Complement):
            raise InputError("the tree model parses the input as it stands; give it `format: plain`")
        super().check_format(form, has_preamble)

    def build_for(self, vocabulary: Vocabulary) -> "SequenceModel":
        from .cells import ColumnCell, SignedCell
        from .given import GivenParser
        from .learned import LearnedParser
        from .model import ColumnTreeModel, GatedTreeModel
        from .trees import Parser

        parser: Parser = GivenParser(reads_words=vocabulary.unit == WORDS)
        if self.parse == "learned":
            if vocabulary.unit != CHARACTERS:
                raise InputError(
                    "`parse: learned` reads arithmetic by its characters; for words, use `arch: beam-tree`"
                )
            parser = LearnedParser(vocabulary, "".join(symbol for symbol in OPERATORS if len(symbol) == 1))
        if self.cell == "gated":
            return GatedTreeModel(vocabulary, parser, self.hidden)
        cell = (
            ColumnCell(self.hidden, self.top_down, self.rank)
            if self.cell == "columns"
            else SignedCell(self.hidden, self.columns)
        )
        form = self._digit_format()
        return ColumnTreeModel(vocabulary, parser, cell, form.spell, form.read_answer)

    def _digit_format(self) -> Complement:
        return (Complement if self.cell == "columns" else SignAndDigits)(columns=self.columns)


@MODELS.register("beam-tree")
class BeamTreeConfig(Architecture):
    """The gated cell over a tree that the model finds for itself, by beam search."""

    supports_bf16: ClassVar[bool] = False

    hidden: int = Field(default=64, ge=2, le=4096, description="size of a node's vector")
    beam_width: int = Field(default=5, ge=2, le=64, description="orders of merging that the search keeps")

    def build(self, vocabulary_size: int) -> "SequenceModel":
        from .model import BeamTreeModel

        return BeamTreeModel(vocabulary_size, self.hidden, self.beam_width)


@DIAGNOSTICS.register("tree-nodes")
class InnerNodes(Diagnostic):
    """Whether a tree model finds the true tree, and holds the true values in it. It was taught neither."""

    section_title: ClassVar[str | None] = "The tree model's trees and inner nodes"

    @classmethod
    def is_automatic(cls, config: dict[str, Any]) -> bool:
        model = config["model"]
        return model["arch"] == TreeConfig.part_name and (model["cell"] != "gated" or model["parse"] == "learned")

    def annotate(self, predictor: "Predictor", split: str, problems: Sequence[Problem], rows: list[Row]) -> None:
        from .given import expression_tree
        from .learned import LearnedParser
        from .model import ColumnTreeModel, TreeModel, written_steps
        from .trees import bracketed

        model = predictor.model.eval()
        if not isinstance(model, TreeModel):
            return
        trees = [model.parser([problem.input])[0] for problem in problems]
        if isinstance(model.parser, LearnedParser):
            for problem, row, tree in zip(problems, rows, trees, strict=True):
                row["steps"] = [f"tree: {bracketed(tree)}"]
                row["tree_right"] = bracketed(tree) == bracketed(expression_tree(problem.input))
        if not isinstance(model, ColumnTreeModel):
            return
        for problem, row, tree, values in zip(problems, rows, trees, model.node_values(trees), strict=True):
            row["steps"] = row.get("steps", []) + written_steps(tree, values)
            if row.get("tree_right", True):
                expression = parse_problem(problem)
                nodes = zip(expression.postfix, expression.values, strict=True)
                true_values = [str(value) for item, value in nodes if isinstance(item, str)]
                held = [value for node, value in zip(tree, values, strict=True) if node.height]
                row["nodes_right"] = [value == true for value, true in zip(held, true_values, strict=True)][:-1]

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        trees = [row["tree_right"] for row in rows if "tree_right" in row]
        measures.share((split, "rows whose tree is the true one", ""), sum(trees), len(trees))
        nodes = [row["nodes_right"] for row in rows if row.get("nodes_right")]
        key = (split, "inner nodes that hold their true value", "")
        measures.share(key, sum(map(sum, nodes)), sum(map(len, nodes)), len(nodes))
