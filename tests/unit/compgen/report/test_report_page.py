"""Comparisons, declared figures and several folders."""

import csv
import shlex

import pytest
from helpers import assert_refused, cli, read_jsonl, run_folder, write
from matplotlib.image import imread
from reports import element_text, redeclare
from scipy import stats

import compgen
from generator.common.errors import InputError

MARKUP = "<i>$a_b%</i></script>"


def test_several_folders_are_compared_on_the_rows_that_they_share(smoke, blank_figures):
    changes = {"models.transformer": None, "train.epochs": 40, "train.select": "last", "data.splits.ood.0.count": 9}
    other = compgen.run_study("smoke", "other", overrides=changes, device="cpu", quiet=True)
    report = compgen.compare_studies([smoke.folder, other.folder], "both")
    assert list(report.summary["model"].unique()) == ["out/lstm", "out/transformer", "other/lstm"]
    assert "the rows of ood are not the same" in report.text
    assert "On OOD, the models were scored on different rows" in report.html.read_text()
    (pair,) = report.tables["comparisons"].query("model == 'out/lstm' and against == 'other/lstm'").itertuples()
    ours, theirs = (
        {
            row["input"]
            for row in read_jsonl(run_folder(out, "lstm") / "predictions.jsonl")
            if row["correct"] and row["split"] == "test"
        }
        for out in (smoke.folder, other.folder)
    )
    assert pair.discordant == [[len(ours - theirs), len(theirs - ours)]]
    assert ours != theirs
    assert pair.p == pytest.approx(stats.binomtest(len(ours - theirs), len(ours ^ theirs)).pvalue)
    assert pair.p <= pair.p_corrected <= min(1, 4 * pair.p)
    assert_refused(cli("report", smoke.folder, "other"), "--out")
    with pytest.raises(InputError, match="a study's own folder"):
        compgen.compare_studies([smoke.folder, "other"], "other")
    write("mine/results.csv", "mine")
    with pytest.raises(InputError, match="would overwrite"):
        compgen.compare_studies([smoke.folder, "other"], "mine")


def test_declared_figures(smoke_copy, monkeypatch):
    monkeypatch.setattr("compgen.report.build.build_charts", lambda *_: ())
    figures = {
        "mine": {"x": "operator", "panels": "split", "width": 5, "formats": ["svg", "png"], "x_label": MARKUP},
        "loss": {"x": "epoch", "y": "val_loss", "where": {"model": "lstm"}, "hue": None},
        "mixed": {"x": "operator"},
        "typo": {"x": "opps"},
    }
    write(smoke_copy / "figures/notes.csv", "the user's")
    report = redeclare(smoke_copy, figures=figures)
    assert imread(smoke_copy / "figures/mine.png").shape[1] == 1500
    assert (smoke_copy / "figures/mine.svg").exists()
    with (smoke_copy / "figures/mine.csv").open() as file:
        marks = {
            (row["model"], row["split"], row["operator"].lstrip("'")): float(row["mean"])
            for row in csv.DictReader(file)
        }
    expected = report.results.query("slice == 'operator' and split in ('test', 'ood')")
    assert marks == expected.set_index(["model", "split", "value"])["accuracy"].to_dict()
    assert len((smoke_copy / "figures/loss.csv").read_text().splitlines()) == 11
    assert "would mix several values of split" in report.text
    assert "Did you mean 'ops'" in report.text
    redeclare(smoke_copy, figures={})
    assert not (smoke_copy / "figures/mine.svg").exists()
    assert (smoke_copy / "figures/notes.csv").exists()
    assert list(smoke_copy.glob("previous/*/figures/mine.svg"))


def test_watching_held_out_rows_changes_no_weight(smoke, blank_figures):
    blind = compgen.run_study(
        "smoke", "blind", overrides={"train.watched_rows": 0, "models.lstm": None}, device="cpu", quiet=True
    )
    weights = [(run_folder(out.folder, "transformer") / "best.safetensors").read_bytes() for out in (smoke, blind)]
    assert weights[0] == weights[1]
    assert set(smoke.tables["held_out_over_training"]["split"]) == {"test", "ood"}


def test_a_changed_split_loses_its_curve(smoke_copy, blank_figures):
    report = compgen.run_study("smoke", smoke_copy, overrides={"data.splits.ood.0.ops": 4}, device="cpu", quiet=True)
    assert set(report.tables["held_out_over_training"]["split"]) == {"test"}


@pytest.mark.slow
def test_every_run_counts_where_the_seeds_differ(blank_figures):
    changes = {"models.transformer": None, "models.more": {"arch": "lstm", "hidden": 8, "seeds": [0, 5]}, "seeds": [0]}
    report = compgen.run_study("smoke", "out", overrides=changes, device="cpu", jobs=1, quiet=True)
    means = report.summary.query("slice == 'all'").set_index(["model", "split"])["accuracy"]
    gaps = report.tables["comparisons"]
    assert list(gaps["difference"]) == pytest.approx(
        [means[row.model, row.split] - means[row.against, row.split] for row in gaps.itertuples()]
    )


def test_the_command_that_repeats_it(smoke):
    study = smoke.folder / shlex.split(element_text(smoke, "commands"))[4]
    assert {run.run for run in compgen.plan_study(study, "again", device="cpu").runs} == set(smoke.results["run"])
