"""The accelerator paths against the CPU's. Rounding differs between devices, so these allow a tolerance."""

import copy
from itertools import count

import pytest
import torch
from helpers import read_jsonl, run_folder

import compgen
from compgen.models import MODELS
from compgen.training.batches import Examples
from compgen.training.devices import choose_device, controlled_torch
from compgen.training.loop import Interrupted, Trainer, batch_loss
from compgen.training.settings import Training
from compgen.vocabulary import Vocabulary
from generator.formats import Plain

DEVICE, CPU = choose_device("auto"), torch.device("cpu")
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(DEVICE == CPU, reason="needs a GPU")]

PROBLEMS = [compgen.solve(f"({a} * {b})") for a in (2, 3, 11, 12) for b in (1, 4, 5, 10)]
TRANSFORMER = {"arch": "transformer", "width": 32, "heads": 2, "layers": 2, "embedding_scale": 1}
VARIANTS = [
    {"arch": "lstm", "hidden": 32},
    {"arch": "lstm", "hidden": 32, "source_width": None, "attention": True},
    *({**TRANSFORMER, "positions": name} for name in ("sinusoidal", "learned", "rope", "alibi")),
]


@pytest.fixture(autouse=True)
def _as_in_a_run():
    with controlled_torch(DEVICE):
        yield


def examples_on(device):
    return Examples(PROBLEMS, Plain(), Vocabulary.covering(set(), "characters"), device)


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_loss_and_gradients_are_the_cpus(settings):
    torch.manual_seed(0)
    reference, results = MODELS.parse({**settings, "dropout": 0}).build(20), []
    for device in (CPU, DEVICE):
        model = copy.deepcopy(reference).to(device)
        loss, _ = batch_loss(model, examples_on(device).batch(torch.arange(len(PROBLEMS))))
        loss.backward()
        results.append([loss.cpu(), *(parameter.grad.cpu() for parameter in model.parameters())])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("settings", VARIANTS[:3], ids=str)
def test_a_resumed_run_follows_the_unbroken_one(settings, tmp_path):
    def trainer():
        torch.manual_seed(0)
        model = MODELS.parse(settings).build(20).to(DEVICE)
        return Trainer(model, examples_on(DEVICE), Training(epochs=4, batch_size=6, warmup_steps=0, clip=1), 0)

    def losses(trainer, should_stop=bool):
        trainer.fit(tmp_path / "state", dict, should_stop, bool, bool)
        return [row["train_loss"] for row in trainer.position.history]

    unbroken, steps = losses(trainer()), count()
    with pytest.raises(Interrupted):
        losses(trainer(), lambda: next(steps) == 5)
    resumed = trainer()
    resumed.restore(tmp_path / "state")
    assert losses(resumed) == pytest.approx(unbroken, abs=1e-4)


def test_a_study_trained_there_predicts_the_same_on_a_cpu():
    assert not compgen.run_study("smoke", "out", device=DEVICE.type, quiet=True).unfinished
    for model in ("lstm", "transformer"):
        stored = read_jsonl(run_folder("out", model) / "predictions.jsonl")
        run = compgen.load_run(run_folder("out", model), device="cpu")
        answers = run.predict([row["input"] for row in stored])
        assert run.record["hardware"]["device"] == DEVICE.type
        assert sum(answer != row["prediction"] for answer, row in zip(answers, stored, strict=True)) <= 1
