"""What can be checked of the CUDA paths without a card. test_gpu.py has the rest."""

import pytest
import torch
from helpers import can_train
from plans import job_of
from small_models import BATCH, EXAMPLES, TEXTS, VARIANTS, VOCABULARY, build
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import compgen
from compgen.data.datasets import Seq2SeqDataset
from compgen.execution import local
from compgen.models.architecture import MODELS
from compgen.models.recurrent import Recurrent
from compgen.models.transformer_config import TransformerConfig
from compgen.train_config import TrainConfig
from compgen.training.devices import allowing_tf32, choose_device, controlled_torch
from compgen.training.trainer import batch_loss
from generator.common.errors import InputError
from generator.formats import Plain

CAPTURABLE = [settings for settings in VARIANTS if can_train(MODELS.parse(settings), TrainConfig(cuda_graph=True))]


@pytest.mark.parametrize("settings", CAPTURABLE, ids=str)
def test_the_recorded_pass_gives_the_plain_loss_and_gradients(settings):
    model = build(settings)
    rows = [2, 0]
    source, prefix, target = (part[rows] for part in BATCH)
    expected = functional.cross_entropy(model(source, prefix).mT, target, ignore_index=0)
    model.fixed_shapes = True
    batch = EXAMPLES.fixed_batch(torch.tensor(rows), 5)
    assert [part.shape for part in batch] == [(5, part.shape[1]) for part in BATCH]
    losses = batch_loss(model, batch)[0], expected
    results = [[loss, *torch.autograd.grad(loss, list(model.parameters()))] for loss in losses]
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("settings", CAPTURABLE[1:], ids=str)
def test_the_recorded_pass_never_waits_for_a_value(settings):
    """Meta tensors have no values, so anything that would make the host wait for one raises."""
    model = build(settings).to("meta").train()
    model.fixed_shapes = True
    examples = Seq2SeqDataset.of([compgen.solve(text) for text in TEXTS], Plain(), VOCABULARY, torch.device("meta"))
    batch_loss(model, examples.fixed_batch(torch.arange(3), 4))[0].backward()
    assert all(weight.grad is not None for weight in model.parameters())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["train.precision=tf32"], "tf32 needs a CUDA card"),
        (["train.cuda_graph=true", "models.lstm=null"], "cuda_graph needs a CUDA card"),
        (["train.cuda_graph=true"], "models.lstm.*needs a fixed source_width"),
        (["train.precision=bf16"], "models.lstm.*does not train in bf16"),
    ],
)
def test_a_path_that_cannot_be_taken_is_refused_not_ignored(changes, message):
    with pytest.raises(InputError, match=message):
        compgen.run_study("smoke", "out", overrides=changes, device="cpu")


def test_subnormal_numbers_are_flushed_within_a_run_alone():
    tiny = torch.tensor(1e-30)
    with controlled_torch(torch.device("cpu")):
        with controlled_torch(torch.device("cpu")):
            pass
        assert tiny * 1e-10 == 0
    assert (tiny * 1e-10).item() > 0


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs PyTorch 2.9")
@pytest.mark.parametrize("way", ["old", "new"])
def test_a_callers_precision_is_set_aside_and_restored(way):
    def precisions():
        backends = torch.backends
        return [switch.fp32_precision for switch in (backends.cuda.matmul, backends.cudnn.rnn, backends.mkldnn.matmul)]

    with allowing_tf32(False):
        if way == "old":
            torch.set_float32_matmul_precision("medium")
        else:
            torch.backends.cuda.matmul.fp32_precision = "tf32"
        chosen = precisions()
        with controlled_torch(torch.device("cpu")):
            with allowing_tf32(True):
                assert torch.backends.cuda.matmul.allow_tf32
                assert torch.backends.cudnn.allow_tf32
            assert precisions() == ["ieee"] * 3
            assert not torch.backends.cuda.matmul.allow_tf32
        assert precisions() == chosen != ["ieee"] * 3


@pytest.mark.parametrize("setting", ["stack", "cuda_graph"])
def test_a_users_own_model_takes_the_plain_path_only(setting):
    class Own(TransformerConfig):
        pass

    with pytest.raises(InputError, match=f"{setting}: false"):
        Own().check_training(TrainConfig(**{setting: True}))
    assert can_train(Own(), TrainConfig())


@pytest.mark.parametrize(("listed", "cards"), [(None, ["0", "1"]), ("3, GPU-a,-1,5", ["3", "GPU-a"])])
def test_cards_keep_the_names_that_the_user_gave(listed, cards, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if listed:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert local.visible_cards("cuda") == cards
    assert local.default_jobs("cuda") == 2


STAND_IN = """#!/usr/bin/env python3
import json, os, sys
for line in sys.stdin:
    for job in json.loads(line):
        place = [os.environ["CUDA_VISIBLE_DEVICES"], os.getpid()]
        print(json.dumps({"run": job["record"]["run"], "kind": "end", "status": "finished", "at": place}), flush=True)
"""


def test_workers_are_spread_over_the_cards_and_reused(tmp_path, monkeypatch):
    (tmp_path / "worker").write_text(STAND_IN)
    (tmp_path / "worker").chmod(0o700)
    monkeypatch.setattr(local.sys, "executable", str(tmp_path / "worker"))
    jobs = [job_of(str(run), device="cuda") for run in range(20)]
    events = []
    local.run_in_workers(jobs, 4, ["3", "5"], [], events.append)
    assert len(events) == 20
    assert sorted(card for card, _ in {tuple(event["at"]) for event in events}) == ["3", "3", "5", "5"]


@pytest.mark.parametrize("layers", [1, 2])
def test_the_lstms_gated_padding_equals_stock_packing(layers):
    torch.manual_seed(0)
    encoder = Recurrent(5, 7, layers, batch_first=True, bidirectional=True)
    inputs = torch.randn(3, 6, 5)
    is_token = torch.arange(6) < torch.tensor([[6], [1], [4]])
    results = []
    packed, final = encoder(pack_padded_sequence(inputs, is_token.sum(dim=1), batch_first=True, enforce_sorted=False))
    stock = pad_packed_sequence(packed, batch_first=True)[0], final
    for outputs, (hidden, cell) in (encoder.to_length(inputs, is_token), stock):
        loss = outputs.sin().sum() + hidden.sin().sum() + cell.sin().sum()
        results.append([outputs, hidden, cell, *torch.autograd.grad(loss, list(encoder.parameters()))])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(("cuda", "chosen"), [(True, "cuda"), (False, "cpu")])
def test_auto_never_chooses_mps(cuda, chosen, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr("compgen.training.devices._runs_a_kernel", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device("auto").type == chosen
    assert choose_device("mps").type == "mps"


def test_auto_takes_the_cpu_beside_a_card_that_has_no_kernels(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nSearch for it")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.warns(UserWarning, match="no kernel image.*so the CPU is used"):
        assert choose_device("auto").type == "cpu"
