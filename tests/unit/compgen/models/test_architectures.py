"""The position schemes and the further architectures, against stock modules and their written definitions."""

import pytest
import torch
from helpers import read_jsonl, run_folder
from small_models import BATCH, SMALL_GPT, SMALL_LSTM, SMALL_TRANSFORMER, TEXTS, VOCABULARY, build
from torch import nn

import compgen
from compgen.decoding import Output
from compgen.decoding.generation import TextGenerator
from compgen.models.ndr import geometric_weights
from compgen.models.recurrent import move_stack
from generator.common.errors import InputError


def stock_layer(layer):
    stock = nn.TransformerEncoderLayer(16, 2, 64, 0.0, batch_first=True, norm_first=True)
    attention = layer.self_attention
    for kind in ("weight", "bias"):
        joined = torch.cat([getattr(attention.query, kind), getattr(attention.key_value, kind)])
        setattr(stock.self_attn, f"in_proj_{kind}", nn.Parameter(joined))
    stock.self_attn.out_proj = attention.output
    stock.linear1 = layer.feedforward_in
    stock.linear2 = layer.feedforward_out
    stock.norm1 = layer.self_attention_residual.norm
    stock.norm2 = layer.feedforward_residual.norm
    return stock


@pytest.mark.parametrize("more", [{}, {"window": 3}, {"loops": 3}, {"loops": 2, "input_injection": True}], ids=str)
def test_the_gpt_is_stock_layers_over_one_unpadded_sequence(more):
    model = build({**SMALL_GPT, "positions": "learned", **more})
    stack = model.stack
    logits = model(BATCH.source, BATCH.prefix)
    for source, prefix, found in zip(BATCH.source, BATCH.prefix, logits, strict=True):
        tokens = torch.cat([source[source != 0], prefix[prefix != 0]])
        written = int((prefix != 0).sum())
        everything = torch.ones(len(tokens), len(tokens), dtype=torch.bool)
        hidden = everything.triu(1) | everything.tril(-1 - more.get("window", 99))
        stream = embedded = (stack.embedding(tokens) + stack.positions.weight[: len(tokens)])[None]
        for loop in range(more.get("loops", 1)):
            stream = stream + embedded if loop and "input_injection" in more else stream
            for layer in stack.layers:
                stream = stock_layer(layer)(stream, hidden)
        torch.testing.assert_close(found[:written], model.output(stack.norm(stream))[0, -written:], atol=1e-5, rtol=0)


def test_a_gpt_gives_up_at_the_end_of_its_table_and_longer_rows_are_refused():
    model = build({**SMALL_GPT, "positions": "learned", "max_positions": 15})
    model.output.bias.data[3] = 100
    outputs = TextGenerator(model, VOCABULARY, 50, 8).generate([TEXTS[0], TEXTS[2]])
    assert outputs == [("0" * (15 - len(TEXTS[0])), False), ("0" * (15 - len(TEXTS[2])), False)]
    with pytest.raises(InputError, match=r"input, target and end mark, but max_positions is 20"):
        compgen.plan_study("smoke", overrides=["models.g={arch: gpt, positions: learned, max_positions: 20}"])


def test_an_encoders_window_bounds_what_each_token_sees():
    encoder = build({**SMALL_TRANSFORMER, "window": 2}).encoder
    places = torch.arange(13)
    sources = torch.full((2, 13), 3)
    sources[1, 6] = 4
    first, second = encoder(sources, places, sources != 0, False)[0].view(2, 13, -1)
    assert ((first - second).abs().amax(dim=1) > 1e-6).tolist() == [abs(place - 6) <= 2 * 2 for place in range(13)]


def test_thinking_steps_are_decoder_steps_over_padding():
    thinking = build({**SMALL_LSTM, "thinking_steps": 3})
    plain = build(SMALL_LSTM)
    delayed = plain(BATCH.source, nn.functional.pad(BATCH.prefix, (3, 0)))
    torch.testing.assert_close(thinking(BATCH.source, BATCH.prefix), delayed[:, 3:])


def test_geometric_attention_is_the_chance_of_being_the_nearest_match():
    torch.manual_seed(0)
    scores = 3 * torch.randn(1, 1, 7, 7)
    length = 5
    weights = geometric_weights(scores, torch.arange(7)[None] < length)[0, 0]
    match = scores[0, 0].sigmoid()
    for query in range(length):
        expected = torch.zeros(7)
        unmatched = 1.0
        for key in (query + side * distance for distance in range(1, 7) for side in (1, -1)):
            if 0 <= key < length:
                expected[key], unmatched = unmatched * match[query, key], unmatched * (1 - match[query, key])
        torch.testing.assert_close(weights[query], expected)


def test_with_hard_actions_the_soft_stack_is_a_list():
    cells = torch.zeros(1, 1, 1)
    expected = []
    for value, action in enumerate([0, 0, 2, 0, 1, 1, 0, 1, 1, 1, 0], 1):
        cells = move_stack(cells, torch.eye(3)[None, action], torch.tensor([[float(value)]]))
        expected = [[value, *expected], expected[1:], expected][action]
        assert cells.flatten().tolist() == expected + [0] * (value + 1 - len(expected))


@pytest.mark.slow
def test_they_run_as_a_study_and_their_runs_load(monkeypatch, no_figures):
    models = {
        "gpt": {**SMALL_GPT, "positions": "randomized", "format": "reductions"},
        "ndr": {"arch": "ndr", "width": 8, "steps": 2, "format": "prefix"},
        "stack": {"arch": "stack-rnn", "hidden": 8, "format": "reversed-answer"},
    }
    changes = {"models": models, "train.epochs": 2}
    report = compgen.run_study("smoke", "out", overrides=changes, device="cpu", quiet=True)
    assert not report.unfinished
    assert set(report.results["model"]) == set(models)
    for name in set(report.results["run"]):
        stored = [row for row in read_jsonl(f"out/runs/{name}/predictions.jsonl") if row["split"] == "test"]
        again = compgen.load_run(f"out/runs/{name}", device="cpu").evaluate("out/data/test.jsonl", batch_size=5)
        assert list(again["output"]) == [row["output"] for row in stored]
    run = compgen.load_run(run_folder("out", "gpt"), device="cpu")
    budgets = []
    monkeypatch.setattr(TextGenerator, "generate", lambda writer, _: budgets.append(writer.max_tokens) or [Output("1")])
    run.predict("+".join("9" * 9))
    assert budgets[0] > len(compgen.FORMATS.parse("reductions").target(compgen.solve("+".join("9" * 9)))) > 100
