"""Stacked runs against ordinary ones, and against themselves in other company."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import COMMAND, outputs
from plans import job_of
from small_models import BATCH, EXAMPLES, SMALL_LSTM, SMALL_TRANSFORMER, WITH_FAST_PATHS
from torch import nn
from torch.nn import functional

import compgen
from compgen.execution.job import in_stacks
from compgen.models.architecture import MODELS
from compgen.models.layers import draw_mask
from compgen.train_config import TrainConfig
from compgen.training.fast import StackedTrainer, stacked_step
from compgen.training.stacked_layers import StackedModel
from generator.common.errors import InputError

ODD_SIZES = [
    {"arch": "transformer", "width": 9, "heads": 3, "layers": 1, "feedforward": 7},
    {"arch": "lstm", "embedding": 3, "hidden": 5, "source_width": 31},
]


def member(settings, seed, **training):
    torch.manual_seed(seed)
    model = MODELS.parse(settings).build(20)
    with torch.no_grad():  # fresh norms and biases are alike in every member, which would hide a mix-up
        for weight in model.parameters():
            weight += 0.05 * torch.randn_like(weight)
    return StackedTrainer(model, EXAMPLES, TrainConfig(stack=True, batch_size=4, warmup_steps=0, **training), seed)


def sums_without_update(trainers, rows):
    found = []
    for trainer in trainers:
        trainer.apply_gradients = found.append
    stacked_step({trainer: trainer.collate(torch.tensor(own)) for trainer, own in zip(trainers, rows, strict=True)})
    return found


@pytest.mark.parametrize("settings", [*WITH_FAST_PATHS, *ODD_SIZES], ids=str)
def test_each_member_gets_the_loss_and_gradient_of_its_own_model(settings):
    trainers = [member({**settings, "dropout": 0}, seed) for seed in range(3)]
    rows = [[0, 1, 2, 3], [2], [3, 0]]
    for trainer, own, sums in zip(trainers, rows, sums_without_update(trainers, rows), strict=True):
        source, prefix, target = (part[own] for part in BATCH)
        loss = functional.cross_entropy(trainer.model(source, prefix).mT, target, ignore_index=0)
        expected = torch.cat([each.flatten() for each in torch.autograd.grad(loss, list(trainer.model.parameters()))])
        torch.testing.assert_close(trainer.weights[0].grad[: len(expected)], expected, atol=2e-5, rtol=1e-3)
        tokens = int((target != 0).sum())
        assert sums.tolist() == pytest.approx([loss.item() * tokens, tokens, 0], rel=1e-5)


@pytest.mark.parametrize("settings", [*WITH_FAST_PATHS, *ODD_SIZES], ids=str)
def test_company_changes_no_bit_even_if_it_diverges(settings):
    def weights_after(before, after):
        own = member(settings, 0, clip=0.5)
        others = [member(settings, seed, lr=0.1) for seed in range(1, before + after + 1)]
        for other in others[:1]:
            other.weights[0].data.fill_(torch.nan)
        for rows in ([0, 2], [1, 3, 2]):
            batches = [(other, other.collate(torch.tensor([1]))) for other in others]
            batches.insert(before, (own, own.collate(torch.tensor(rows))))
            stacked_step(dict(batches))
        return nn.utils.parameters_to_vector(own.model.parameters())

    alone = weights_after(0, 0)
    assert torch.equal(weights_after(1, 0), alone)
    assert torch.equal(weights_after(2, 2), alone)
    assert not torch.equal(alone, nn.utils.parameters_to_vector(member(settings, 0).model.parameters()))


@pytest.mark.parametrize("settings", [{**SMALL_LSTM, "layers": 2}, SMALL_TRANSFORMER], ids=str)
def test_dropout_differs_by_seed_and_by_step(settings):
    trainer = member(settings, 0)
    losses = []
    for trainer.seed, trainer.state.step in [(0, 0), (0, 0), (0, 1), (1, 0)]:
        losses.append(sums_without_update([trainer], [[0, 1, 2, 3]])[0][0].item())
    assert losses[0] == losses[1]
    assert len(set(losses)) == 3


def test_each_stream_drops_its_own_share_at_the_rate():
    mask = draw_mask([np.random.SFC64(seed) for seed in (0, 1, 0)], 0.25, torch.empty(3, 40_000))
    assert torch.equal(mask[0], mask[2])
    assert not torch.equal(mask[0], mask[1])
    assert (mask == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert mask.mean() == pytest.approx(1, abs=0.01)


def test_what_cannot_be_stacked_is_refused():
    model = MODELS.parse(SMALL_TRANSFORMER).build(20)
    model.encoder.norm = nn.RMSNorm(16)
    with pytest.raises(TypeError, match=r"encoder\.norm\.weight cannot be stacked"):
        StackedModel(model)
    with pytest.raises(InputError, match="cannot be combined"):
        compgen.plan_study("smoke", overrides=["train.stack=true", "train.cuda_graph=true"])


def job(name, width=16, stack=True):
    return job_of(name, {"arch": "transformer", "width": width}, stack=stack)


def test_stacks_hold_one_architecture_and_leave_no_worker_idle():
    jobs = [*(job(f"a{seed}") for seed in range(40)), job("wide", 32), job("b", stack=False), job("c", stack=False)]
    for stack in in_stacks(jobs, 2):
        assert len(stack) <= 16
        assert len({job.name[0] for job in stack}) == 1
    assert len(in_stacks(jobs, 2)) == 6  # the fewest that can hold them
    assert sorted(job.name for stack in in_stacks(jobs, 2) for job in stack) == sorted(job.name for job in jobs)
    assert [len(stack) for stack in in_stacks(jobs[:10], 2)] == [5, 5]


@pytest.mark.slow
def test_a_killed_stack_of_arms_ends_as_its_runs_do_alone():
    changes = ["train.stack=true", "models.lstm=null", "train.patience=3", "train.epochs=12", "seeds=[0, 1]"]
    changes.append("train.tie_break=first")
    sweep = "sweep={train.lr: [0.02, 1e-9, 1e38]}"
    command = [*COMMAND, "run", "smoke", "--device=cpu", "--jobs=1", *(f"--set={each}" for each in (*changes, sweep))]
    with subprocess.Popen([*command, "--out=out"], stderr=subprocess.PIPE, text=True, start_new_session=True) as first:
        assert any(": epoch 3/" in line for line in first.stderr)
        os.killpg(first.pid, signal.SIGKILL)
    began = time.monotonic()
    report = compgen.run_study("smoke", "out", overrides=[*changes, sweep], jobs=1, device="cpu", quiet=True)
    assert len(report.unfinished) == 2
    assert all("diverged" in why for why in report.unfinished.values())
    histories = [pd.read_csv(path) for path in Path("out").glob("runs/*/history.csv")]
    assert sorted(map(len, histories))[:2] == [4, 4]
    assert max(map(len, histories)) > 4
    assert sum(history["seconds"].iloc[-1] - history["seconds"][2] for history in histories) < time.monotonic() - began
    alone = [*changes, "seeds=[1]", "train.lr=0.02"]
    compgen.run_study("smoke", "alone", overrides=alone, device="cpu", quiet=True)
    assert len(outputs("alone")) == 3
    assert outputs("alone").items() <= outputs("out").items()
