"""What a study gets when it says nothing: no leak, no straw man, and nothing lost."""

import ast
import json
import random
import re
import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from helpers import PythonTree, assert_refused, cli_here, read_jsonl, run_folder, write
from outside import table, without_report
from plans import TINY, plan_of

import compgen
from compgen.execution.training_data import rows_trained_on
from compgen.store.training_rows import training_rows
from compgen.train_config import TrainConfig
from generator.common.errors import DataWarning
from generator.splits import SplitSet

pytestmark = pytest.mark.usefixtures("no_figures")
SMALL = {"m": {"arch": "lstm", "embedding": 8, "hidden": 8}}
SUMS = [(f"({a} + {b})", a + b) for a in range(1, 9) for b in range(a + 1, 10)]


def run(study, out="out", **overrides):
    study = {"models": SMALL, "train": {"epochs": 1}, "seeds": [0], **study}
    return compgen.run_study(study, out, overrides=overrides, device="cpu", quiet=True)


def files(**splits):
    paths = {name: str(write(f"{name}.csv", table([("input", "output"), *rows]))) for name, rows in splits.items()}
    return {"task": "files", "splits": paths}


def change_default(monkeypatch, settings, key, value):
    """As a later release would."""
    monkeypatch.setattr(settings.model_fields[key], "default", value)
    for name in ("__pydantic_core_schema__", "__pydantic_validator__", "__pydantic_serializer__"):
        monkeypatch.setattr(settings, name, getattr(settings, name))
    settings.model_rebuild(force=True)


# Defaults that change


def test_a_changed_default_starts_a_new_run_and_leaves_the_old_one_readable(monkeypatch, capsys):
    study = {**TINY, "train": {"epochs": 1}}
    compgen.run_study(study, "out", device="cpu")
    old = run_folder("out", "m")
    answers = compgen.load_run(old, device="cpu").predict("(1 + 2)")
    change_default(monkeypatch, TrainConfig, "lr", 1e-4)
    assert [run.name for _, run in plan_of("out/study.yaml").runs] == [old.name]
    (new,) = set(compgen.run_study(study, "out", device="cpu").results["run"])
    assert new != old.name
    assert "by default train.lr is 0.0001 (it was 0.003)" in capsys.readouterr().err
    reopened = compgen.load_run(old, device="cpu")
    assert reopened.record["config"]["train"]["lr"] == 0.003
    assert reopened.predict("(1 + 2)") == answers


def test_a_folders_own_study_keeps_the_defaults_of_swept_parts(monkeypatch):
    sweep = {"models.m.width": [8, 16], "decoder": ["greedy", "sample"], "data.seed": [0, 1]}
    with without_report():
        run({**TINY, "sweep": sweep, "train": {"epochs": 0}})
    change_default(monkeypatch, compgen.MODELS.parts["gpt"], "activation", "gelu")
    change_default(monkeypatch, compgen.DECODERS.parts["sample"], "temperature", 0.5)
    change_default(monkeypatch, compgen.TASKS.parts["expressions"], "commuted_overlap", True)
    plan = plan_of("out/study.yaml")
    assert {run.name for _, run in plan.runs} == {path.name for path in Path("out/runs").iterdir()}
    assert {splits.folder.parent for splits in plan.datasets.values()} == {Path("out/data")}


def test_a_run_is_found_by_its_record_and_not_by_its_name():
    run(TINY)
    run_folder("out", "m").rename("out/runs/renamed")
    assert set(run(TINY).results["run"]) == {"renamed"}


# Baselines


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["transformer", "lstm", "gpt"])
def test_a_bare_model_learns_to_reverse_letters(arch):
    rng = random.Random(0)
    words = list(dict.fromkeys("".join(rng.choices("abcdef", k=rng.randint(2, 6))) for _ in range(800)))
    rng.shuffle(words)
    rows = [(word, word[::-1]) for word in words]
    data = files(train=rows[:400], val=rows[400:430], test=rows[430:480])
    summary = run({"data": data, "models": {"m": arch}, "train": {}}).summary
    assert summary.query("split == 'test' and slice == 'all'")["accuracy"].item() >= 0.7


@pytest.mark.parametrize("arch", ["transformer", "lstm", "gpt"])
def test_a_bare_model_reads_an_input_of_any_length(arch):
    data = files(train=[("ab", "ba"), ("b", "b")], val=[("a", "a")], test=[("ab" * 300, "ba")])
    assert not run({"data": data, "models": {"m": arch}}).unfinished


