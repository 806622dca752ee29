"""What every registered architecture and position scheme must do. A new one is tested without being listed."""

import json
from itertools import count, product

import pytest
import torch
from helpers import assert_equal_weights, built_in_names, fit
from small_models import (
    BATCH,
    EXAMPLES,
    SMALL,
    SMALL_GPT,
    TOY_PROBLEMS,
    VARIANTS,
    VOCABULARY,
    assert_each_row_decodes_alone_to,
    build,
    trainer_for,
)
from torch.nn import functional

import compgen
from compgen.decoding.generation import TextGenerator
from compgen.training.trainer import Interrupted

EVERY_SCHEME = [{**SMALL_GPT, "positions": name} for name in built_in_names(compgen.POSITIONS)]
EVERY_MODEL = [*SMALL.values(), *EVERY_SCHEME, *(settings for settings in VARIANTS if settings not in EVERY_SCHEME)]
OTHER_WAYS = [{"batches": "by-length"}, {"stack": True}, {"optimizer": "muon"}]


@pytest.mark.parametrize("settings", EVERY_MODEL, ids=json.dumps)
def test_logits_depend_on_neither_batch_nor_cache_nor_future(settings):
    model = build(settings)
    source = functional.pad(BATCH.source, (0, 40 - BATCH.source.shape[1]))
    assert_each_row_decodes_alone_to(model(source, BATCH.prefix), model, EXAMPLES)


@pytest.mark.parametrize(
    "arch", [pytest.param(arch, marks=pytest.mark.slow) if arch == "sorl" else arch for arch in SMALL]
)
def test_a_model_learns_a_toy_set(arch):
    trainer = trainer_for(SMALL[arch], epochs=400, batch_size=16)
    prompts = [problem.input for problem in TOY_PROBLEMS]
    answers = [problem.answer for problem in TOY_PROBLEMS]

    def written():
        return [output.text for output in TextGenerator(trainer.model, VOCABULARY, 8, 16).generate(prompts)]

    while not trainer.done and (trainer.state.step % 20 or written() != answers):
        trainer.train_step(trainer.next_batch())
        trainer.after_step()
    assert written() == answers


@pytest.mark.parametrize(
    ("arch", "way"), [*product(SMALL, [{}]), *product(["lstm", "transformer"], OTHER_WAYS)], ids=str
)
def test_stopping_after_every_step_changes_nothing(arch, way, tmp_path):
    training = {"epochs": 2, "batch_size": 6, **way, "weight_decay": 0.1, "clip": 0.5}
    unbroken = fit(trainer_for(SMALL[arch], **training), None)
    path = tmp_path / "checkpoint"
    for stops in count():
        trainer = trainer_for(SMALL[arch], **training)
        if stops:
            trainer.restore(path)
        try:
            fit(trainer, path, should_stop=count().__next__)
            break
        except Interrupted:
            torch.manual_seed(stops)
    assert stops == 5
    assert_equal_weights(trainer.model.state_dict(), unbroken.model.state_dict())
    histories = [[{**row, "seconds": 0} for row in each.state.history] for each in (trainer, unbroken)]
    assert histories[0] == histories[1]
