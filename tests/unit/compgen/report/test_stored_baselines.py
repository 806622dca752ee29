"""A report shows the results that come with compgen, but only beside models that met the same data."""

import json
from pathlib import Path
from statistics import mode

import pandas as pd
import pytest
from helpers import read_jsonl, run_without_figures, write

import compgen
from compgen.report.sections.lengths import _draw_tasks

SPLITS = {"train": {"ops": 2, "count": 40}, "test": {"ops": 2, "count": 20}, "longer": {"ops": 3, "count": 20}}
LENGTHS = {"train": {"length": [8, 12], "count": 40}, "test": {"length": [8, 12], "count": 20}}
TRAINING = {"train": {"epochs": 1, "select": "last", "watched_rows": 0}, "seeds": [0, 1]}
BASELINE = {"lstm": {"arch": "lstm", "embedding": 2, "hidden": 2}}
STUDIES = {
    "profile": {"data": {"task": "expressions", "splits": SPLITS}},
    "tasks": {
        "data": {"task": "sequences", "kind": "parity", "splits": LENGTHS},
        "sweep": {"data.kind": ["parity", "majority"]},
    },
}
MINE = {"lstm": {"arch": "lstm", "embedding": 2, "hidden": 3}}  # with the baseline's name, but another size


def run(table, out, models, **changes):
    study = {**STUDIES[table], **TRAINING, "models": models, "diagnostics": [table], **changes}
    return run_without_figures(study, out).folder


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """Two small studies, whose tables stand in for those of the package."""
    folder = tmp_path_factory.mktemp("bundled")
    (folder / "results").mkdir()
    for study, table in (("battery-reference", "profile"), ("length-suite", "tasks")):
        out = run(table, folder / study, BASELINE)
        (out / f"tables/{table}.csv").rename(folder / f"results/{study}.{table}.csv")
    return {study: folder / f"{study}.yaml" for study in ("battery-reference", "length-suite")}


@pytest.fixture
def with_stored(shipped, monkeypatch):
    monkeypatch.setattr("compgen.report.stored_baselines.bundled_paths", lambda: shipped)
    return shipped["length-suite"].parent / "results"


def shown(folder, table):
    return pd.read_csv(folder / f"figures/{table}.csv").query("model == 'LSTM, stored'")


@pytest.mark.parametrize("table", STUDIES)
def test_stored_results_stand_beside_a_model_with_their_size_and_budget(table, with_stored):
    out = run(table, "out", MINE, seeds=[0])
    stored = pd.read_csv(next(with_stored.glob(f"*.{table}.csv")))
    columns = ["mean", "low", "high", "seeds", "test" if table == "profile" else "task"]
    pd.testing.assert_frame_equal(shown(out, table)[columns].reset_index(drop=True), stored[columns])
    text = (out / f"tables/{table}.md").read_text()
    assert "LSTM, stored" in text
    assert f"{stored['parameters'].max()}). They trained for 1 steps of 64 rows, on 2 seeds" in text
    assert "LSTM is underfit" in text
    assert "extra supervision" not in text
    assert set(pd.read_csv(out / f"tables/{table}.csv")["model"]) == {"lstm"}


