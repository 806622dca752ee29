"""A study end to end, and what happens when it is run again."""

import json
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import PythonTree, read_jsonl, run_folder, write
from small_models import VOCABULARY
from torch.nn import functional

import compgen
from compgen.data.datasets import Seq2SeqDataset
from generator.common.errors import InputError
from generator.formats import Plain

pytestmark = pytest.mark.usefixtures("no_figures")

LSTM_ONLY = {"models.transformer": None}


def rerun(out, **overrides):
    return compgen.run_study("smoke", out, overrides=overrides, device="cpu", quiet=True)


def stamps(out, name="best.safetensors"):
    return {path.parent.name: path.stat().st_mtime_ns for path in Path(out).glob(f"runs/*/{name}")}


def test_results_are_the_predictions_counted_afresh(smoke):
    results = pd.read_csv(smoke.folder / "results.csv")
    assert list(results.columns) == ["run", "model", "seed", "split", "slice", "value", "n", "correct", "accuracy"]
    rows = Counter()
    right = Counter()
    for folder in smoke.folder.glob("runs/*"):
        for row in read_jsonl(folder / "predictions.jsonl"):
            tree = PythonTree(row["input"])
            cells = {
                ("all", "all"),
                ("ops", len(tree.steps)),
                ("depth", tree.depth),
                *(("operator", step[1]) for step in tree.steps),
            }
            for name, value in cells:
                rows[folder.name, row["split"], name, str(value)] += 1
                right[folder.name, row["split"], name, str(value)] += row["prediction"] == str(tree.value)
    counted = results[results["slice"].isin(["all", "ops", "depth", "operator"])]
    assert {(r.run, r.split, r.slice, r.value): (r.n, r.correct) for r in counted.itertuples()} == {
        key: (n, right[key]) for key, n in rows.items()
    }
    assert right.total() > 50
    assert list(results["accuracy"]) == pytest.approx(list(results["correct"] / results["n"]))
    pd.testing.assert_frame_equal(compgen.load_results(smoke.folder), smoke.results, check_dtype=False)


def test_the_constant_baseline_is_the_commonest_training_answer(smoke):
    answers = {
        name: [row["output"] for row in read_jsonl(smoke.folder / f"data/{name}.jsonl")] for name in ("train", "test")
    }
    expected = answers["test"].count(Counter(answers["train"]).most_common(1)[0][0]) / 32
    assert set(smoke.summary.query("split == 'test' and slice == 'all'")["constant"]) == {expected}


@pytest.mark.parametrize("model", ["lstm", "transformer"])
def test_a_moved_run_predicts_the_same_at_any_batch_size_and_order(model, smoke_copy):
    folder = run_folder(smoke_copy, model)
    run = compgen.load_run(folder, device="cpu")
    stored = read_jsonl(folder / "predictions.jsonl")
    inputs = [row["input"] for row in stored]
    expected = [row["prediction"] for row in stored]
    assert run.predict(inputs, batch_size=1) == run.predict(inputs[::-1], batch_size=64)[::-1] == expected
    history = pd.read_csv(folder / "history.csv")
    ranked = history.sort_values(["val_accuracy", "val_loss"], ascending=[False, True])
    assert run.record["best_epoch"] == ranked["epoch"].iloc[0]
    assert run.evaluate(smoke_copy / "data/val.jsonl")["correct"].mean() == history["val_accuracy"].max()
    problems = [compgen.solve(row["input"]) for row in stored if row["split"] == "val"]
    source, prefix, target = Seq2SeqDataset.of(problems, Plain(), VOCABULARY, torch.device("cpu")).batch(
        torch.arange(32)
    )
    loss = functional.cross_entropy(run.model(source, prefix).mT, target, ignore_index=0).item()
    assert history["val_loss"][run.record["best_epoch"] - 1] == pytest.approx(loss, abs=1e-5)
    with pytest.raises(InputError, match="row 2: unknown character '\\^'"):
        run.predict(["1+1", "2^3"])


