"""What decides a run: its recipe, seed and data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from compgen.config.recipe import Recipe
from compgen.migrate import is_earlier_run
from compgen.store.record import CodeRecord, FreshRows, RunRecord, StoredVocabulary
from compgen.vocabulary import Vocabulary
from generator.common.errors import InputError
from generator.common.paths import stated_in, with_texts_replaced
from generator.common.seeding import stable_hash
from generator.problem import TRAIN, VALIDATION


@dataclass(frozen=True)
class RunSpec:
    model: str
    seed: int
    recipe: Recipe
    vocabulary: Vocabulary
    longest_target: int  # in the training split, END included
    data: dict[str, str]  # split name to SHA-256
    fresh_from: FreshRows | None = None
    preamble: str = ""  # before every prompt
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
        if own := recipe.model.own_vocabulary(recipe.format.target_separator):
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
