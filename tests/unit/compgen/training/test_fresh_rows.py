"""`train.fresh`."""

from itertools import count

import pytest
import torch
from helpers import PythonTree, fit, write

import compgen
from compgen.config.load import load_study
from compgen.data.datasets import Seq2SeqDataset
from compgen.evaluation.predictor import initial_model
from compgen.execution.training_data import EpochResampler
from compgen.store.study_folder import StudyFolder
from compgen.study.plan import make_plan
from compgen.training.trainer import Interrupted, Trainer
from generator.common.errors import InputError

CPU = torch.device("cpu")
FRESH = {"train.fresh": True, "train.epochs": 3, "models.transformer": None}


def fresh_rows(folder, study="smoke", **changes):
    plan = make_plan(load_study(study, {**FRESH, **changes}), StudyFolder(folder / "out"), folder, bool)
    run = plan.runs[0][1]
    splits = plan.datasets["data"]
    stored = Seq2SeqDataset.of(list(splits.problems("train")), run.recipe.format, run.vocabulary, CPU)
    return EpochResampler(run, splits, stored), splits


@pytest.mark.parametrize(("study", "changes"), [("smoke", {"data.operands": [1, 5]}), ("study1-small", {})])
def test_fresh_rows_are_new_true_and_never_held_out(tmp_path, study, changes):
    fresh, splits = fresh_rows(tmp_path, study, **changes)
    inputs = {name: {problem.input for problem in splits.problems(name)} for name in splits.hashes}
    train = inputs.pop("train")
    first = fresh.problems(1)
    second = fresh.problems(2)
    for problems in (first, second):
        drawn = {problem.input for problem in problems}
        assert 0.99 * len(train) < len(drawn) <= len(train)  # held-out rows with their sides swapped are dropped
        assert len(drawn & train) < 0.7 * len(train)
        assert drawn.isdisjoint(set().union(*inputs.values()))
        assert all(problem.answer == str(PythonTree(problem.input).value) for problem in problems[:200])
    assert {problem.facts["ops"] for problem in first} == {row.facts["ops"] for row in splits.problems("train")}
    assert first != second


def test_a_resumed_run_draws_the_same_rows(tmp_path):
    fresh, _ = fresh_rows(tmp_path)
    run = fresh.run
    checkpoint = tmp_path / "resume.safetensors"
    calls = count()

    def trainer(examples_for=fresh):
        return Trainer(
            initial_model(run.recipe.model, run.recipe.format, run.vocabulary, run.seed, CPU),
            fresh.stored,
            run.recipe.train,
            run.seed,
            resample=examples_for,
        )

    unbroken, stale = (fit(trainer(each), checkpoint).model.output.weight for each in (fresh, None))
    with pytest.raises(Interrupted):
        fit(trainer(), checkpoint, should_stop=lambda: next(calls) == 11)
    resumed = trainer()
    resumed.restore(checkpoint)
    assert torch.equal(fit(resumed, checkpoint).model.output.weight, unbroken)
    assert not torch.equal(stale, unbroken)


def test_a_new_split_retrains_since_old_fresh_rows_may_hold_it(no_figures):
    report = compgen.run_study("smoke", "out", overrides=FRESH, device="cpu", quiet=True)
    assert not report.unfinished
    assert "lstm had extra supervision: fresh rows." in report.text
    more = {**FRESH, "data.splits.more": [{"ops": 2, "count": 5}]}
    (planned,) = compgen.plan_study("smoke", "out", overrides=more, device="cpu").runs
    assert planned.run not in set(report.results["run"])


def test_fresh_rows_need_a_task_that_can_draw_them():
    path = str(write("sums.txt", "1+1=2\n1+2=3\n"))
    study = {
        "data": {"task": "files", "splits": {"train": path, "val": path}, "count_trained_rows": True},
        "models": {"m": "lstm"},
    }
    with pytest.raises(InputError, match="'files' cannot draw rows"):
        compgen.plan_study({**study, "train": {"fresh": True}}, device="cpu")
    with pytest.raises(InputError, match="unknown words"):
        compgen.plan_study("smoke", overrides={**FRESH, "format.tokens": "words"}, device="cpu")
    with pytest.raises(InputError, match="stack"):
        compgen.plan_study("smoke", overrides={**FRESH, "train.stack": True})
