"""The progressive loss, loops at test time, and the Neural Data Router's original settings."""

import math
import re

import pytest
import torch
from helpers import ROOT, write
from small_models import BATCH, SMALL_GPT, SMALL_TRANSFORMER, VOCABULARY, build
from torch.nn import functional

import compgen
from compgen.config.load import load_study
from compgen.data.vocabulary import END, PAD, START
from compgen.decoding.generation import TextGenerator

ORIGINAL = {
    "arch": "ndr",
    "width": 64,
    "steps": 2,
    "end_tokens": True,
    "head": "linear",
    "attention_bias": "queries",
    "init": "xavier",
    "key_dropout": 0.1,
    "gate_hidden_dropout": 0.5,
}


def plain_loss(settings):
    logits = build(settings)(BATCH.source, BATCH.prefix)
    return functional.cross_entropy(logits.mT, BATCH.target, ignore_index=PAD).item()


@pytest.mark.parametrize("settings", [SMALL_TRANSFORMER, SMALL_GPT], ids=["transformer", "gpt"])
def test_test_loops_give_the_logits_of_a_model_built_with_that_many(settings):
    raised = build({**settings, "loops": 2, "test_loops": 5})
    assert torch.equal(raised(*BATCH[:2]), build({**settings, "loops": 5})(*BATCH[:2]))


def test_the_progressive_loss_mixes_the_full_loss_with_that_of_fewer_loops():
    settings = {**SMALL_GPT, "dropout": 0}
    by_loops = {loops: plain_loss({**settings, "loops": loops}) for loops in (1, 2, 3)}
    model = build({**settings, "loops": 3, "progressive_loss": 0.25}).train()
    met = set()
    for _ in range(30):
        loss, _, terms = model.compute_loss(*BATCH)
        (loops,) = [loops for loops, value in by_loops.items() if terms["progressive"].item() == pytest.approx(value)]
        assert loss.item() == pytest.approx(0.75 * by_loops[3] + 0.25 * by_loops[loops])
        met.add(loops)
    assert met == {1, 2, 3}


def test_the_first_loops_sometimes_pass_no_gradient():
    model = build({**SMALL_GPT, "loops": 3, "progressive_loss": 1}).train()
    reaches_embeddings = set()
    for _ in range(20):
        model.zero_grad()
        model.compute_loss(*BATCH)[0].backward()
        reaches_embeddings.add(model.stack.embedding.weight.grad is not None)
    assert reaches_embeddings == {True, False}


def test_a_model_may_take_the_weights_of_one_with_other_test_loops_but_no_other_difference():
    def study(**changes):
        looped = {**SMALL_GPT, "loops": 2}
        later = {**looped, **changes, "train": {"start_from": "looped", "epochs": 0}}
        return {"extends": "smoke", "models": {"lstm": None, "transformer": None, "looped": looped, "later": later}}

    assert len(load_study(study(test_loops=6)).arms) == 2
    with pytest.raises(compgen.InputError, match="its loops differs"):
        load_study(study(loops=6))


def test_the_router_reads_each_row_between_a_start_and_an_end_token():
    model = build(ORIGINAL)
    read = []
    model.embedding.register_forward_pre_hook(lambda _, inputs: read.extend(inputs[0].tolist()))
    model.encode(BATCH.source)
    rows = [[token for token in row if token != PAD] for row in BATCH.source.tolist()]
    assert [token for token in read if token != PAD] == [token for row in rows for token in (START, *row, END)]


def test_the_routers_linear_head_writes_one_token():
    model = build(ORIGINAL)
    model.output.bias.data[: END + 1] = -100
    outputs = TextGenerator(model, VOCABULARY, 5, 8).generate(["((4*7)+2)", "(1+2)"])
    assert [(len(output.text), output.finished) for output in outputs] == [(1, True), (1, True)]


def test_the_routers_linear_head_refuses_a_longer_answer():
    with pytest.raises(compgen.InputError, match="head: linear"):
        compgen.plan_study({"extends": "smoke", "models": {"router": ORIGINAL}})


def test_the_routers_initial_weights_have_the_authors_ranges():
    layer = build(ORIGINAL).layer
    bounds = {
        layer.attention.project: math.sqrt(6 / (64 + 16)),
        layer.update[0]: math.sqrt(2) * math.sqrt(6 / (64 + 256)),
        layer.update[-1]: 5 / 3 * math.sqrt(6 / (64 + 256)),
        layer.gate[2]: math.sqrt(6 / (64 + 64)),
    }
    assert [part.weight.abs().max().item() for part in bounds] == pytest.approx(list(bounds.values()), rel=0.01)
    assert set(layer.gate[2].bias.tolist()) == {-3}


def test_the_manuals_study_has_only_the_router_at_its_authors_size():
    page = (ROOT / "studies/neural-data-router/README.md").read_text(encoding="utf-8")
    (arm,) = load_study(write("router.yaml", re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)[0])).arms
    assert (arm.recipe.model.steps, arm.recipe.model.end_tokens, arm.recipe.train.batch_size) == (15, True, 512)
