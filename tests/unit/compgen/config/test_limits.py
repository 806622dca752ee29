"""Sizes have limits, a sweep loads in proportion to its size, and a name stays as it was typed."""

import sys

import pytest
from helpers import write
from plans import TINY

import compgen
from compgen.config.load import load_study
from compgen.config.schema import StudyConfig
from compgen.config.yaml_reader import flow_yaml
from compgen.train_config import TrainConfig

REGISTRIES = [getattr(compgen, name) for name in compgen.__all__ if name.isupper() and name != "OPERATORS"]
PARTS = [part for registry in REGISTRIES for part in registry.parts.values() if not part.part_sources]
# These size nothing, or are checked against a setting that has a limit.
NO_SIZES = {"seed", "depth", "options", "input", "prediction", "with_operand_above", "format_version"}


def unbounded(schema, key=""):
    if isinstance(schema, list):
        return [name for item in schema for name in unbounded(item, key)]
    if not isinstance(schema, dict):
        return []
    if schema.get("type") == "integer" and not {"maximum", "exclusiveMaximum", "enum", "const"} & schema.keys():
        return [key]
    named = [name for key, field in schema.get("properties", {}).items() for name in unbounded(field, key)]
    return named + unbounded([value for name, value in schema.items() if name != "properties"], key)


def test_every_size_setting_has_a_limit():
    schemas = [settings.model_json_schema() for settings in (*PARTS, TrainConfig, StudyConfig)]
    assert set(unbounded(schemas)) <= NO_SIZES


@pytest.mark.parametrize(
    "key",
    ["train.repeats", "train.epoch_steps", "train.epochs", "models.m.width", "decoder.shots", "decoder.max_tokens"],
)
def test_a_size_past_its_limit_is_refused_by_name(key):
    with pytest.raises(compgen.InputError, match=f"{key}: .* passes the limit of"):
        load_study(TINY, {key: 10**12})


def test_a_huge_range_is_refused_before_it_is_listed():
    with pytest.raises(compgen.InputError, match="passes the limit"):
        load_study({**TINY, "seeds": range(10**12)})


def calls_to_load(study):
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        load_study(study)
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize("key", ["train.batch_size", "data.seed"])
def test_the_work_of_loading_a_sweep_grows_in_proportion(key):
    models = {"first": "lstm", "second": {"arch": "lstm", "train": {"start_from": "first"}}}
    load_study(TINY)
    few, many = (calls_to_load({**TINY, "models": models, "sweep": {key: range(1, n + 1)}}) for n in (10, 80))
    assert many < 8.2 * few


@pytest.mark.parametrize("name", ["1e3", "010", "1.10", "1_000", "true"])
def test_a_name_that_looks_like_a_value_stays_as_typed(name):
    lines = "".join(f"{key}: {flow_yaml(value)}\n" for key, value in TINY.items())
    assert load_study(write("study.yaml", f"name: {name}\n{lines}")).config.name == name
    assert load_study(TINY, [f"name={name}"]).config.name == name
