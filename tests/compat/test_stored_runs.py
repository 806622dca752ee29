"""Runs that earlier releases wrote still open, answer, report and resume. Each release's record.py made them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import read_jsonl, write
from plans import plan_of

import compgen
from compgen.config.load import load_study
from compgen.store.run_folder import RunFolder

FIRST = ["architectures", "digits", "plugin", "sums"]
STUDIES = [*FIRST, "files", "stages", "methods"]
LATER_COLUMNS = ("steps", "steps_seen")  # which a rewriter's predictions have gained
LADDER_COLUMNS = ("forced", "flag_margin", "attention")  # which are now written only if a study asks


@pytest.fixture
def plugins(stored):
    return [str(stored / "project" / name) for name in ("plugin.py", "parts.py")]


def copy_of(folder):
    """The copy lies beside the original, as a project's files are found by their place."""
    return Path(shutil.copytree(folder, folder.parent.parent / Path.cwd().name / "out"))


def run_own_study(out, **options):
    return compgen.run_study(out / "study.yaml", out, device="cpu", **options)


def current_runs(study):
    return [study / "runs" / entry["run"] for entry in json.loads((study / "index.json").read_text())["runs"]]


def trained_runs(study):
    return [folder for folder in current_runs(study) if not RunFolder(folder).read().external]


def contents(folder, pattern):
    files = [path for path in folder.glob(pattern) if path.is_file() and path.name not in ("run.json", ".lock")]
    return {path.relative_to(folder): path.read_bytes() for path in files}


def assert_same_rows(found, expected):
    """Another processor may round a probability or a margin differently."""
    for row, wanted in zip(found, expected, strict=True):
        for column in (*LATER_COLUMNS, *LADDER_COLUMNS):
            if (column in row) != (column in wanted):
                row.pop(column, None)
                wanted.pop(column, None)
        row["facts"] = {name: row["facts"][name] for name in wanted["facts"]}  # lengths and sizes are now stored too
        for column in ("confidence", "flag_margin", "attention"):
            if column in wanted:
                numbers = torch.tensor(row.pop(column)), torch.tensor(wanted.pop(column))
                torch.testing.assert_close(*numbers, atol=0.02, rtol=0)
        assert row == wanted


def assert_ends_as_the_finished_study(out, finished, plugins):
    for folder, expected in zip(trained_runs(out), trained_runs(finished), strict=True):
        runs = [compgen.load_run(each, device="cpu", weights="last", plugins=plugins) for each in (folder, expected)]
        weights = [run.model.state_dict() for run in runs]
        # A key's bias has no effect, so its gradient is rounding noise, which Adam blows up to a whole step.
        for name in [name for name in weights[1] if name.endswith(("key_value.bias", "network.2.bias"))]:
            weights[0][name] = weights[1][name]
        torch.testing.assert_close(*weights, atol=5e-3, rtol=0, equal_nan=True, msg=folder.name)
        assert runs[0].stored.best_epoch == runs[1].stored.best_epoch
        assert_same_rows(read_jsonl(folder / "predictions.jsonl"), read_jsonl(expected / "predictions.jsonl"))


@pytest.mark.parametrize("name", STUDIES)
def test_a_finished_run_gives_its_stored_answers(name, stored, plugins):
    for folder in trained_runs(stored / "finished" / name):
        rows = read_jsonl(folder / "predictions.jsonl")
        answers = compgen.load_run(folder, device="cpu", plugins=plugins).predict([row["input"] for row in rows])
        assert answers == [row["prediction"] for row in rows], folder.name