def test_only_what_is_new_is_run(smoke_copy):
    before = stamps(smoke_copy)
    scored = stamps(smoke_copy, "predictions.jsonl")
    compgen.run_study(smoke_copy / "study.yaml", smoke_copy, device="cpu", quiet=True)
    assert stamps(smoke_copy, "predictions.jsonl") == scored
    report = rerun(smoke_copy, seeds=[0, 1], **{"data.splits.far": [{"ops": 5, "count": 9}]})
    assert len(stamps(smoke_copy)) == 4
    assert before.items() <= stamps(smoke_copy).items()
    assert len(report.results.query("split == 'far' and slice == 'all'")) == 4
    assert len({path.read_bytes() for path in smoke_copy.glob("runs/*/last.safetensors")}) == 4


@pytest.mark.parametrize("change", [{"train.epochs": 1}, {"data.seed": 1}])
def test_changed_settings_neither_mix_with_nor_destroy_old_results(change, smoke, smoke_copy):
    before = stamps(smoke_copy)
    original = (smoke_copy / "results.csv").read_bytes()
    changed = rerun(smoke_copy, **change, **LSTM_ONLY)
    assert not set(changed.results["run"]) & set(before)
    assert (smoke_copy / "previous/001/results.csv").read_bytes() == original
    assert sorted(run.state for run in compgen.study_status(smoke_copy).runs) == [
        "finished",
        "superseded",
        "superseded",
    ]
    compgen.run_study(smoke_copy / "previous/001/study.yaml", smoke_copy, device="cpu", quiet=True)
    assert (smoke_copy / "results.csv").read_bytes() == original
    assert before.items() <= stamps(smoke_copy).items()


def test_damaged_files_are_reported_and_made_again(smoke, smoke_copy):
    write(run_folder(smoke_copy, "lstm") / "best.safetensors", b"damaged")
    write(run_folder(smoke_copy, "transformer") / "predictions.jsonl", b"")
    assert [run.state for run in compgen.study_status(smoke_copy).runs] == ["damaged"] * 2
    with pytest.raises(InputError, match="missing or damaged"):
        compgen.load_run(run_folder(smoke_copy, "lstm"))
    assert set(compgen.build_report(smoke_copy).results["model"]) == {"lstm"}
    pd.testing.assert_frame_equal(rerun(smoke_copy).results, smoke.results)
    assert (run_folder(smoke_copy, "lstm") / "best.safetensors.old1").read_bytes() == b"damaged"


def test_a_later_format_is_left_alone(smoke_copy):
    path = run_folder(smoke_copy, "lstm") / "run.json"
    write(path, json.dumps({**json.loads(path.read_text()), "format_version": 99}))
    with pytest.raises(InputError, match=r"format version 99.*upgrade"):
        rerun(smoke_copy)


def test_a_users_own_files_are_never_overwritten(smoke_copy):
    edited = write(smoke_copy / "study.yaml", (smoke_copy / "study.yaml").read_text() + "# my note\n")
    rerun(smoke_copy)
    assert "my note" in edited.read_text()
    assert (smoke_copy / "study.resolved.yaml").exists()
    write("out/data/mine.txt", "mine")
    with pytest.raises(InputError, match="would overwrite"):
        rerun("out")


def test_a_sweep_over_training_and_a_split_that_is_only_scored():
    sweep = {"data.splits.ood.0.count": [20, 40], "train.lr": [0.01, 0.02]}
    report = rerun("out", sweep=sweep, **LSTM_ONLY, **{"train.epochs": 1})
    ood = compgen.load_results("out").query("split == 'ood' and slice == 'all'")
    assert sorted(ood[[*sweep, "n"]].values.tolist()) == [[n, rate, n] for n in (20, 40) for rate in (0.01, 0.02)]
    assert not report.unfinished
    assert "lstm, count=20, lr=0.01" in set(report.summary["model"])