def test_a_tie_on_val_goes_to_the_lower_loss_and_an_early_choice_is_explained():
    splits = {"train": [{"ops": 1, "count": 40}], "val": [{"ops": 2, "count": 10, "answer_digits": [3]}]}
    data = {"task": "expressions", "operands": [1, 9], "splits": splits}
    models = {"m": {"arch": "lstm", "embedding": 16, "hidden": 32}}
    report = run({"data": data, "models": models, "train": {"epochs": 6, "epoch_steps": 30, "lr": 3e-2}})
    history = pd.read_csv(run_folder("out", "m") / "history.csv")
    best = history["val_loss"].idxmin() + 1
    assert set(history["val_accuracy"]) == {0}
    assert compgen.load_run("out", device="cpu").record["best_epoch"] == best
    assert f"at epoch {best} of 6" in report.text


def test_the_default_warm_up_fits_a_short_run():
    rates = [TrainConfig(epochs=3).lr_at(step, 8) for step in range(24)]
    assert max(rates) == TrainConfig().lr
    assert rates[-1] < max(rates) / 10


@pytest.mark.parametrize(
    ("train", "warning"),
    [
        ({"epochs": 3, "warmup_steps": 100}, "3 of its 100 warm-up"),
        ({"epochs": 3, "horizon": 1}, "after train.horizon"),
    ],
)
def test_a_schedule_without_effect_gets_a_warning(train, warning):
    (found,) = plan_of({**TINY, "train": train}).warnings
    assert warning in found


def test_fewer_rows_keep_the_mix_of_the_buckets():
    splits = SplitSet(compgen.generate("smoke", "data"))
    assert Counter(row.facts["ops"] for row in training_rows(splits, TrainConfig(rows=32))) == {1: 5, 2: 27}


def test_borrowed_weights_keep_the_cautions_of_their_origin():
    parent = {**SMALL["m"], "train": {"fresh": True, "epochs": 2}}
    models = {
        "parent": parent,
        "beam": {**SMALL["m"], "decoder": "beam", "train": {"start_from": "parent", "epochs": 0}},
    }
    report = run({**TINY, "models": models, "hidden_models": ["parent"]})
    assert "beam (seed 0" in report.text
    assert "fresh rows" in report.text
    assert "Underfit" in Path("out/tables/main_results.tex").read_text()


# Leaks


@pytest.mark.parametrize(
    "data",
    [
        # So small a pool has room only if the held-out rows are drawn first.
        {
            "task": "expressions",
            "operands": [1, 12],
            "operators": "*",
            "splits": {"train": {"ops": 1, "count": 100}, "test": {"ops": 1, "count": 20}},
        },
        {"task": "digits", "digits": 2, "splits": {"train": {"count": 5000}, "test": {"count": 500}}},
        {"task": "carries", "digits": 2, "splits": {"train": {"count": 3000}, "test": {"count": 300}}},
        {
            "task": "listops",
            "depth": [1, 1],
            "max_arguments": 2,
            "splits": {"train": {"count": 150}, "test": {"count": 40}},
        },
    ],
    ids=lambda data: data["task"],
)
def test_no_held_out_row_is_a_training_row_with_its_sides_swapped(data):
    def sides(split):
        rows = read_jsonl(f"data/{split}.jsonl")
        return {frozenset(re.findall(r"[0-9]+|[A-Z]+", row["input"])) for row in rows}

    compgen.generate({"data": data}, "data")
    assert sides("train").isdisjoint(sides("test"))


def test_an_mcd_split_has_no_swapped_rows_and_its_extra_split_follows_its_rules():
    data = {"task": "mcd", "modulus": 7, "operators": "+*", "operands": [1, 6], "pool": [{"ops": 2, "count": 400}]}
    data |= {"train": 200, "val": 20, "test": 50, "extra_splits": {"far": [{"ops": 4, "count": 20}]}}
    compgen.generate({"data": data}, "data")
    assert compgen.audit(["data/train.jsonl", "data/test.jsonl"])["files"][1]["in_train_commuted"] == 0
    for row in read_jsonl("data/far.jsonl"):
        assert set(row["input"]) <= set("123456+*() ")
        assert int(row["output"]) == PythonTree(row["input"]).value % 7


