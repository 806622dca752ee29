"""One model's parts and training settings."""

from dataclasses import dataclass
from typing import Any

from compgen.evaluation.decoders import DECODERS, Decoder
from compgen.evaluation.scorers import SCORERS, Scorer
from compgen.models import MODELS, Architecture
from compgen.training.settings import Training
from generator.errors import KeyPath, SettingError
from generator.formats import FORMATS, Format
from generator.parts import Part


@dataclass(frozen=True)
class Recipe:
    model: Architecture
    format: Format
    decoder: Decoder
    scorer: Scorer
    train: Training

    @classmethod
    def parse(cls, config: dict[str, Any], path: KeyPath = ()) -> "Recipe":
        """From the mapping that `resolved` gives; `path` is where a study holds the model."""
        recipe = cls(
            MODELS.parse(config["model"], path),
            FORMATS.parse(config["format"], (*path, "format")),
            DECODERS.parse(config["decoder"], (*path, "decoder")),
            SCORERS.parse(config["scorer"], (*path, "scorer")),
            Training.parse(config["train"], (*path, "train")),
        )
        if refusal := recipe.model.refusal(recipe.train):
            raise SettingError(path, refusal)
        return recipe

    @property
    def parts(self) -> dict[str, Part]:
        return {"model": self.model, "format": self.format, "decoder": self.decoder, "scorer": self.scorer}

    def resolved(self) -> dict[str, Any]:
        parts = {role: part.resolved() for role, part in self.parts.items()}
        return {**parts, "train": self.train.model_dump(mode="json")}

    def identity(self) -> dict[str, Any]:
        return {**{role: part.identity() for role, part in self.parts.items()}, "train": self.train.changed()}
