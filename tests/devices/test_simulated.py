"""Every registered model on a simulated device. `make test-slow` runs these in a process of their own."""

import json
from itertools import count
from pathlib import Path

import pytest
import torch
from helpers import assert_equal_weights, built_in_names, fit, read_jsonl
from small_models import SMALL, SMALL_GPT, SMALL_LSTM, TEXTS, TOY_PROBLEMS, VARIANTS, VOCABULARY, build, trainer_for

import compgen
from compgen.config.load import load_study
from compgen.data.datasets import Seq2SeqDataset
from compgen.decoding.generation import TextGenerator
from compgen.training.trainer import Interrupted
from generator.formats.base import Plain

pytestmark = pytest.mark.simulated
V1 = Path(__file__).parents[1] / "compat/v1"
EVERY_SCHEME = [{**SMALL_GPT, "positions": name} for name in built_in_names(compgen.POSITIONS)]
NEVER_WAIT = [
    settings
    for settings in (*SMALL.values(), *EVERY_SCHEME, *VARIANTS)
    if settings["arch"] in ("lstm", "transformer", "gpt", "nanogpt", "microgpt", "ndr", "stack-rnn", "causal")
]


@pytest.fixture
def simulated():
    import simulated_device  # not at the top, where it would change torch for every other test

    return simulated_device


@pytest.fixture(params=["cuda", "mps"])
def device(request, simulated, monkeypatch):
    for module in ("compgen.training.devices", "compgen.execution.training_step", "compgen.study.trained_run"):
        monkeypatch.setattr(f"{module}.choose_device", lambda name: simulated.DEVICE)
    with simulated.simulating(request.param) as device:
        yield device


def on_device(settings, device, **training):
    dataset = Seq2SeqDataset.of(TOY_PROBLEMS, Plain(), VOCABULARY, device)
    return trainer_for(settings, dataset, epochs=1, batch_size=6, clip=1, **training)


def test_the_device_refuses_and_counts_what_a_real_one_would(simulated):
    with simulated.simulating("mps") as device:
        values = torch.ones(2, device=device)
        with pytest.raises(RuntimeError, match="same device"):
            values + torch.ones(2)
        with pytest.raises(TypeError, match="float64"):
            values.double()
        assert simulated.waits == []
        assert (float(values.sum()), len(values.nonzero()), values.cpu().tolist()) == (2, 2, [1, 1])
        assert len(simulated.waits) == 3


@pytest.mark.parametrize("arch", SMALL)
def test_a_model_resumes_to_the_same_weights_and_decodes_as_on_the_cpu(arch, device):
    unbroken = fit(on_device(SMALL[arch], device), None).model
    steps = count()
    with pytest.raises(Interrupted):
        fit(on_device(SMALL[arch], device), Path("checkpoint"), should_stop=lambda: next(steps) == 1)
    resumed = on_device(SMALL[arch], device)
    resumed.restore(Path("checkpoint"))
    assert_equal_weights(fit(resumed, None).model.state_dict(), unbroken.state_dict())

    on_cpu = build(SMALL[arch])
    on_cpu.load_state_dict(unbroken.state_dict())
    outputs = [TextGenerator(model, VOCABULARY, 4, 8).generate(TEXTS) for model in (unbroken, on_cpu)]
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("way", [{"stack": True}, {"optimizer": "muon"}], ids=str)
def test_other_ways_of_training_follow_the_cpu(way, device):
    settings = {**SMALL["transformer"], "dropout": 0}
    trainers = [fit(on_device(settings, each, **way), None) for each in (device, torch.device("cpu"))]
    assert trainers[0].state.history[0]["train_loss"] == pytest.approx(trainers[1].state.history[0]["train_loss"], 1e-3)


@pytest.mark.parametrize("settings", NEVER_WAIT, ids=json.dumps)
def test_a_training_step_never_waits_for_the_device(settings, simulated):
    with simulated.simulating("cuda") as device:
        trainer = on_device(settings, device)
        simulated.waits.clear()
        trainer.save_or_stop()
        trainer.train_step(trainer.next_batch())
        trainer.after_step()
        assert simulated.waits == []


@pytest.mark.parametrize("settings", [SMALL_LSTM, SMALL["transformer"], SMALL_GPT], ids=json.dumps)
def test_decoding_waits_only_every_few_tokens(settings, simulated):
    def waits_for(tokens):
        simulated.waits.clear()
        TextGenerator(model, VOCABULARY, tokens, 8).generate(TEXTS, lambda logits, *_: logits * 0 + never_end)
        return len(simulated.waits)

    with simulated.simulating("cuda") as device:
        model = build(settings).to(device)
        never_end = torch.arange(len(VOCABULARY), device=device)
        assert waits_for(20) - waits_for(4) <= 4


@pytest.mark.parametrize(
    ("name", "model", "settings"),
    [
        ("architectures", "rewriter", {}),
        ("architectures", "rewriter", {"selector": "window", "solver": "columns"}),
        ("digits", "completion", {}),
        ("sums", "microgpt", {}),
        ("sums", "sorl", {}),
    ],
)
def test_a_whole_study_runs_for_a_model_with_parts_of_its_own(name, model, settings, device, blank_figures):
    others = {f"models.{other}": None for other in load_study(V1 / f"{name}.yaml").config.models if other != model}
    changes = {**others, "train.epochs": 1, "train.epoch_steps": 1, "train.scored_rows": 2, "train.watched_rows": 0}
    changes |= {f"models.{model}.{key}": value for key, value in settings.items()}
    report = compgen.run_study(V1 / f"{name}.yaml", "out", overrides=changes, quiet=True)
    assert report.unfinished == {}
    assert json.loads(next(Path("out").glob("runs/*/run.json")).read_text())["hardware"]["device"] == "sim"


@pytest.mark.parametrize("arch", ["lstm", "transformer", "gpt"])
def test_a_run_predicts_and_is_analysed(arch, device, blank_figures, monkeypatch):
    # An untrained model is no likelier to give the true answer, and patching would stop before its last lines.
    monkeypatch.setattr("compgen.analysis.interventions.ratio_interval", lambda *_: (0.0, 1.0))
    few_rows = {f"data.splits.{name}": {"ops": 1, "count": 12} for name in ("train", "val", "test")}
    few_rows |= {"data.splits.ood": None, "train.epochs": 1, "train.watched_rows": 0}
    study = {"extends": "smoke", "models": {"lstm": None, "transformer": None, "one": SMALL[arch]}}
    folder = compgen.run_study(study, "out", overrides=few_rows, quiet=True).folder
    rows = read_jsonl(next(folder.glob("runs/*/predictions.jsonl")))[-8:]
    assert compgen.load_run(folder).predict([row["input"] for row in rows]) == [row["prediction"] for row in rows]
    compgen.analyze(folder, quiet=True)
    assert list(folder.glob("runs/*/analysis/tables/patching*.csv"))
