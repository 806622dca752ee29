"""What every registered task, format, decoder, scorer and diagnostic must do."""

import json
from pathlib import Path

import pytest
from helpers import built_in_names, read_jsonl, write
from small_models import SMALL, TEXTS, VOCABULARY, build

import compgen
from compgen.config.load import load_study
from compgen.decoding.generation import TextGenerator
from compgen.metrics.diagnostic import Measures
from compgen.migrate import stored_defaults
from compgen.train_config import TrainConfig
from generator.common.errors import DataWarning
from generator.common.registry import Part

REGISTRIES = {name: getattr(compgen, name) for name in compgen.__all__ if name.isupper() and name != "OPERATORS"}
SMALL_TASKS = {
    "expressions": {"splits": {"train": {"ops": 2, "count": 20}, "test": {"ops": 2, "count": 5}}},
    "digits": {"splits": {"train": {"count": 20}, "test": {"count": 5}}},
    "carries": {"splits": {"train": {"count": 20}, "test": {"count": 5}}},
    "listops": {"splits": {"train": {"count": 20}, "test": {"count": 5, "depth": [3, 4]}}},
    "mcd": {"operands": [1, 9], "pool": [{"ops": 3, "count": 60}], "train": 20, "val": 5, "test": 5},
    "exceptions": {"exceptions": {"*+": "-"}, "without_pairs": ["*+"], "splits": {"train": {"ops": 2, "count": 20}}},
    "sequences": {"kind": "stack", "splits": {"train": {"length": [2, 9], "count": 20}}},
    "files": {"splits": {"train": "rows.txt"}, "validation": 1},
}
LATER_THAN_VERSION_1 = {"sequences", "causal", "aligned", "mamba2", "gated-deltanet", "sign-and-digits"}
PINNED_ELSEWHERE = {"published", "ladder"}  # large, and tests/compat has their hashes


@pytest.mark.parametrize("registry", REGISTRIES.values(), ids=REGISTRIES)
def test_a_users_part_may_take_a_built_in_name_with_a_warning(registry):
    name = built_in_names(registry)[0]
    with pytest.warns(DataWarning, match="in place of the built-in"):

        @registry.register(name)
        class Mine(Part):
            colour: str = "red"

    assert type(registry.parse({registry.name_key: name, "colour": "blue"})) is Mine


def test_every_setting_has_the_value_that_stored_runs_had():
    """A new setting needs a line in compgen/migrate.yaml."""
    stored = stored_defaults(1)
    assert TrainConfig.model_fields.keys() == stored["train"].keys()
    for registry in REGISTRIES.values():
        by_name = stored.get(registry.kind, {})
        for name in set(built_in_names(registry)) - LATER_THAN_VERSION_1:
            optional = {key for key, field in registry.parts[name].model_fields.items() if not field.is_required()}
            assert optional == {*by_name.get("*", ()), *by_name.get(name, ())}, name


@pytest.mark.parametrize("name", built_in_names(compgen.MODELS))
def test_every_setting_of_a_model_has_a_description(name):
    architecture = compgen.MODELS.parts[name]
    assert [key for key in architecture.model_fields if not architecture.description_of(key)] == []


@pytest.mark.parametrize("name", sorted({*built_in_names(compgen.TASKS)} - PINNED_ELSEWHERE))
def test_a_task_gives_the_same_bytes_again_from_its_resolved_settings(name):
    write("rows.txt", "1+1=2\n1+2=3\n2+2=4\n")
    study = {"data": {"task": name, **SMALL_TASKS[name]}}
    compgen.generate(study, "first")
    compgen.generate({"data": load_study(study).resolved["data"]}, "again")
    assert Path("first/CHECKSUMS.txt").read_text() == Path("again/CHECKSUMS.txt").read_text()


@pytest.mark.parametrize("name", built_in_names(compgen.FORMATS))
def test_a_format_reads_its_own_target_back_and_hides_the_answer(name):
    form = compgen.FORMATS.parse(name)
    problem = compgen.solve("357+468")
    read = form.read_answer(form.target(problem))
    assert int(read) == 357 + 468
    assert form.prompt(problem) == form.prompt(compgen.Problem(problem.input, "1", problem.facts))


@pytest.mark.parametrize("name", [name for name in built_in_names(compgen.DECODERS) if name != "rewriting"])
def test_a_decoder_does_not_depend_on_the_batch_or_its_order(name):
    decoder = compgen.DECODERS.parse(name)
    model = build(SMALL["gpt"])
    together = decoder.decode(TextGenerator(model, VOCABULARY, 6, 64), TEXTS)
    assert decoder.decode(TextGenerator(model, VOCABULARY, 6, 1), TEXTS[::-1]) == together[::-1]


@pytest.mark.parametrize("name", built_in_names(compgen.SCORERS))
def test_a_scorer_tells_the_answer_from_another_and_from_nonsense(name):
    scorer = compgen.SCORERS.parse(name)
    assert [scorer.is_correct(answer, compgen.solve("3-10")) for answer in ("-7", "7", "x")] == [True, False, False]


# The others need columns or splits that no stored run has. Their own tests, in tests/papers, check their values.
@pytest.mark.parametrize("name", ["profile", "errors", "calibration", "ladder", "sorl", "subtasks"])
def test_a_diagnostic_measures_stored_rows_without_changing_them(name, stored):
    diagnostic = compgen.DIAGNOSTICS.parse(name)
    shares = []
    for path in stored.glob("finished/*/runs/*/predictions.jsonl"):
        rows = [row for row in read_jsonl(path) if row["split"] == "val"]
        before = json.dumps(rows)
        measures = Measures()
        if rows:
            diagnostic.measure("val", rows, measures, {})
        assert json.dumps(rows) == before
        shares += [measures.mean(key) for key in measures.sums if key[1] not in measures.amounts]
    assert 0 <= min(shares) <= max(shares) <= 1
