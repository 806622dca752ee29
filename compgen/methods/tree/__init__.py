"""One small cell that is reused at every node of a tree, given or learned, and trained on final answers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from compgen.data.vocabulary import Vocabulary
from compgen.metrics.diagnostic import DIAGNOSTICS, Diagnostic, Measures, Row
from compgen.models.architecture import MODELS, Architecture
from generator.arithmetic import parse_problem
from generator.common.errors import InputError
from generator.formats.base import Format, Plain
from generator.formats.notations import Complement
from generator.problem import Problem

if TYPE_CHECKING:
    from compgen.evaluation.predictor import Predictor
    from compgen.models.base import SequenceModel


@MODELS.register("tree")
class TreeConfig(Architecture):
    """A parser gives the tree, and one cell computes each node from its children."""

    supports_bf16: ClassVar[bool] = False

    cell: Literal["gated", "columns"] = Field(
        default="gated", description="gated holds a value as any vector; columns holds it as a row of digits"
    )
    hidden: int = Field(
        default=64,
        ge=2,
        le=4096,
        description="size of a node's vector, or of a column's features",
    )
    columns: int = Field(default=5, ge=2, le=50, description="with cell: columns, the digits in every value")
    top_down: bool = Field(
        default=False, description="with cell: columns, also read the columns from the highest, as long division does"
    )

    @model_validator(mode="after")
    def _check_cell(self) -> Self:
        if self.cell == "gated" and (given := sorted({"columns", "top_down"} & self.changed().keys())):
            raise ValueError(f"{given[0]} is a setting of `cell: columns`")
        return self

    def extra_supervision(self) -> list[str]:
        return ["the parse tree", "digit columns"] if self.cell == "columns" else ["the parse tree"]

    def adapt_format(self, form: Format) -> Format:
        if self.cell == "columns" and isinstance(form, Plain | Complement):
            return Complement(columns=self.columns)
        return form

    def check_format(self, form: Format, has_preamble: bool) -> None:
        if not isinstance(form, Complement if self.cell == "columns" else Plain):
            raise InputError("the tree model parses the input as it stands; give it `format: plain`")
        super().check_format(form, has_preamble)

    def build_for(self, vocabulary: Vocabulary) -> "SequenceModel":
        from .model import ColumnTreeModel, GatedTreeModel

        if self.cell == "gated":
            return GatedTreeModel(vocabulary, self.hidden)
        return ColumnTreeModel(vocabulary, self.columns, self.hidden, self.top_down)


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
    """Whether the inner nodes of a column model hold the true intermediate values, which it was never taught."""

    section_title: ClassVar[str | None] = "The tree model's inner nodes"

    @classmethod
    def is_automatic(cls, config: dict[str, Any]) -> bool:
        return config["model"]["arch"] == TreeConfig.part_name and config["model"].get("cell") == "columns"

    def annotate(self, predictor: "Predictor", split: str, problems: Sequence[Problem], rows: list[Row]) -> None:
        from .model import ColumnTreeModel

        if not isinstance(predictor.model, ColumnTreeModel):
            return
        held = predictor.model.eval().node_values([problem.input for problem in problems])
        for problem, row, values in zip(problems, rows, held, strict=True):
            expression = parse_problem(problem)
            nodes = zip(expression.postfix, expression.node_values(), strict=True)
            true_values = [value for item, value in nodes if isinstance(item, str)]
            row["nodes_right"] = [value == true for value, true in zip(values, true_values, strict=True)][:-1]

    def measure(self, split: str, rows: list[Row], measures: Measures, data: dict[str, Any]) -> None:
        nodes = [row["nodes_right"] for row in rows if row.get("nodes_right")]
        key = (split, "inner nodes that hold their true value", "")
        measures.share(key, sum(map(sum, nodes)), sum(map(len, nodes)), len(nodes))