def test_fresh_rows_avoid_an_extra_split():
    splits = {name: [{"ops": 1, "count": count}] for name, count in (("train", 40), ("val", 5))}
    data = {"task": "expressions", "operands": [1, 9], "operators": "+-*", "splits": splits}
    study = {**TINY, "data": data | {"extra_splits": {"new": [{"ops": 1, "count": 30}]}}, "train": {"fresh": True}}
    with without_report():
        run(study, **{"train.epochs": 2})
    ((_, planned),) = plan_of(study).runs
    stored = SplitSet(Path("out/data"))
    shown = {problem.input for problem in rows_trained_on(planned, stored, 30)}
    assert len(shown) > 120
    assert shown.isdisjoint(problem.input for problem in stored.problems("new"))
    # `eval` knows the rows of the second epoch too.
    second = [(row.input, row.answer) for row in rows_trained_on(planned, stored, 2)][40:]
    with pytest.warns(DataWarning, match="40 of its 40 rows were trained on"):
        compgen.load_run("out", device="cpu").evaluate(files(mine=second)["splits"]["mine"])


def test_training_rows_in_a_users_test_file_are_scored_apart():
    test = [SUMS[0], *SUMS[30:], ("3+1", 4)]
    data = files(train=SUMS[:26], val=SUMS[26:30], test=test)
    report = run({"data": data})
    sizes = report.summary.query("slice == 'all'").set_index("split")["n"]
    assert (sizes["test"], sizes["test_in_train"]) == (6, 2)
    assert list(report.tables["main_results"]["split"]) == ["test"]
    counted = run({"data": data | {"count_trained_rows": True}}, "counted")
    assert list(counted.tables["main_results"]["n"]) == [8]
    # Lines that answer the user's own file still find their rows.
    write("answers.txt", "".join(f"{answer}\n" for _, answer in test))
    scored = compgen.score({"data": data}, "answers.txt", "scored", quiet=True).summary.query("slice == 'all'")
    assert dict(zip(scored["split"], scored["accuracy"], strict=True)) == {"test": 1, "test_in_train": 1}


def test_eval_scores_training_rows_apart_and_respells_the_rest():
    run({"data": files(train=SUMS[:26], val=SUMS[26:30])})
    write("mine.csv", "input,output\n(1 + 2),3\n3+1,4\n8+9,17\n")
    result = cli_here("eval", "out", "mine.csv", "--json", "--out", "rows.jsonl", "--device", "cpu")
    cells = [cell for cell in map(json.loads, result.stdout.splitlines()) if cell["slice"] == "all"]
    assert {cell["split"]: cell["n"] for cell in cells} == {"mine.csv": 1, "mine.csv (in train)": 2}
    assert read_jsonl("rows.jsonl")[-1]["input"] == "(8 + 9)"


def test_an_extra_file_takes_the_spelling_and_the_modulus_of_its_task():
    write("mine.csv", "input,output\n1*5+4,2\n")
    data = {**TINY["data"], "modulus": 7, "extra_splits": {"mine": "mine.csv"}}
    (row,) = read_jsonl(compgen.generate({"data": data}, "data") / "mine.jsonl")
    assert (row["input"], row["facts"]["modulus"]) == ("((1 * 5) + 4)", 7)


# What the report says


def test_real_divisions_stand_beside_all_divisions_and_trivial_steps_are_a_slice():
    test = [("(8 / 2)", 4), ("(8 / 1)", 8), ("(3 / 3)", 1), ("(0 + 3)", 3), ("(2 * 4)", 8)]
    report = run({"data": files(train=SUMS[:26], val=SUMS[26:30], test=test)})
    by_operator = report.tables["accuracy_by_operator"].set_index("value")["n"]
    assert (by_operator["/"], by_operator["real /"]) == (3, 1)
    assert report.tables["accuracy_by_trivial_steps"].set_index("value")["n"].to_dict() == {"none": 2, "some": 3}


def test_a_slice_of_only_some_rows_says_so():
    run({"data": files(train=[*SUMS[:9], ("(1 top 2)", 2)], val=SUMS[9:11], test=[SUMS[11], ("(7 top 2)", 7)])})
    assert "cover only 1 of the 2 rows of Test" in Path("out/tables/accuracy_by_ops.md").read_text()


def test_strings_of_digits_are_no_expressions():
    report = run({"data": files(train=[("21", "12"), ("312", "123")], val=[("32", "23")], test=[("13", "13")])})
    assert set(report.results["slice"]) == {"all", "input_length", "answer_length"}


