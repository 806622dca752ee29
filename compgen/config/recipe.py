"""One model's parts and training settings."""

from dataclasses import dataclass
from typing import Any

from compgen.decoding.decoders import DECODERS, Decoder
from compgen.metrics.scorers import SCORERS, Scorer
from compgen.models.architecture import MODELS, Architecture
from compgen.train_config import TrainConfig
from generator.common.errors import InputError, KeyPath, SettingError
from generator.common.registry import Part, is_built_in
from generator.formats import FORMATS, Format


@dataclass(frozen=True)
class Recipe:
    model: Architecture
    format: Format
    decoder: Decoder
    scorer: Scorer
    train: TrainConfig

    @classmethod
    def parse(cls, config: dict[str, Any], path: KeyPath = ()) -> "Recipe":
        """From the mapping that `resolved` gives; `path` is where a study holds the model."""
        model = MODELS.parse(config["model"], path)
        config = config | model.fixed_sections
        recipe = cls(
            model,
            model.adapt_format(FORMATS.parse(config["format"], (*path, "format"))),
            DECODERS.parse(config["decoder"], (*path, "decoder")),
            SCORERS.parse(config["scorer"], (*path, "scorer")),
            TrainConfig.parse(config["train"], (*path, "train")),
        )
        try:
            recipe.model.check_training(recipe.train)
            recipe.model.check_format(recipe.format, recipe.decoder.has_preamble)
        except InputError as error:
            raise SettingError(path, str(error)) from None
        if not recipe.format.uses_eos and (recipe.train.is_running_text or recipe.train.also):
            raise SettingError(path, f"the format {recipe.format.part_name!r} has no end mark, so it must stand alone")
        for name in recipe.train.also:
            if FORMATS.parse(name, (*path, "train", "also")).has_own_examples:
                raise SettingError((*path, "train", "also"), f"the format {name!r} cannot be mixed with another")
        for role, part in recipe.parts.items():
            if not all(recipe.parts[other].is_kind_of(name) for other, name in part.required_parts.items()):
                hint = ", ".join(
                    f"{'arch' if key == 'model' else key}: {name}" for key, name in part.required_parts.items()
                )
                raise SettingError(path, f"the {role} {part.part_name!r} works only with `{hint}`; give it those")
        return recipe

    @property
    def parts(self) -> dict[str, Part]:
        return {"model": self.model, "format": self.format, "decoder": self.decoder, "scorer": self.scorer}

    def user_parts(self) -> list[Part]:
        """The parts that come from the user's own code."""
        parts = [*self.parts.values(), *self.model.position_schemes(), *map(FORMATS.parse, self.train.also)]
        return [part for part in parts if not is_built_in(type(part))]

    def extra_supervision(self) -> list[str]:
        """The help that the model has beyond the training split's inputs and answers."""
        parts = [*self.parts.values(), *map(FORMATS.parse, self.train.also)]
        further = {
            "fresh rows": self.train.fresh,
            f"the rows of {', '.join(self.train.further_splits)}": self.train.further_splits,
            "text in training": self.train.text,
            f"the weights of {self.train.start_from}": self.train.start_from,
            "examples in the prompt": self.decoder.shots,
        }
        given = [phrase for part in parts for phrase in part.extra_supervision()]
        given += [phrase for phrase, is_given in further.items() if is_given]
        return list(dict.fromkeys(given))

    def resolved(self) -> dict[str, Any]:
        parts = {role: part.resolved() for role, part in self.parts.items()}
        return {**parts, "train": self.train.model_dump(mode="json")}

    def identity(self) -> dict[str, Any]:
        identity = {role: part.identity() for role, part in self.parts.items()}
        identity["train"] = self.train.identity()
        if own := [form for form in map(FORMATS.parse, self.train.also) if not is_built_in(type(form))]:
            identity["also"] = {form.part_name: form.identity() for form in own}
        return identity