def test_the_table_of_tasks_marks_each_underfit_cell_and_gives_the_majority_baseline(with_stored, monkeypatch):
    stored = pd.read_csv(with_stored / "length-suite.tasks.csv")
    stored["did_not_fit"] = stored["task"] == "parity"
    Path("results").mkdir()
    stored.to_csv("results/length-suite.tasks.csv", index=False)
    monkeypatch.setattr("compgen.report.stored_baselines.bundled_paths", lambda: {"length-suite": Path("suite.yaml")})
    out = run("tasks", "out", MINE, seeds=[0])
    lines = [line for line in (out / "tables/tasks.md").read_text().splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    assert header[2:] == ["LSTM", "LSTM, stored", "Majority"]
    assert {row[0]: ["‡" in cell for cell in row[2:]] for row in rows} == {
        "parity": [True, True, False],
        "majority": [True, False, False],
    }
    expected = {}
    for path in out.glob("data/*/train.jsonl"):
        train = read_jsonl(path)
        commonest = mode(row["output"] for row in train)
        answers = [row["output"] for row in read_jsonl(path.with_name("test.jsonl"))]
        expected[train[0]["kind"]] = pytest.approx(100 * answers.count(commonest) / len(answers))
    assert {row[0]: float(row[-1]) for row in rows} == expected


def test_the_heat_map_marks_the_tasks_on_which_a_model_is_underfit():
    cells = pd.DataFrame(
        {
            "model": ["a", "a", "b", "b"],
            "task": ["parity", "copy", "parity", "copy"],
            "accuracy": [0.1, 0.2, 0.3, 0.4],
            "did_not_fit": [False, True, True, False],
        }
    ).assign(split="test", constant=0.5)
    (axes, _) = _draw_tasks(cells).axes
    assert {text.get_text() for text in axes.texts} == {"10", "20‡", "30‡", "40", "50"}


@pytest.mark.parametrize(
    ("changes", "tests"),
    [
        ({"data": {"task": "expressions", "splits": SPLITS | {"longer": {"ops": 4, "count": 20}}}}, ["test"]),
        ({"data": {"task": "expressions", "splits": SPLITS | {"train": {"ops": 2, "count": 41}}}}, []),
        ({"limit": 10}, []),
        ({"scorer": "tolerance"}, []),
        ({"style": {"stored_baselines": False}}, []),
        ({"models": BASELINE}, []),
    ],
)
def test_they_are_left_out_where_they_do_not_apply(changes, tests, with_stored):
    out = run("profile", "out", **{"models": MINE, "seeds": [0]} | changes)
    assert list(shown(out, "profile")["test"]) == tests


@pytest.mark.parametrize(
    ("supervision", "said"),
    [
        (None, "may have had extra supervision, as the training is unknown."),
        (["step labels"], "had extra supervision: step labels."),
    ],
)
def test_a_file_of_predictions_is_said_to_have_had_only_the_help_that_is_known(supervision, said):
    rows = compgen.make_data(STUDIES["profile"])
    answers = [f"{row.input},{row.answer}\n" for name in ("test", "longer") for row in rows[name]]
    file = write("oracle.csv", "".join(["input,prediction\n", *answers]))
    models = {"Oracle": {"arch": "predictions", "files": str(file), "supervision": supervision}}
    report = run_without_figures({**STUDIES["profile"], "models": models, "diagnostics": ["profile"]}, "out")
    assert f"Oracle {said}" in report.text
    assert f"† Oracle {said}" in (report.folder / "tables/profile.md").read_text()


@pytest.mark.slow
def test_the_package_holds_six_baselines_for_every_test_of_the_battery():
    rows = compgen.make_data("battery")
    answers = [f"{row.input},{row.answer}\n" for name in rows if name not in ("train", "val") for row in rows[name]]
    report = compgen.score("battery", write("oracle.csv", "".join(["input,prediction\n", *answers])), "out")
    profile = pd.read_csv(report.folder / "figures/profile.csv").query("measure == 'accuracy'")
    stored = profile[profile["model"] != "oracle"]
    assert stored.groupby("test")["model"].nunique().to_dict() == dict.fromkeys(profile["test"], 6)
    assert not stored["did_not_fit"].any()


@pytest.mark.slow
def test_the_package_holds_four_baselines_for_every_task_of_the_suite():
    compgen.export("length-suite", "data", kind="jsonl")
    replies = [
        json.dumps({"kind": row["kind"], "input": row["input"], "prediction": row["output"]}) + "\n"
        for split in ("test", "long", "longer")
        for path in Path("data").glob(f"*/{split}.jsonl")
        for row in read_jsonl(path)
    ]
    report = compgen.score("length-suite", write("oracle.jsonl", "".join(replies)), "out")
    cells = pd.read_csv(report.folder / "figures/tasks.csv")
    assert set(cells.query("model == 'oracle'")["mean"]) == {1}
    stored = cells.query("model != 'oracle'")
    assert list(stored.groupby(["task", "split"])["model"].nunique()) == [4] * 36
    assert set(stored["seeds"]) == {3}
