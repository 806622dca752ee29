"""The library: the manual's page, and agreement with a study."""

import re
from pathlib import Path

import pytest
import torch
from helpers import ROOT
from scipy.stats import binomtest
from torch.utils.data import DataLoader

import compgen

SPLITS = {"train": {"ops": 2, "count": 90}, "val": {"ops": 2, "count": 20}, "test": {"ops": 3, "count": 30}}
DATA = {"task": "expressions", "operands": [1, 9], "splits": SPLITS}
SMALL = {"width": 16, "heads": 2, "layers": 1, "dropout": 0.1}


@pytest.fixture(scope="module")
def data():
    return compgen.make_data(DATA)


def test_the_manuals_page_runs_and_writes_nothing(capsys):
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL):
        exec(code, names)
    assert len(names["history"]) == 5
    assert capsys.readouterr().out.count("accuracy") == 3
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("model", "form"),
    [({"arch": "gpt", **SMALL}, "plain"), ({"arch": "transformer", **SMALL}, "reversed-answer"), ("lstm", "plain")],
)
def test_it_gives_the_weights_and_answers_of_a_study(data, model, form, no_figures):
    settings = {"epochs": 3, "lr": 2e-3, "batch_size": 16}
    study = {"data": DATA, "models": {"m": model}, "format": form, "train": settings, "seeds": [5]}
    compgen.run_study(study, "out", device="cpu", quiet=True)
    train = compgen.ProblemDataset(data["train"], format=form)
    ours = compgen.build_model(model, train.vocabulary, seed=5)
    compgen.fit(ours, train, data["val"], **settings)
    theirs = compgen.load_run("out", device="cpu").model
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=0, rtol=0)
    rows = compgen.evaluate(ours, data["test"], train.vocabulary)
    stored = compgen.load_predictions("out").query("split == 'test'").reset_index(drop=True)
    assert set(stored.columns) - set(rows.columns) == {"run", "model", "seed"}
    assert rows.astype(str).equals(stored[rows.columns].astype(str))


def test_two_workers_give_each_row_once(data):
    train = compgen.ProblemDataset(data["train"])
    found = []
    for batch in DataLoader(train, batch_size=7, shuffle=True, collate_fn=train.collate, num_workers=2):
        assert batch.prefix.shape == batch.target.shape
        for source, target in zip(batch.source.tolist(), batch.target.tolist(), strict=True):
            found.append((train.vocabulary.decode(source), train.vocabulary.decode(target)))
    assert sorted(found) == sorted((problem.input, problem.answer) for problem in data["train"])


def test_the_order_of_reading_never_changes_a_small_pools_rows():
    splits = {name: {"ops": 1, "count": 8} for name in ("train", "val", "test")}
    first, second = (compgen.make_data({"task": "expressions", "operands": [1, 5], "splits": splits}) for _ in "12")
    backwards = {name: list(second[name]) for name in reversed(splits)}
    assert backwards == {name: list(first[name]) for name in splits}


def test_a_function_is_scored_with_scipys_interval(data):
    rows = compgen.evaluate(lambda inputs: [None if "-" in text else int(eval(text)) for text in inputs], data["test"])
    for group in compgen.accuracy(rows, by="depth").itertuples():
        own = [problem for problem in data["test"] if problem.facts["depth"] == group.depth]
        right = sum("-" not in problem.input for problem in own)
        interval = binomtest(right, len(own)).proportion_ci(method="wilson")
        assert (group.n, group.correct) == (len(own), right)
        assert (group.low, group.high) == pytest.approx(tuple(interval), abs=1e-4)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda inputs: inputs[1:], "29 answers to 30 inputs"),
        (lambda inputs: "7", "return a list"),
        (lambda inputs: [[7]] * len(inputs), "text, numbers or None"),
        (lambda inputs: inputs.sort() or ["7"] * len(inputs), "changed its list of inputs"),
    ],
)
def test_a_function_with_unusable_answers_is_refused(data, function, message):
    with pytest.raises(compgen.InputError, match=message):
        compgen.evaluate(function, data["test"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"fresh": True}, "studies alone"), ({"epoch": 2}, "epochs"), ({"patience": 2}, "validation rows")],
)
def test_a_setting_that_fit_cannot_follow_is_refused(data, settings, message):
    train = compgen.ProblemDataset(data["train"])
    with pytest.raises(compgen.InputError, match=message):
        compgen.fit(compgen.build_model("lstm", train.vocabulary), train, **settings)