def test_a_user_can_say_that_rows_are_not_arithmetic():
    data = files(train=[("(1 + 1)", 1), ("(1 * 0)", 0), ("(0 + 1)", 1)], val=[("(1 + 0)", 1)])
    refused = cli_here("audit", "train.csv")
    assert refused.returncode == 1
    assert "--not-arithmetic" in refused.stdout
    assert cli_here("audit", "train.csv", "--not-arithmetic").returncode == 0
    report = run({"data": data | {"arithmetic": False}})
    assert "ops" not in set(report.results["slice"])
    assert "wrong answer in the data" not in report.html.read_text()


def test_tokens_that_training_lacks_are_counted_as_the_model_reads_them():
    data = {"task": "digits", "splits": {"train": {"count": 20}, "val": {"count": 5}}}
    (warning,) = plan_of({**TINY, "data": data, "format": {"name": "plain", "tokens": "chunks"}}).warnings
    assert "5 of the 5 rows of val have chunks that the training data lacks" in warning


def test_null_drops_an_inherited_sweep():
    write("parent.yaml", "extends: smoke\nsweep: {train.lr: [1e-3, 1e-2]}\n")
    assert len(plan_of(write("child.yaml", "extends: parent.yaml\nsweep: null\n")).runs) == 2


def test_a_dropped_split_takes_its_inherited_display_name_with_it():
    write("parent.yaml", "extends: smoke\nstyle: {splits: {ood: Far}, split_order: [ood, test]}\n")
    child = {"extends": "parent.yaml", "data": {"splits": {"ood": None}}, "models": {"transformer": None}}
    assert "style." not in run(child).text


# What is kept, and what is passed on


def test_an_edited_table_and_an_earlier_analysis_are_kept():
    run(TINY)
    compgen.build_report("out")
    assert not Path("out/previous").exists()
    edited = Path("out/tables/main_results.tex").read_text() + "% my edit\n"
    write("out/tables/main_results.tex", edited)
    assert "main_results.tex is kept" in compgen.build_report("out").text
    assert Path("out/previous/001/tables/main_results.tex").read_text() == edited
    first = compgen.analyze("out", only="ablation", split="train", rows=9, device="cpu", quiet=True)
    earlier = (first.folder / "tables/ablation.csv").read_bytes()
    compgen.analyze("out", only="ablation", split="test", device="cpu", quiet=True)
    assert [path.read_bytes() for path in Path("out/previous").rglob("ablation.csv")] == [earlier]


@pytest.mark.parametrize("kind", ["csv", "tsv"])
@pytest.mark.parametrize("cell", ["@SUM(A1)", '=HYPERLINK("x")', "-2+3+cmd|' /C calc'!A0", "+IMPORTXML(1)", "=A1"])
def test_an_export_refuses_a_cell_that_a_spreadsheet_would_run(kind, cell):
    study = write("study.yaml", json.dumps({"data": files(test=[("a", cell), ("b", "c")])}))
    assert_refused(cli_here("export", study, "--as", kind, "--out", "out"), "row 1", "JSON Lines")
    assert not list(Path("out").glob("test.*"))
    compgen.export(study, "exact", kind="jsonl")
    assert read_jsonl("exact/test.jsonl")[0]["output"] == cell


def test_an_export_keeps_arithmetic_that_starts_with_a_sign():
    compgen.export({"data": files(test=[("-3 + (4 * 2)", 5), ("-(1 + 2)", -3)])}, "out", kind="csv")
    assert list(pd.read_csv("out/test.csv")["input"]) == ["-3 + (4 * 2)", "-(1 + 2)"]


def test_no_absolute_path_is_written_and_a_moved_project_goes_on(stored):
    project = Path(shutil.copytree(stored / "project", "project")).resolve()
    write(project / "answers.csv", "input,prediction\n(6 + 6),12\n")
    write(
        project / "crash.py",
        "import compgen\n@compgen.MODELS.register('crash')\nclass Crash(compgen.Architecture): pass\n",
    )
    changes = {
        "plugins": ["project/parts.py", "project/crash.py"],
        "models.crash": {"arch": "crash"},
        "models.elsewhere.missing": "wrong",
        "sweep": {
            "data.splits.train": [
                str(project / "train.csv"),
                str(shutil.copy(project / "train.csv", project / "more.csv")),
            ]
        },
    }
    before = compgen.run_study(project / "files.yaml", project / "out", overrides=changes, device="cpu", quiet=True)
    assert len(list(project.glob("out/runs/*/error.log"))) == 2
    assert set(before.results["data.splits.train"]) == {"train.csv", "more.csv"}
    for path in filter(Path.is_file, project.glob("out/**/*")):
        assert str(Path.cwd()).encode() not in path.read_bytes(), path
    project.rename("moved")
    plan = plan_of("moved/out/study.yaml", out="moved/out")
    assert {run.name for _, run in plan.runs} == {path.name for path in Path("moved/out/runs").iterdir()}


