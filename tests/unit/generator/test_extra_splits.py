"""`data.extra_splits` adds to any task, and changes nothing that is there."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from helpers import PythonTree, outputs, read_jsonl, write
from small_models import SMALL_LSTM

import compgen
from compgen.config.load import load_study
from compgen.store.study_folder import StudyFolder
from compgen.study.plan import make_plan

EXPRESSIONS = {"task": "expressions", "splits": {"train": {"ops": 1, "count": 12}, "val": {"ops": 1, "count": 4}}}
COUNTS = {"train": {"count": 20}, "val": {"count": 5}}
FAR = [{"ops": 3, "count": 5}]


def study(data, extra=None, **sections):
    data = {**data, "extra_splits": extra} if extra else data
    return {"data": data, "models": {"m": SMALL_LSTM}, "train": {"epochs": 1}, "seeds": [0], **sections}


def run_names(given):
    with TemporaryDirectory() as staging:
        return [entry.run for entry, _ in make_plan(load_study(given), StudyFolder("out"), Path(staging), print).runs]


def inputs(path):
    return [row["input"] for row in read_jsonl(path)]


@pytest.fixture
def own_parts():
    write("rows.txt", "".join(f"({a} + 1) = {a + 1}\n" for a in range(1, 21)))
    write("mine.csv", "input,output\n12+30,42\n")

    @compgen.TASKS.register("counting")
    class Counting(compgen.Task):
        """It deals numbers out in turn, so that one more split would change all the others."""

        splits: dict[str, int]

        def make_splits(self):
            for place, (name, rows) in enumerate(self.splits.items()):
                numbers = range(place, 100, len(self.splits))[:rows]
                yield compgen.Split(name, [compgen.Problem(str(n), str(n + 1)) for n in numbers])

    @compgen.TASKS.register("no-settings")
    class NoSettings(compgen.Task):
        def make_splits(self):
            yield compgen.Split("train", [compgen.solve("(1 + 1)")])
            yield compgen.Split("val", [compgen.solve("(1 + 2)")])


@pytest.mark.parametrize(
    ("data", "buckets"),
    [
        (EXPRESSIONS, FAR),
        ({"task": "digits", "digits": 2, "splits": COUNTS}, {"digits": 4, "count": 5}),
        ({"task": "carries", "splits": COUNTS}, [{"count": 5}]),
        ({"task": "files", "splits": {"train": "rows.txt"}}, FAR[0]),
        ({"task": "counting", "splits": {"train": 3, "val": 2}}, 6),
        ({"task": "no-settings"}, FAR),
        pytest.param({"task": "published", "study": "study1"}, FAR, marks=pytest.mark.slow),
    ],
    ids=lambda value: value.get("task", "") if isinstance(value, dict) else "",
)
def test_any_task_gains_splits_and_keeps_its_bytes_and_run_names(data, buckets, own_parts):
    added = study(data, {"far": buckets, "mine": "mine.csv"})
    before = {path.name: path.read_bytes() for path in compgen.generate(study(data), "before").glob("*.jsonl")}
    after = {path.name: path.read_bytes() for path in compgen.generate(added, "after").glob("*.jsonl")}
    assert after.keys() - before.keys() == {"far.jsonl", "mine.jsonl"}
    assert before.items() <= after.items()
    assert len(inputs("after/far.jsonl")) == 5
    assert not {text for name in before for text in inputs(f"before/{name}")} & set(inputs("after/far.jsonl"))
    assert run_names(added) == run_names(study(data))


@pytest.mark.parametrize(
    "sections", [{"train": {"fresh": True, "fresh_overlap": True}}, {"sweep": {"data.seed": [0, 1]}}], ids=str
)
def test_run_names_stay_with_fresh_rows_that_may_overlap_and_in_a_sweep(sections):
    assert run_names(study(EXPRESSIONS, {"far": FAR}, **sections)) == run_names(study(EXPRESSIONS, **sections))


def test_generated_rows_follow_the_tasks_shared_rules():
    compgen.generate(study({**EXPRESSIONS, "operators": "*"}, {"far": FAR}), "data")
    for row in read_jsonl("data/far.jsonl"):
        tree = PythonTree(row["input"])
        assert [operator for _, operator, _ in tree.steps] == ["*"] * 3
        assert tree.value == int(row["output"])


def test_rows_drawn_for_files_avoid_the_files_rows():
    write("rows.txt", "(1 + 1) = 2\n(1 + 2) = 3\n")
    rest = {"ops": 1, "operands": [1, 2], "operators": "+", "count": 1}
    compgen.generate(study({"task": "files", "splits": {"train": "rows.txt"}, "validation": 0}, {"rest": rest}), "data")
    assert sorted(inputs("data/rest.jsonl")) == ["(2 + 2)"]


def test_a_finished_study_is_scored_on_them_and_not_trained_again(no_figures, capsys):
    write("folder/mine.csv", "a,b\n(1 + 1),2\n")
    mine = "{file: mine.csv, columns: {input: a, output: b}}"
    compgen.run_study(study(EXPRESSIONS), "out", device="cpu", quiet=True)
    weights = {path: content for path, content in outputs("out").items() if path.suffix == ".safetensors"}
    source = write(
        "folder/more.yaml", f"extends: ../out/study.yaml\ndata:\n  extra_splits: {{far: {FAR}, mine: {mine}}}\n"
    )
    report = compgen.run_study(source, "out", device="cpu")
    progress = capsys.readouterr().err
    assert list(report.results["split"].unique()) == ["train", "val", "far", "mine"]
    assert weights.items() <= outputs("out").items()
    assert "0 to train, 1 only to score" in progress
    assert "scoring 4 splits" in progress
    assert "epoch" not in progress
    compgen.run_study("out/study.yaml", "out", device="cpu")
    assert "1 already finished" in capsys.readouterr().err


@pytest.mark.slow
def test_with_fresh_overlap_fresh_rows_are_the_same_with_them_and_a_warning_says_so(no_figures, in_process, capsys):
    for out, extra in (("without", None), ("with", {"near": {"ops": 1, "count": 150}})):
        compgen.run_study(
            study(EXPRESSIONS, extra, train={"epochs": 3, "fresh": True, "fresh_overlap": True}), out, device="cpu"
        )
    first, second = (next(Path(out).glob("runs/*/last.safetensors")).read_bytes() for out in ("without", "with"))
    assert first == second
    assert "near: with train.fresh_overlap" in capsys.readouterr().err


def test_a_plugins_own_setting_of_that_name_is_left_to_it():
    @compgen.TASKS.register("mine")
    class Mine(compgen.Task):
        extra_splits: int = 0

        def make_splits(self):
            yield compgen.Split("train", [compgen.Problem("1", str(self.extra_splits))])

    compgen.generate({"data": {"task": "mine", "extra_splits": 3}}, "data")
    assert read_jsonl("data/train.jsonl")[0]["output"] == "3"


def test_new_words_are_refused_as_they_would_change_the_model():
    write("train.csv", "input,output\n" + "".join(f"walk {n},GO {n}\n" for n in range(12)))
    write("new.csv", "input,output\njump 1,GO 1\n")
    with pytest.raises(compgen.InputError, match=r"extra_splits\.new.*row 1.*unknown token 'jump'"):
        run_names(study({"task": "files", "tokens": "words", "splits": {"train": "train.csv"}}, {"new": "new.csv"}))


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["far"], "give each split a name"),
        ({"val": FAR}, "only scored"),
        ({"train_more": FAR}, "only scored"),
        ({"test": FAR}, "has a split of this name already"),
        ({"../far": FAR}, "cannot name a file"),
        ({"far": [{"opps": 3, "count": 5}]}, r"data\.extra_splits\.far\.0\.opps: unknown key"),
        ({"far": [{"ops": 1, "count": 5000}]}, r"data\.extra_splits\.far\.0"),
        ({"far": [{"ops": 30, "count": 1}]}, r"data\.extra_splits\.far: for the model 'm'.*too long"),
        ({"mine": "gone.csv"}, r"data\.extra_splits\.mine.*gone\.csv"),
    ],
)
def test_a_bad_extra_split_is_refused_before_anything_is_written(extra, message):
    data = {**EXPRESSIONS, "splits": {**EXPRESSIONS["splits"], "test": {"ops": 1, "count": 2}}}
    with pytest.raises(compgen.InputError, match=message):
        compgen.run_study(study(data, extra), "out", overrides={"models.m.source_width": 64}, device="cpu", quiet=True)
    assert not Path("out").exists()
