"""Runs that the first release wrote still open, answer, report and resume. v1/record.py made them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import read_jsonl
from safetensors.torch import load_file

import compgen

V1 = Path(__file__).parent / "v1"
STUDIES = sorted(path.stem for path in V1.glob("*.yaml"))
PLUGINS = [str(V1 / "plugin.py")]
LATER_COLUMNS = ("steps", "steps_seen")  # which a rewriter's predictions have gained


def run_folders(study):
    return sorted(study.glob("runs/*/"))


def contents(folder, pattern):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob(pattern)}


def assert_same_rows(found, expected):
    found = [{key: value for key, value in row.items() if key not in LATER_COLUMNS} for row in found]
    """Another processor may round a probability or a margin differently."""
    assert [list(row) for row in found] == [list(row) for row in expected]
    for row, wanted in zip(found, expected, strict=True):
        for column in ("confidence", "flag_margin", "attention"):
            if column in wanted:
                numbers = torch.tensor(row.pop(column)), torch.tensor(wanted.pop(column))
                torch.testing.assert_close(*numbers, atol=0.02, rtol=0)
        assert row == wanted


def test_every_architecture_of_the_release_is_stored_but_the_one_that_needs_a_download(stored):
    records = [json.loads(path.read_text()) for path in stored.glob("finished/*/runs/*/run.json")]
    assert {record["config"]["model"]["arch"] for record in records} == {
        *("lstm", "transformer", "gpt", "nanogpt", "microgpt", "ndr", "stack-rnn"),
        *("sorl", "rewriter", "matrix-completion", "v1-gru"),
    }


@pytest.mark.parametrize("name", STUDIES)
def test_a_finished_run_gives_its_stored_answers(name, stored):
    for folder in run_folders(stored / "finished" / name):
        rows = read_jsonl(folder / "predictions.jsonl")
        answers = compgen.load_run(folder, device="cpu", plugins=PLUGINS).predict([row["input"] for row in rows])
        assert answers == [row["prediction"] for row in rows], folder.name


@pytest.mark.parametrize("name", STUDIES)
def test_a_finished_study_is_reported_as_before_without_training(name, stored, no_figures):
    original = stored / "finished" / name
    shutil.copytree(original, "out")
    report = compgen.run_study(V1 / f"{name}.yaml", "out", device="cpu", quiet=True)
    assert not report.unfinished
    assert contents(report.folder, "runs/*/*") == contents(original, "runs/*/*")
    assert contents(report.folder, "data/*") == contents(original, "data/*")
    # Later releases may add slices and tables, but keep these.
    earlier = set((original / "results.csv").read_text().splitlines())
    assert earlier <= set((report.folder / "results.csv").read_text().splitlines())
    for path in original.glob("tables/*.csv"):
        expected = pd.read_csv(path)
        found = pd.read_csv(report.folder / "tables" / path.name)[expected.columns]
        if "slice" in expected:
            found = found[found["slice"].isin(expected["slice"])].reset_index(drop=True)
        pd.testing.assert_frame_equal(found, expected, obj=path.name)


@pytest.mark.parametrize("name", STUDIES)
def test_a_finished_study_is_read_as_it_stands(name, stored, blank_figures):
    original = stored / "finished" / name
    assert {run.state for run in compgen.study_status(original).runs} == {"finished"}
    assert set(compgen.load_results(original)["run"]) == {folder.name for folder in run_folders(original)}
    assert not compgen.build_report(shutil.copytree(original, "out")).unfinished


def assert_ends_as_the_finished_study(out, finished):
    assert [folder.name for folder in run_folders(out)] == [folder.name for folder in run_folders(finished)]
    for folder in run_folders(out):
        expected = finished / "runs" / folder.name
        weights = load_file(folder / "last.safetensors"), load_file(expected / "last.safetensors")
        # A key's bias has no effect, so its gradient is rounding noise, which Adam blows up to a whole step.
        for name in [name for name in weights[1] if name.endswith(("key_value.bias", "network.2.bias"))]:
            weights[0][name] = weights[1][name]
        torch.testing.assert_close(*weights, atol=5e-3, rtol=0, equal_nan=True, msg=folder.name)
        assert list(pd.read_csv(folder / "history.csv")) == list(pd.read_csv(expected / "history.csv"))
        assert_same_rows(read_jsonl(folder / "predictions.jsonl"), read_jsonl(expected / "predictions.jsonl"))


@pytest.mark.parametrize("name", STUDIES)
def test_a_half_finished_study_resumes_to_the_finished_one(name, stored, no_figures, capsys):
    shutil.copytree(stored / "stopped" / name, "out")
    stopped = len(list(Path("out").glob("runs/*/resume.safetensors")))
    report = compgen.run_study(V1 / f"{name}.yaml", "out", device="cpu")
    assert not report.unfinished
    assert capsys.readouterr().err.count("resuming from step 4") == stopped > 0
    assert_ends_as_the_finished_study(report.folder, stored / "finished" / name)


@pytest.mark.parametrize("name", STUDIES)
def test_the_same_study_and_seed_still_train_the_same_weights(name, stored, no_figures):
    report = compgen.run_study(V1 / f"{name}.yaml", "out", device="cpu", quiet=True)
    assert contents(report.folder, "data/*") == contents(stored / "finished" / name, "data/*")
    assert_ends_as_the_finished_study(report.folder, stored / "finished" / name)