def test_files_under_another_top_folder_are_copied_and_never_named(stored, monkeypatch):
    project = Path(shutil.copytree(stored / "project", "project")).resolve()
    # A test can write under one top folder only, so here every path outside the output folder counts as far.
    monkeypatch.setattr(
        "generator.common.paths.is_far", lambda path, folder: not Path(path).is_relative_to(folder.resolve())
    )
    before = compgen.run_study(project / "files.yaml", "out", device="cpu", quiet=True)
    for path in filter(Path.is_file, Path("out").glob("**/*")):
        assert b"../project" not in path.read_bytes(), path
    shutil.rmtree(project)
    after = compgen.run_study("out/study.yaml", "out", device="cpu", quiet=True)
    assert after.results.equals(before.results)


def test_edited_predictions_are_set_aside():
    study = {"data": files(train=[("1+1", 2)], test=[("1+2", 3)]), "models": {"m": {"arch": "lstm", "hidden": 4}}}
    changes = {"data.validation": 0, "train.epochs": 1, "train.select": "last", "seeds": [0]}
    compgen.run_study(study, "out", overrides=changes, device="cpu", quiet=True)
    (path,) = Path("out").glob("runs/*/predictions.jsonl")
    original = path.read_text()
    write(path, original + "\n")
    compgen.run_study(study, "out", overrides=changes, device="cpu", quiet=True)
    assert path.read_text() == original
    assert path.with_name("predictions.jsonl.old1").read_text() == original + "\n"


@pytest.mark.parametrize(
    ("trained", "typed", "expected"),
    [
        (("1+2*3", 7), ("(5 + (6 * 2))", 17), "5+6*2"),
        (("1+2*3", 7), ("((5 + 6) * 2)", 22), "(5+6)*2"),
        (("1 + 2 * 3", 7), ("(5-(6-2))", 1), "5 - (6 - 2)"),
        (("(1+(2*3))", 7), ("5 + 6 * -2", -7), "(5+(6*-2))"),
        (("(1 + (2 * 3))", 7), ("05+6*2", 17), "(05 + (6 * 2))"),
        (("1+2*3", 9), ("5 + (6 * 2)", 17), "5+(6*2)"),  # worked from the left, so every bracket matters
    ],
)
def test_an_extra_split_takes_the_brackets_and_spaces_of_training(trained, typed, expected):
    data = files(train=[trained], mine=[typed])
    data["extra_splits"] = {"mine": data["splits"].pop("mine")}
    assert [row.input for row in compgen.make_data(data | {"validation": 0})["mine"]] == [expected]


def test_drawn_extra_rows_are_spelled_as_a_users_own():
    data = files(train=[("1+2*3", 7)]) | {"validation": 0, "extra_splits": {"far": [{"ops": 4, "count": 50}]}}
    for row in compgen.make_data(data)["far"]:
        assert row.input == ast.unparse(ast.parse(row.input)).replace(" ", "")
        assert eval(row.input) == int(row.answer)


def test_a_bracketed_sum_is_padded_as_its_task_pads():
    data = {"task": "carries", "digits": 2, "splits": {"train": [{"count": 50}]}}
    first = compgen.make_data(data)["train"][0]
    left, right = map(int, first.input.split("+"))
    write("mine.csv", f"input,output\n({right} + {left}),{left + right}\n(7+45),52\n")
    made = compgen.make_data(data | {"extra_splits": {"mine": "mine.csv"}})
    assert [(row.input, row.answer) for row in made["mine"]] == [("07+45", "052")]
    assert len(made["mine_in_train"]) == 1


@pytest.mark.parametrize("asked", [("Calculate 12 + 7.", 19), ("07+12", "019"), ("(12 + 7)", 19)])
def test_a_training_row_in_other_words_or_padding_is_scored_apart(asked):
    data = files(train=[("What is 7 plus 12?", 19)], test=[asked, ("3+4", 7)]) | {"validation": 0}
    assert [row.input for row in compgen.make_data(data)["test"]] == ["3+4"]
