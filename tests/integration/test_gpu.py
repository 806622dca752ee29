"""The accelerator paths against the CPU's. Rounding differs between devices, so these allow a tolerance."""

import copy
from itertools import count
from pathlib import Path

import pytest
import torch
from helpers import can_train, fit, read_jsonl, run_folder

import compgen
from compgen.data.datasets import Seq2SeqDataset
from compgen.data.vocabulary import Vocabulary
from compgen.models.architecture import MODELS
from compgen.train_config import TrainConfig
from compgen.training.devices import choose_device, controlled_torch
from compgen.training.fast import stacked_step, trainer_class
from compgen.training.trainer import Interrupted, batch_loss
from generator.formats import Plain

DEVICE = choose_device("mps" if torch.backends.mps.is_available() else "auto")
CPU = torch.device("cpu")
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(DEVICE == CPU, reason="needs a GPU")]

PROBLEMS = [compgen.solve(f"({a} * {b})") for a in (2, 3, 11, 12) for b in (1, 4, 5, 10)]
TRANSFORMER = {"arch": "transformer", "width": 32, "heads": 2, "layers": 2, "embedding_scale": 1}
VARIANTS = [
    {"arch": "lstm", "hidden": 32},
    {"arch": "lstm", "hidden": 32, "source_width": None, "attention": True},
    *({**TRANSFORMER, "positions": name} for name in ("sinusoidal", "learned", "rope", "alibi")),
    {"arch": "lstm", "hidden": 32, "layers": 2},
    *({**TRANSFORMER, "arch": "gpt", "positions": name} for name in ("learned", "t5")),
    {"arch": "ndr", "width": 16, "steps": 3, "gate_dropout": 0},
    *({"arch": "causal", "width": 32, "mixer": name} for name in ("attention", "lstm", "mamba2", "gated-deltanet")),
]
PATHS = [{}, {"cuda_graph": True}, {"stack": True}]


@pytest.fixture(autouse=True)
def _as_in_a_run():
    with controlled_torch(DEVICE):
        yield


def examples_on(device):
    return Seq2SeqDataset.of(PROBLEMS, Plain(), Vocabulary.covering(set(), "characters"), device)


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_loss_and_gradients_are_the_cpus(settings):
    torch.manual_seed(0)
    reference = MODELS.parse({**settings, "dropout": 0}).build(20)
    results = []
    for device in (CPU, DEVICE):
        model = copy.deepcopy(reference).to(device)
        loss, _ = batch_loss(model, examples_on(device).batch(torch.arange(len(PROBLEMS))))
        loss.backward()
        results.append([loss.cpu(), *(parameter.grad.cpu() for parameter in model.parameters())])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


def trainer_for(settings, device, path):
    training = TrainConfig(epochs=4, batch_size=6, warmup_steps=0, clip=1, **path)
    architecture = MODELS.parse(settings)
    if (training.needs_cuda and DEVICE.type != "cuda") or not can_train(architecture, training):
        pytest.skip("not possible with this model or device")
    torch.manual_seed(0)
    return trainer_class(training)(architecture.build(20).to(device), examples_on(device), training, 0)


def losses(trainer, should_stop=bool):
    return [row["train_loss"] for row in fit(trainer, Path("state"), dict, should_stop).state.history]


@pytest.mark.parametrize("path", [*PATHS, {"precision": "tf32"}, {"precision": "bf16", "cuda_graph": True}], ids=str)
@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_training_follows_the_cpus(settings, path):
    settings = {**settings, "dropout": 0}
    expected = losses(trainer_for(settings, CPU, {}))
    tolerance = 0.05 if "precision" in path else 1e-3
    assert losses(trainer_for(settings, DEVICE, path)) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("path", PATHS, ids=str)
@pytest.mark.parametrize("settings", VARIANTS[:3], ids=str)
def test_a_resumed_run_follows_the_unbroken_one(settings, path):
    unbroken = losses(trainer_for(settings, DEVICE, path))
    steps = count()
    with pytest.raises(Interrupted):
        losses(trainer_for(settings, DEVICE, path), lambda: next(steps) == 5)
    resumed = trainer_for(settings, DEVICE, path)
    resumed.restore(Path("state"))
    assert losses(resumed) == pytest.approx(unbroken, abs=1e-4)


@pytest.mark.parametrize("settings", VARIANTS[:3], ids=str)
def test_company_in_a_stack_changes_only_the_rounding(settings):
    def gradient_beside(others):
        trainers = [trainer_for(settings, DEVICE, {"stack": True}) for _ in range(1 + others)]
        stacked_step({each: each.collate(torch.arange(first, first + 6)) for first, each in enumerate(trainers)})
        return trainers[0].weights[0].grad

    torch.testing.assert_close(gradient_beside(0), gradient_beside(4), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("cell", ["gated", "columns", "signed"])
def test_a_tree_model_learns_its_parse_there(cell):
    models = {"lstm": None, "transformer": None, "tree": {"arch": "tree", "parse": "learned", "cell": cell}}
    report = compgen.run_study({"extends": "smoke", "models": models}, "out", device=DEVICE.type, quiet=True)
    assert not report.unfinished


def test_a_study_trained_there_predicts_the_same_on_a_cpu():
    assert not compgen.run_study("smoke", "out", device=DEVICE.type, quiet=True).unfinished
    for model in ("lstm", "transformer"):
        stored = read_jsonl(run_folder("out", model) / "predictions.jsonl")
        run = compgen.load_run(run_folder("out", model), device="cpu")
        answers = run.predict([row["input"] for row in stored])
        assert run.record["hardware"]["device"] == DEVICE.type
        assert sum(answer != row["prediction"] for answer, row in zip(answers, stored, strict=True)) <= 1
