"""What decides a run, and its typed record in run.json."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from compgen.data.vocabulary import Vocabulary
from compgen.decoding.decoders import DECODERS
from compgen.metrics.diagnostic import DIAGNOSTICS
from compgen.metrics.scorers import SCORERS
from compgen.migrate import is_earlier_run
from compgen.models.architecture import MODELS
from compgen.models.causal_config import MIXERS
from compgen.models.position_config import POSITIONS
from compgen.recipe import Recipe, Setup
from compgen.train_config import TrainConfig
from generator.common.errors import InputError
from generator.common.paths import stated_in, with_texts_replaced
from generator.common.registry import Part, is_built_in
from generator.common.seeding import stable_hash
from generator.formats import FORMATS
from generator.problem import TRAIN, VALIDATION
from generator.tasks import TASKS
from generator.tasks.adoption import Spelling

DIVERGED = "diverged"  # how the error of such a run begins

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
    limit: int | None = None  # the study's
    is_trial: bool = False  # a trial of `tune` is scored on val alone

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
    sampled: dict[str, tuple[int, int]] = {}  # of each held-out split that is scored in part: those rows, and all

    # Of a model that was not trained here.
    external: bool = False
    description: str = ""
    unanswered: dict[str, dict[str, int]] = {}  # rows, by split and reason
    found_by: dict[str, int] = {}  # answers, by the rule that found them
    unread: list[str] = []  # the beginnings of a few replies in which none did
    tokens: dict[str, int] = {}
    cautions: list[str] = []
    not_annotated: list[str] = []
    imported: dict[str, Any] | None = None

    @cached_property
    def train(self) -> TrainConfig:
        return TrainConfig.from_values(self.config["train"])

    @property
    def has_diverged(self) -> bool:
        return self.status == "failed" and self.error.startswith(DIVERGED)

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


# What run.json says of the user's code behind a run, and whether the code that is loaded now is the same.


_REGISTRIES = {
    registry.kind: registry for registry in (TASKS, FORMATS, MODELS, POSITIONS, MIXERS, DECODERS, SCORERS, DIAGNOSTICS)
}


def describe_code(parts: Iterable[Part]) -> CodeRecord:
    code: CodeRecord = {}
    for part in parts:
        if not is_built_in(type(part)):
            code.setdefault(part.part_kind, {})[part.part_name] = [list(file) for file in part.part_sources]
    return code


def edited_code(code: CodeRecord) -> list[str]:
    """Return a phrase for each loaded part whose files are not those in `code`. Other parts are passed over."""
    phrases = []
    for kind, parts in code.items():
        for name, recorded in parts.items():
            part = _REGISTRIES[kind].parts.get(name) if kind in _REGISTRIES else None
            if part is None or is_built_in(part):
                continue
            (first, first_hash), *others = part.part_sources
            files = [] if first_hash == recorded[0][1] else [first]  # which may have been renamed
            files += sorted({file for file, _ in set(others) ^ set(map(tuple, recorded[1:]))})
            if files:
                phrases.append(f"the code of the {kind} {name!r} (in {', '.join(files)})")
    return phrases


@dataclass(frozen=True)
class RunSpec(Setup):
    """What decides a run of a study: its recipe, seed and data."""

    data: dict[str, str]  # split name to SHA-256
    fresh_from: FreshRows | None = None
    text: str | None = None  # with `train.text`, its SHA-256
    origin: str | None = None  # with `train.start_from`, the name of that run
    code: CodeRecord = field(default_factory=dict)  # the user's files behind its parts and its task
    folder_name: str = ""  # once it has a folder

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that decides the run, with every setting resolved, so that a new default makes a new run.

        Splits that are only scored are left out: adding one retrains nothing, unless fresh rows must avoid it.
        """
        train = self.recipe.train
        data = {TRAIN: self.data.get(train.split), VALIDATION: self.data.get(VALIDATION)}
        data |= {name: self.data[name] for name in train.further_splits}
        if self.fresh_from:
            data = {name: self.data[name] for name in self.fresh_from.avoids}
        return {
            "settings": self.recipe.identity(),
            "seed": self.seed,
            "vocabulary": stable_hash([self.vocabulary.unit, self.vocabulary.tokens]),
            "data": data,
            "fresh_from": self.fresh_from.rules() if self.fresh_from else None,
            "preamble": stable_hash(self.preamble),
            "text": self.text,
            "origin": self.origin,
        }

    @property
    def name(self) -> str:
        """The name of its folder. That is only a label: a stored run is found by its record."""
        return self.folder_name or f"{slug(self.model)}-seed{self.seed}-{stable_hash(self.identity)[:10]}"

    def is_described_by(self, record: RunRecord) -> bool:
        """Whether the record is of this very run."""
        return record.identity == self.identity or is_earlier_run(self, record)

    def record(self, portable_paths: Mapping[str, str] | None = None) -> RunRecord:
        """Return the record of the run before it starts. `portable_paths` are stored in place of absolute ones."""
        fresh_from = self.fresh_from
        if fresh_from:
            settings = with_texts_replaced(fresh_from.settings, portable_paths or {})
            fresh_from = fresh_from.model_copy(update={"settings": settings})
        return RunRecord(
            run=self.name,
            model=self.model,
            seed=self.seed,
            identity=self.identity,
            config=with_texts_replaced(self.recipe.resolved(), portable_paths or {}),
            vocabulary=StoredVocabulary(unit=self.vocabulary.unit, tokens=list(self.vocabulary.tokens)),
            longest_target=self.longest_target,
            data=self.data,
            fresh_from=fresh_from,
            preamble=self.preamble,
            text=self.text,
            origin=self.origin,
            code=self.code,
            extra_supervision=self.recipe.extra_supervision(),
        )

    @classmethod
    def from_record(cls, record: RunRecord, folder: Path) -> "RunSpec":
        """Rebuild a run with the parts that are loaded now. `folder` is the run's own."""
        study_folder = folder.resolve().parent.parent
        recipe = Recipe.parse(stated_in(record.config, study_folder))
        vocabulary = Vocabulary(record.vocabulary.unit, tuple(record.vocabulary.tokens))
        if own := recipe.own_vocabulary():
            if own.tokens != vocabulary.tokens:
                raise InputError(f"the pretrained model has changed since {record.run} was made from it; restore it")
            vocabulary = own
        fresh_from = record.fresh_from
        if fresh_from:
            fresh_from = fresh_from.model_copy(update={"settings": stated_in(fresh_from.settings, study_folder)})
        return cls(
            record.model,
            record.seed,
            recipe,
            vocabulary,
            record.longest_target,
            record.data,
            fresh_from=fresh_from,
            preamble=record.preamble,
            text=record.text,
            origin=record.origin,
            code=record.code,
            folder_name=record.run,
        )


def slug(name: str) -> str:
    """A user's name, reduced to what is safe in a path."""
    return re.sub(r"[^\w.+-]+", "_", name, flags=re.ASCII).strip("._-+")[:48] or "unnamed"