def test_figures_of_runs_that_are_left_out_do_not_linger(smoke_copy, no_figures):
    (run_folder(smoke_copy, "lstm") / "predictions.jsonl").unlink()
    write(smoke_copy / "figures/accuracy_by_ops_mine.pdf", "mine")
    assert len(compgen.build_report(smoke_copy).unfinished) == 1
    assert [path.name for path in smoke_copy.glob("figures/*")] == ["accuracy_by_ops_mine.pdf"]
    assert not (smoke_copy / "tables/comparisons.md").exists()


def test_a_dry_run_writes_nothing_and_knows_what_is_done(smoke):
    fresh = compgen.plan_study("smoke", "out", device="cpu")
    assert not Path("out").exists()
    assert fresh.seconds > 0
    assert {run.run for run in fresh.runs} == set(smoke.results["run"])
    assert compgen.plan_study("smoke", smoke.folder, device="cpu").seconds == 0


def test_word_data_trains_and_a_changed_source_stops_the_next_run():
    verbs = ["walk", "run", "look", "jump"]
    write("train.txt", "".join(f"IN: {a} and {b} OUT: {a.upper()} {b.upper()}\n" for a in verbs for b in verbs))
    write("test.tsv", "walk and  run\tWALK  RUN\tseen\nhop and run\tHOP RUN\tnew\n")
    study = {
        "data": {"task": "files", "splits": {"train": "train.txt", "test": "test.tsv"}, "validation": 0},
        "models": {"m": {"arch": "lstm", "embedding": 16, "hidden": 16, "dropout": 0, "source_width": None}},
        "train": {"epochs": 60, "lr": 0.03, "warmup_steps": 0, "select": "last"},
        "seeds": [0],
    }
    report = compgen.run_study(study, "out", device="cpu", quiet=True)
    assert report.results.query("slice == 'category'")[["value", "correct"]].values.tolist() == [
        ["new", 0],
        ["seen", 1],
    ]
    assert "that train lacks (&#39;HOP&#39;, &#39;hop&#39;)" in report.html.read_text()
    assert compgen.load_run("out").predict("look and jump") == ["LOOK JUMP"]
    with pytest.raises(InputError, match="does not exist"):
        compgen.plan_study(study, "out", overrides={"data.splits.test": "v2/test.tsv"}, device="cpu")
    Path("train.txt").rename("gone.txt")
    assert compgen.plan_study("out/study.yaml", "out", device="cpu").seconds == 0
    Path("gone.txt").rename("train.txt")
    write("test.tsv", "walk and run\tWALK RUN\tseen\n")
    with pytest.raises(InputError, match=r"test\.tsv.*has changed"):
        compgen.run_study(study, "out", device="cpu", quiet=True)


def test_eval_reads_the_columns_that_the_run_was_trained_on():
    write("train.csv", "input,output,gold\n" + "".join(f"{n}+1,x,{n + 1}\n" for n in range(9)))
    data = {"task": "files", "splits": {"train": "train.csv"}, "columns": {"output": "gold"}}
    rerun("out", data=data, **LSTM_ONLY, **{"train.epochs": 1})
    run = compgen.load_run("out")
    assert list(run.evaluate("train.csv")["target"]) == list("123456789")
    assert list(run.evaluate(write("other.txt", "1+1=2\n"))["target"]) == ["2"]


def test_an_unknown_character_stops_the_study_unless_it_is_declared():
    write("train.txt", "".join(f"{n}+1={n + 1}\n" for n in range(9)))
    write("test.txt", "4*2=8\n2^3=8\n")
    changes = {"data": {"task": "files", "splits": {"train": "train.txt", "test": "test.txt"}}, **LSTM_ONLY}
    with pytest.raises(InputError, match=r"split test, row 2 \('2\^3'\) has the unknown character '\^'"):
        rerun("out", **changes)
    assert compgen.plan_study("smoke", overrides={**changes, "format.extra_characters": "^*4"}, device="cpu").runs