@pytest.mark.parametrize("name", [*STUDIES, pytest.param("served", marks=pytest.mark.slow)])
def test_a_finished_study_runs_again_and_is_reported_as_before_without_training(name, stored, no_figures, capsys):
    original = stored / "finished" / name
    out = copy_of(original)
    for _ in ("as it was stored", "as the first call has written it back"):
        report = run_own_study(out)
        assert " 0 to do" in capsys.readouterr().err
        assert not report.unfinished
        assert contents(out, "runs/*/*") == contents(original, "runs/*/*")
        assert contents(out, "data/**/*") == contents(original, "data/**/*")
    assert "/tmp/" not in "".join(path.read_text() for path in (out / "study.yaml", out / "index.json"))
    # Later releases may add slices and tables, but keep these.
    earlier = set((original / "results.csv").read_text().splitlines())
    assert earlier <= set((out / "results.csv").read_text().splitlines())
    for path in original.glob("tables/*.csv"):
        expected = pd.read_csv(path)
        found = pd.read_csv(out / "tables" / path.name)[expected.columns]
        if "slice" in expected:
            found = found[found["slice"].isin(expected["slice"])].reset_index(drop=True)
        pd.testing.assert_frame_equal(found, expected, obj=path.name, check_dtype=False)


@pytest.mark.parametrize("name", [*STUDIES, "served"])
def test_a_finished_study_is_read_as_it_stands(name, stored, no_figures, plugins):
    original = stored / "finished" / name
    assert {run.state for run in compgen.study_status(original).runs} <= {"finished", "superseded"}
    assert set(compgen.load_results(original)["run"]) == {folder.name for folder in current_runs(original)}
    report = compgen.build_report(copy_of(original), plugins=plugins)
    assert not report.unfinished
    assert "is left out" not in report.text
    assert str(stored) not in report.html.read_text()


@pytest.mark.parametrize("name", STUDIES)
def test_a_half_finished_study_resumes_to_the_finished_one(name, stored, no_figures, capsys, plugins):
    out = copy_of(stored / "stopped" / name)
    stopped = len(list(out.glob("runs/*/resume.safetensors")))
    assert not run_own_study(out).unfinished
    assert capsys.readouterr().err.count("resuming from step 4") == stopped > 0
    assert_ends_as_the_finished_study(out, stored / "finished" / name, plugins)


@pytest.mark.parametrize("name", [name for name in STUDIES if name != "files"])  # whose extra split is now respelled
def test_a_stored_study_file_still_makes_the_same_data_and_weights(name, stored, no_figures, plugins):
    original = stored / "finished" / name
    out = compgen.run_study(original / "study.yaml", "out", device="cpu", quiet=True).folder
    assert sorted(contents(out, "data/**/*.jsonl").values()) == sorted(contents(original, "data/**/*.jsonl").values())
    assert_ends_as_the_finished_study(out, original, plugins)


def test_an_archived_study_file_finds_its_runs(stored):
    out = stored / "finished/files"
    plan = plan_of(out / "previous/001/study.yaml", out=out)
    assert [run.name for _, run in plan.runs] == [folder.name for folder in current_runs(out / "previous/001")]


def test_a_users_own_study_file_is_told_which_defaults_have_changed(stored):
    data, *_ = plan_of(stored / "project/stages.yaml", out=stored / "finished/stages").changed_defaults
    assert "data.either_order is true (it was false)" in data
    sentences = plan_of(stored / "project/methods.yaml", out=stored / "finished/methods").changed_defaults
    (transformer,) = [sentence for sentence in sentences if "for transformer" in sentence]
    assert "norm is pre (it was post)" in transformer
    assert "train.weight_decay is 0.1 (it was 0.0)" in transformer


def test_a_stored_study_file_does_not_send_the_openai_key_to_its_server(stored):
    (arm,) = load_study(stored / "finished/served/study.yaml").arms
    assert arm.recipe.model.variable_with_key is None


@pytest.mark.parametrize(("name", "file"), [("files", "prefix.txt"), ("files", "spelling.py"), ("plugin", "plugin.py")])
def test_a_run_whose_file_has_been_edited_is_not_reused(name, file, stored):
    project = Path(shutil.copytree(stored / "project", "project")).resolve()
    out = Path(shutil.copytree(stored / "finished" / name, "out"))
    write(out / "study.yaml", (out / "study.yaml").read_text().replace(str(stored / "project"), str(project)))

    def is_reused():
        return plan_of(out / "study.yaml").runs[0][1].name == trained_runs(out)[0].name

    assert is_reused()
    write(project / file, (project / file).read_text() + "\n")
    assert not is_reused()
