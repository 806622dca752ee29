"""The hooks of v1/plugin.py that the stored runs do not show."""

import pytest
from helpers import write
from stored import RENAMED_HOOKS

import compgen

RELEASED_NAMES = """
    run_study plan_study study_status list_studies init_study generate export build_report compare_studies analyze
    load_results load_run import_checkpoint verify audit solve InputError Problem Split Task TASKS Format FORMATS
    Architecture MODELS SequenceModel Decoder DECODERS Output Scorer SCORERS
"""


def test_every_released_name_is_still_public():
    assert set(RELEASED_NAMES.split()) <= set(compgen.__all__)


@pytest.mark.parametrize("limit", ["longest_source", "longest_target", "longest_sequence"])
def test_each_length_limit_refuses_longer_rows(limit, stored):
    with pytest.raises(compgen.InputError, match=f"too long.*{limit} is 3"):
        compgen.run_study(stored / "project/plugin.yaml", "out", overrides={f"models.gru.{limit}": 3}, device="cpu")


def test_a_file_takes_the_tasks_facts_and_the_formats_kinds_of_error(stored):
    run = compgen.load_run(stored / "finished/plugin", device="cpu", plugins=[str(stored / "project/plugin.py")])
    rows = run.evaluate(write("rows.csv", "input,output\n010,001\n"))
    assert list(rows["facts"]) == [{"distinct": 2, "input_length": 3, "answer_length": 3}]
    assert list(rows["fault"]) == ["digits"]


def test_each_parts_help_is_reported(no_figures, stored):
    report = compgen.run_study(stored / "project/plugin.yaml", "out", overrides={"train.epochs": 1}, device="cpu")
    assert "label smoothing, reversed answers, the answer's length, fresh rows" in report.text


@pytest.mark.parametrize("old", [old for old in RENAMED_HOOKS if old.startswith("def ")])
def test_a_hook_under_its_old_name_is_refused_with_the_new_one(old, stored):
    new = RENAMED_HOOKS[old]
    write("plugin.py", (stored / "project/plugin.py").read_text().replace(new, old))
    with pytest.raises(compgen.InputError, match=f"`{old[4:]}`.* rename it to `{new[4:]}`"):
        compgen.generate({"plugins": ["plugin.py"], "data": {"task": "v1-sorting"}}, "out")
