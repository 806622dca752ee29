"""The content of a run's run.json."""

from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from compgen.train_config import TrainConfig
from generator.tasks.adoption import Spelling

# By kind of part and by its name: the name and SHA-256 of each file, the registering one first.
CodeRecord = dict[str, dict[str, list[list[str]]]]


class StoredVocabulary(BaseModel):
    unit: str
    tokens: list[str]


class FreshRows(BaseModel):
    """Where the rows of `train.fresh` come from."""

    settings: dict[str, Any]  # of the task
    identity: dict[str, Any]
    avoids: list[str]  # the splits that were there when it was trained

    def rules(self) -> dict[str, Any]:
        """Return the task's identity, without the setting that concerns only held-out rows."""
        return {key: value for key, value in self.identity.items() if key != "count_trained_rows"}


class RunRecord(BaseModel):
    """What a run is, how far it has come, and what the report needs to know of it."""

    # A later release may add keys without raising the format version, and they must not be lost.
    model_config = ConfigDict(extra="allow", protected_namespaces=())

    # From planning.
    run: str
    model: str
    seed: int
    identity: dict[str, Any]  # all that decides the run, with files by their hashes; the run is found by this
    config: dict[str, dict[str, Any]]  # its settings as a study spells them; paths start at the study's folder
    vocabulary: StoredVocabulary
    longest_target: int
    data: dict[str, str]  # the SHA-256 of each split
    fresh_from: FreshRows | None = None
    preamble: str = ""
    text: str | None = None  # with `train.text`, its SHA-256
    origin: str | None = None  # with `train.start_from`, that run
    code: CodeRecord = {}
    extra_supervision: list[str] = []

    status: Literal["pending", "running", "interrupted", "failed", "finished"] = "pending"
    error: str = ""
    files: dict[str, str] = {}  # the SHA-256 of each file, once training has ended

    # From training.
    parameters: int | None = None
    versions: dict[str, str] = {}
    hardware: dict[str, Any] = {}
    has_weights: bool = True  # a run that only prompts a pretrained model stores none
    training_tokens: int | None = None
    watched: dict[str, str] = {}  # the SHA-256 of the splits behind the history's `watched_` columns
    validated_by: CodeRecord = {}
    epochs: int | None = None
    best_epoch: int | None = None
    seconds: float | None = None

    # From scoring.
    task: str = ""
    task_normalizes: bool | None = None  # whether it has a `normalize_problem`; None if that is not known
    columns: dict[str, Any] = {}
    constant_answer: str | None = None
    spelling: Spelling | None = None  # of the training rows' arithmetic
    arithmetic: bool = True
    modulus: int | None = None
    trained_cells: dict[str, list[tuple[int, int]]] = {}  # by heat map
    breaches: list[str] = []  # what a user's model's logits depend on, but should not
    annotated_by: dict[str, Any] = {}  # the identity of each diagnostic that added columns

    # Of a model that was not trained here.
    external: bool = False
    description: str = ""
    unanswered: dict[str, dict[str, int]] = {}
    cautions: list[str] = []
    not_annotated: list[str] = []
    imported: dict[str, Any] | None = None

    @cached_property
    def train(self) -> TrainConfig:
        return TrainConfig.parse(self.config["train"])

    @property
    def is_trained(self) -> bool:
        """Whether training has ended and its files are stored, even if scoring has not."""
        return bool(self.files)

    def updated(self, **changes: Any) -> "RunRecord":
        """Return a checked copy with these fields changed."""
        return RunRecord.model_validate(self.model_dump(exclude_unset=True) | changes)

    def over(self, stored: "RunRecord | None") -> "RunRecord":
        """Return this planned record, with what earlier attempts have added to the `stored` one."""
        return stored.updated(**self.model_dump(exclude_unset=True)) if stored else self
