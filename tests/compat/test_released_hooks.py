"""The hooks of v1/plugin.py that the stored runs do not show."""

from pathlib import Path

import pytest
from helpers import write

import compgen

V1 = Path(__file__).parent / "v1"
RELEASED_NAMES = """
    run_study plan_study study_status list_studies init_study generate export build_report compare_studies analyze
    load_results load_run import_checkpoint verify audit solve InputError Problem Split Task TASKS Format FORMATS
    Architecture MODELS SequenceModel Decoder DECODERS Output Scorer SCORERS
"""


def test_every_released_name_is_still_public():
    assert set(RELEASED_NAMES.split()) <= set(compgen.__all__)


@pytest.mark.parametrize("limit", ["longest_source", "longest_target", "longest_sequence"])
def test_each_length_limit_refuses_longer_rows(limit):
    with pytest.raises(compgen.InputError, match=f"too long.*{limit} is 3"):
        compgen.run_study(V1 / "plugin.yaml", "out", overrides={f"models.gru.{limit}": 3}, device="cpu", quiet=True)


def test_a_file_takes_the_tasks_facts_and_the_formats_kinds_of_error(stored):
    run = compgen.load_run(stored / "finished/plugin", device="cpu", plugins=[str(V1 / "plugin.py")])
    rows = run.evaluate(write("rows.csv", "input,output\n010,001\n"))
    assert list(rows["facts"]) == [{"distinct": 2}]
    assert list(rows["fault"]) == ["digits"]


def test_each_parts_help_is_reported(no_figures, in_process):
    report = compgen.run_study(V1 / "plugin.yaml", "out", overrides={"train.epochs": 1}, device="cpu", quiet=True)
    assert "label smoothing, reversed answers, the answer's length, fresh rows" in report.text
