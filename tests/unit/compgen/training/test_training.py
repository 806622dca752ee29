import copy

import pytest
import torch
from helpers import assert_equal_weights, fit
from small_models import SMALL, TOY_EXAMPLES, trainer_for
from torch.nn import functional

from compgen.data.datasets import epoch_batches
from compgen.train_config import TrainConfig


@pytest.mark.parametrize("steps", [2, 7])
def test_epochs_of_a_set_length_go_on_through_the_same_passes(steps, tmp_path):
    def order(epochs, **settings):
        training = TrainConfig(batch_size=6, **settings)
        lengths = TOY_EXAMPLES.sources.lengths
        return [rows.tolist() for epoch in range(epochs) for rows in epoch_batches(lengths, training, 0, epoch)]

    assert order(3, epoch_steps=steps) == order(steps)
    cut, whole = (
        fit(trainer_for(SMALL["lstm"], batch_size=6, **budget), tmp_path / "state")
        for budget in ({"epochs": 3, "epoch_steps": steps}, {"epochs": steps})
    )
    assert_equal_weights(cut.model.state_dict(), whole.model.state_dict())


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="PyTorch has had it since 2.9")
def test_muon_steps_as_stock_muon_does_and_leaves_the_rest_to_adamw():
    trainer = trainer_for(SMALL["gpt"], optimizer="muon", weight_decay=0.5, decay_on="matrices")
    ours = dict(trainer.model.named_parameters())
    stock = dict(copy.deepcopy(trainer.model).named_parameters())
    start = {name: weight.detach().clone() for name, weight in stock.items()}
    hidden = [name for name, weight in stock.items() if ".layers." in name and weight.dim() == 2]
    rest = [
        {"params": [weight], "weight_decay": 0.5 * (name == "output.weight")}
        for name, weight in stock.items()
        if name not in hidden
    ]
    muon = torch.optim.Muon([stock[name] for name in hidden], 0.01, 0.5, adjust_lr_fn="match_rms_adamw")
    optimizers = muon, torch.optim.AdamW(rest, 0.01)
    for _ in range(3):
        for name, weight in ours.items():
            weight.grad = torch.randn_like(weight)
            stock[name].grad = weight.grad.clone()
        trainer.optimizer.step(0.01)
        for optimizer in optimizers:
            optimizer.step()
    for name, weight in ours.items():  # stock Muon works in bfloat16
        assert (weight - stock[name]).norm() < (0.03 if name in hidden else 1e-4) * (weight - start[name]).norm()


def test_a_linear_schedule_falls_in_a_straight_line():
    settings = TrainConfig(epochs=2, lr=1, min_lr=0.2, warmup_steps=0, schedule="linear")
    assert [settings.lr_at(step, 2) for step in range(6)] == pytest.approx([1, 0.8, 0.6, 0.4, 0.2, 0.2])


@pytest.mark.parametrize("stack", [False, True])
def test_steps_are_those_of_stock_adamw_and_a_stock_schedule(stack, tmp_path):
    training = {"epochs": 4, "horizon": 10, "batch_size": 8, "min_lr": 1e-3, "warmup_steps": 0, "stack": stack}
    trainer = trainer_for({**SMALL["lstm"], "dropout": 0}, betas=(0.8, 0.95), weight_decay=0.1, **training)
    model = copy.deepcopy(trainer.model)
    optimizer = torch.optim.AdamW(model.parameters(), 0.01, (0.8, 0.95), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 20, 1e-3)
    for epoch in range(4):
        for rows in epoch_batches(TOY_EXAMPLES.sources.lengths, trainer.config, 0, epoch):
            source, prefix, target = TOY_EXAMPLES.batch(rows)
            optimizer.zero_grad()
            functional.cross_entropy(model(source, prefix).mT, target, ignore_index=0).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
    torch.testing.assert_close(
        fit(trainer, tmp_path / "state").model.state_dict(), model.state_dict(), atol=5e-5, rtol=0
    )


@pytest.mark.parametrize("stack", [False, True])
def test_bf16_rounds_the_pass_but_keeps_the_weights_whole(stack, tmp_path):
    exact, rounded = (
        fit(trainer_for(SMALL["transformer"], epochs=2, precision=precision, stack=stack), tmp_path / "state")
        for precision in ("fp32", "bf16")
    )
    losses = [trainer.state.history[-1]["train_loss"] for trainer in (exact, rounded)]
    assert 0 < abs(losses[0] - losses[1]) < 0.05
    assert {weight.dtype for weight in rounded.model.parameters()} == {torch.float32}


def test_the_published_schedule():
    settings = TrainConfig(epochs=50, horizon=200, lr=1e-3, warmup_steps=400, min_lr=1e-5)
    rates = [settings.lr_at(step, 125) for step in (199, 400, 12_700, 25_000, 30_000)]
    assert rates == pytest.approx([5e-4, 1e-3, 5.05e-4, 1e-5, 1e-5])


def test_the_first_best_epoch_is_kept_and_patience_counts_from_it(tmp_path):
    scores = iter([0.1, 0.5, 0.5, 0.4, 0.2, 0.9])
    snapshots = []
    trainer = trainer_for(SMALL["lstm"], epochs=9, patience=3)

    def validate():
        snapshots.append(copy.deepcopy(trainer.model.state_dict()))
        return {"val_accuracy": next(scores)}

    fit(trainer, tmp_path / "state", validate)
    assert (trainer.state.best_epoch, len(trainer.state.history)) == (2, 5)
    assert_equal_weights(trainer.best_weights, snapshots[1])


@pytest.mark.parametrize("batches", ["shuffled", "by-length"])
def test_each_epoch_sees_each_row_once_in_a_new_order(batches):
    lengths = torch.arange(100) % 7
    settings = TrainConfig(batch_size=8, batches=batches)
    orders = [torch.cat(epoch_batches(lengths, settings, *key)).tolist() for key in ((0, 0), (0, 1), (1, 0))]
    assert all(sorted(order) == list(range(100)) for order in orders)
    assert len(set(map(tuple, orders))) == 3
