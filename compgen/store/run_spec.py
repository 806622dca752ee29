"""What decides a run: its recipe, seed and data. Its name holds a hash of them."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from compgen.config.recipe import Recipe
from compgen.store.code_record import CodeRecord
from compgen.vocabulary import Vocabulary
from generator.common.errors import InputError
from generator.common.seeding import stable_hash
from generator.common.user_code import without_further_code
from generator.problem import TRAIN, VALIDATION

_OPTIONAL = ("fresh_from", "preamble", "text", "origin", "code")


@dataclass(frozen=True)
class RunSpec:
    model: str
    seed: int
    recipe: Recipe
    vocabulary: Vocabulary
    longest_target: int  # in the training split, END included
    data: dict[str, str]  # split name to SHA-256
    suffix: str = ""  # tells apart runs that a sweep trains alike but scores on different splits
    fresh_from: dict[str, Any] | None = None  # with `train.fresh`, the task's `settings`, `identity` and `extra_splits`
    preamble: str = ""  # before every prompt
    text: str | None = None  # with `train.text`, its SHA-256
    origin: dict[str, str] = field(default_factory=dict)  # with `train.start_from`, that `run` and its `identity`
    code: CodeRecord = field(default_factory=dict)  # the user's files behind its parts and its task
    has_early_name: bool = False  # whether the first release named it, from fewer of those files

    @property
    def identity(self) -> str:
        return stable_hash(without_further_code(self._decisive())) if self.has_early_name else self.full_identity

    @property
    def full_identity(self) -> str:
        return stable_hash(self._decisive())

    def _decisive(self) -> list[Any]:
        """Splits that are only scored are left out: adding one retrains nothing, unless fresh rows must avoid it."""
        data: Any = {TRAIN: self.data.get(self.recipe.train.split), VALIDATION: self.data.get(VALIDATION)}
        data |= {name: self.data[name] for name in self.recipe.train.further_splits}
        if self.fresh_from:
            extra = self.fresh_from.get("extra_splits", ())
            data = [{name: sha for name, sha in self.data.items() if name not in extra}, self.fresh_from["identity"]]
        if any(further := [self.preamble, self.text, self.origin.get("identity")]):
            data = [data, *further]
        return [self.recipe.identity(), self.seed, self.vocabulary.unit, self.vocabulary.tokens, data]

    @property
    def name(self) -> str:
        return f"{slug(self.model)}-seed{self.seed}-{self.identity[:10]}{self.suffix}"

    def record(self) -> dict[str, Any]:
        return {
            "run": self.name,
            "identity": self.identity,
            **({"full_identity": self.full_identity} if self.has_early_name else {}),
            "model": self.model,
            "seed": self.seed,
            "config": self.recipe.resolved(),
            "vocabulary": {"unit": self.vocabulary.unit, "tokens": list(self.vocabulary.tokens)},
            "longest_target": self.longest_target,
            "data": self.data,
            **{name: getattr(self, name) for name in _OPTIONAL},
            "aids": self.recipe.aids(),
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "RunSpec":
        vocabulary = Vocabulary(record["vocabulary"]["unit"], tuple(record["vocabulary"]["tokens"]))
        recipe = Recipe.parse(record["config"])
        if own := recipe.model.own_vocabulary(recipe.format.target_separator):
            if own.tokens != vocabulary.tokens:
                raise InputError(f"the pretrained model has changed since {record['run']} was made from it; restore it")
            vocabulary = own
        run = cls(record["model"], record["seed"], recipe, vocabulary, record["longest_target"], record["data"])
        run = replace(run, has_early_name="code" not in record or "full_identity" in record)
        return replace(run, **{name: record[name] for name in _OPTIONAL if name in record})


def slug(name: str) -> str:
    """A user's name, reduced to what is safe in a path."""
    return re.sub(r"[^\w.+-]+", "_", name, flags=re.ASCII).strip("._-+")[:48] or "unnamed"
