"""What a user's own model is told about its mistakes, and what its loss can see and log."""

from itertools import count

import pandas as pd
import pytest
import torch
from helpers import fit, run_folder
from small_models import EXAMPLES
from torch import nn

import compgen
from compgen.train_config import TrainConfig
from compgen.training.trainer import Interrupted, Trainer

pytestmark = pytest.mark.usefixtures("no_figures")
SPLITS = {"train": [{"ops": 1, "count": 8}, {"ops": 2, "count": 8}], "val": {"ops": 2, "count": 14}}
TRAIN = {"epochs": 2, "batch_size": 8, "watched_rows": 0}


class Bag(compgen.SequenceModel):
    def __init__(self, vocabulary):
        super().__init__()
        self.vocabulary = vocabulary
        self.embedding = nn.Embedding(20, 20, padding_idx=0)

    def forward(self, source, prefix):
        return self.embedding(source).sum(1, keepdim=True) + self.embedding(prefix)


def study(model, **sections):
    @compgen.MODELS.register("mine")
    class Mine(compgen.Architecture):
        is_causal = True

        def build_for(self, vocabulary):
            return model(vocabulary)

    data = {"task": "expressions", "splits": SPLITS}
    return {"data": data, "models": {"m": "mine"}, "train": TRAIN, "seeds": [0], **sections}


def run(model, **sections):
    return compgen.run_study(study(model, **sections), "out", device="cpu", quiet=True)


def with_method(name, method):
    return type("Changed", (Bag,), {name: method})


MISTAKES = [
    ("forward", lambda *given: Bag.forward(*given).mT, r"mine returned \[8, 20, (\d)\]; expected \[8, \1, 20\]"),
    ("forward", lambda *given: Bag.forward(*given)[:, -1], r"mine returned \[8, 20\]; expected"),
    ("forward", lambda *given: Bag.forward(*given)[..., 3:], r"mine returned \[8, \d, 17\]; expected"),
    ("forward", lambda *given: (Bag.forward(*given), None), "mine returned a tuple; expected"),
    ("decode", lambda self, state, tokens: self(state[0], tokens), r"from `decode`; expected \(logits, state\)"),
    ("compute_loss", lambda self, source, prefix, target: self(source, prefix).sum(), "not the loss alone"),
    ("compute_loss", lambda self, *batch: (self(*batch[:2]),) * 2, "as its loss; expected a tensor of one number"),
    ("compute_loss", lambda self, *batch: (self(*batch[:2]).sum(), None), "as its logits; expected"),
    (
        "compute_loss",
        lambda self, *batch: (self(*batch[:2]).sum(), self(*batch[:2]), {"rows": torch.ones(8)}),
        r"\[8\] as its term 'rows'; expected one number",
    ),
]


@pytest.mark.parametrize(("name", "method", "message"), MISTAKES)
def test_the_dry_run_explains_a_wrong_shape(name, method, message):
    with pytest.raises(compgen.InputError, match=message):
        compgen.plan_study(study(with_method(name, method)), device="cpu")


def test_a_run_explains_a_wrong_shape_before_its_first_step():
    name, method, _ = MISTAKES[0]
    (reason,) = run(with_method(name, method)).unfinished.values()
    assert reason.startswith("failed: mine returned [8, 20, ")


class CountsOperators(Bag):
    """Logs how far each row's fact is from what its own tokens say."""

    def compute_loss(self, source, prefix, target, facts):
        logits = self(source, prefix)
        tokens = source if source.shape[1] else prefix  # with `loss: all`, the prompt is in the prefix
        counted = (tokens == self.vocabulary.encode("(")[0]).sum(1)
        ops = torch.tensor([row["ops"] for row in facts])
        terms = {"ops": ops.float().mean(), "mismatch": float((counted - ops).abs().sum())}
        return nn.functional.cross_entropy(logits.mT, target, ignore_index=0), logits, terms


@pytest.mark.parametrize(
    "way", [{"fresh": True}, pytest.param({"loss": "all", "batches": "by-length"}, marks=pytest.mark.slow)], ids=str
)
def test_a_loss_is_given_the_facts_of_its_own_rows_and_its_terms_are_logged(way):
    report = run(CountsOperators, train=TRAIN | way)
    history = pd.read_csv(run_folder("out", "m") / "history.csv")
    assert list(history["loss_mismatch"]) == [0, 0]
    assert list(history["loss_ops"]) == [1.5, 1.5]
    assert "the rows' facts in its loss" in report.text


def test_facts_are_refused_where_an_example_is_not_one_row():
    with pytest.raises(compgen.InputError, match=r"with train\.windows an example is not one row"):
        compgen.plan_study(study(CountsOperators, train={"windows": 40, "epoch_steps": 1}), device="cpu")


def test_a_loss_of_three_arguments_is_what_is_trained_on():
    def nothing(self, source, prefix, target):
        return 0 * self(source, prefix).sum(), self(source, prefix)

    model = with_method("compute_loss", nothing)(None)
    before = model.embedding.weight.clone()
    fit(Trainer(model, EXAMPLES, TrainConfig(epochs=1, weight_decay=0), seed=0), None)
    assert torch.equal(model.embedding.weight, before)


def test_a_terms_mean_survives_a_stop_within_its_epoch(tmp_path):
    def tokens(self, source, prefix, target):
        return self(source, prefix).sum(), self(source, prefix), {"tokens": (source != 0).sum()}

    def trainer():
        return Trainer(with_method("compute_loss", tokens)(None), EXAMPLES, TrainConfig(epochs=1, batch_size=1), seed=0)

    with pytest.raises(Interrupted):
        fit(trainer(), tmp_path / "checkpoint", should_stop=count().__next__)
    resumed = trainer()
    resumed.restore(tmp_path / "checkpoint")
    assert fit(resumed, None).state.history[0]["loss_tokens"] == EXAMPLES.lengths.float().mean()


@pytest.mark.slow
def test_analyze_explains_states_of_the_wrong_shape():
    run(with_method("layer_states", lambda self, source: {"sum": self.embedding(source).sum(1)}))
    with pytest.raises(compgen.InputError, match=r"returned \[\d+, 20\] for 'sum'; expected \[\d+, \d+, width\]"):
        compgen.analyze("out", device="cpu", quiet=True)
