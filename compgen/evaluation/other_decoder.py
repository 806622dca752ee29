"""Put another decoder on a trained run."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from compgen.config.recipe import Recipe
from compgen.decoding.decoders import DECODERS, Decoder
from compgen.evaluation.stored_runs import splits_of
from compgen.store.run_spec import RunSpec
from compgen.training.rows import preamble
from generator.common.errors import InputError, SettingError

DecoderChoice = str | Mapping[str, Any] | None
_PROMPT_SETTINGS = set(Decoder.model_fields) - {"max_tokens"}


def with_decoder(run: RunSpec, choice: str | Mapping[str, Any], folder: Path) -> RunSpec:
    """Return the run with another decoder, given by its name or its settings.

    The settings that all decoders share, such as `shots`, stay as they were unless they are given.
    """
    if not isinstance(choice, str | Mapping):
        raise InputError("give the decoder's name, or its settings, as in {name: beam, width: 5}")
    given = {DECODERS.name_key: choice} if isinstance(choice, str) else dict(choice)
    old = run.recipe.decoder
    kept = old.resolved()
    if given.get(DECODERS.name_key, old.part_name) != old.part_name:
        kept = {key: kept[key] for key in Decoder.model_fields}
    try:
        recipe = Recipe.parse({**run.recipe.resolved(), "decoder": kept | given})
    except SettingError as error:
        raise InputError(f"this run cannot have that decoder: {error}") from None
    if recipe.decoder.model_dump(include=_PROMPT_SETTINGS) == old.model_dump(include=_PROMPT_SETTINGS):
        return replace(run, recipe=recipe)
    text = recipe.decoder.preamble
    if recipe.decoder.shots or recipe.decoder.text_characters:
        splits = splits_of(folder)
        if splits is None:
            raise InputError(f"{folder} is not among a study's current runs, so there is no data to take shots from")
        text = preamble(recipe, run.vocabulary, splits, run.seed)
    run.vocabulary.encode(text)
    return replace(run, recipe=recipe, preamble=text)
