import json
from pathlib import Path

import pytest
import torch
from helpers import assert_equal_weights, cli_here, write
from small_models import (
    BATCH,
    PUBLISHED,
    SMALL_GPT,
    SMALL_LSTM,
    SMALL_TRANSFORMER,
    TEXTS,
    build,
)
from stock_models import StockLSTM, StockTransformer
from torch.nn import functional

import compgen
from compgen.models.architecture import MODELS
from generator.common.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*nested.tensor")


def padded(tokens, width):
    return functional.pad(tokens, (0, width - tokens.shape[1]))


def perturbed(stock):
    """Fresh norms and biases are all alike, which would hide a mix-up among them."""
    with torch.no_grad():
        for parameter in stock.parameters():
            if parameter.dim() == 1:
                parameter += 0.1 * torch.randn_like(parameter)
    return stock.eval()


def imported(stock, **facts):
    torch.save(
        {"epoch": 3, "seed": 1, "model_state_dict": stock.state_dict(), "optimizer_state_dict": {}, **facts},
        "best_model.pt",
    )
    return compgen.load_run("best_model.pt", device="cpu").model


def assert_same_function(ours, stock):
    """In float64: the published scale gives attention scores in the thousands, where float32 is coarse."""
    real = BATCH.target != 0
    expected = stock.double()(padded(BATCH.source, 64), padded(BATCH.prefix, 12))[:, : real.shape[1]]
    torch.testing.assert_close(ours.double()(BATCH.source, BATCH.prefix)[real], expected[real], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("arch", "stock", "parameters"), [("lstm", StockLSTM, 2_120_724), ("transformer", StockTransformer, 5_546_004)]
)
def test_study1_has_the_published_models(arch, stock, parameters):
    ours = build(PUBLISHED[arch])
    reference = perturbed(stock())
    assert sum(parameter.numel() for parameter in ours.parameters()) == parameters
    ours.load_state_dict(imported(reference).state_dict())
    assert_same_function(ours, reference)


def test_initial_weights_are_as_spread_as_stock_ones():
    stock = imported(StockTransformer()).state_dict()
    for name, weight in build(PUBLISHED["transformer"]).state_dict().items():
        assert float(weight.std()) == pytest.approx(float(stock[name].std()), rel=0.05 if weight.dim() > 1 else 0.4), (
            name
        )


def test_pre_norm_and_scale_match_stock():
    stock = perturbed(StockTransformer(width=32, layers=2, scale=0.5, norm_first=True))
    ours = build({**PUBLISHED["transformer"], "width": 32, "layers": 2, "embedding_scale": 0.5, "norm": "pre"})
    ours.load_state_dict(imported(stock).state_dict())
    assert_same_function(ours, stock)


@pytest.mark.parametrize("settings", [{**SMALL_TRANSFORMER, "positions": "alibi"}, {**SMALL_LSTM, "attention": True}])
def test_the_training_path_computes_the_same_function(settings):
    model = build({**settings, "dropout": 1e-9, **({"source_width": 80} if settings["arch"] == "lstm" else {})})
    source = padded(BATCH.source, 70)  # long enough for the fused attention kernel
    torch.testing.assert_close(
        model.train()(source, BATCH.prefix), model.eval()(source, BATCH.prefix), atol=1e-5, rtol=0
    )


def test_the_lstms_padding_is_part_of_its_function():
    logits = [build({**SMALL_LSTM, "source_width": width})(*BATCH[:2]) for width in (None, BATCH.source.shape[1])]
    assert torch.allclose(logits[0][1], logits[1][1], atol=1e-6)  # the longest row has no padding
    assert not torch.allclose(logits[0][0], logits[1][0], atol=1e-4)


def test_an_imported_checkpoint_decodes_as_the_stock_model_does():
    torch.manual_seed(0)
    stock = StockLSTM(16, 16, dropout=0)
    optimizer = torch.optim.Adam(stock.parameters(), 0.03)
    for _ in range(60):
        optimizer.zero_grad()
        functional.cross_entropy(
            stock(padded(BATCH.source, 64), BATCH.prefix).mT, BATCH.target, ignore_index=0
        ).backward()
        optimizer.step()
    right = ((stock(padded(BATCH.source, 64), BATCH.prefix).argmax(-1) == BATCH.target) | (BATCH.target == 0)).all(1)
    imported(stock)
    run = compgen.import_checkpoint("best_model.pt", "run")
    sums = write("sums.txt", "".join(f"{text}={compgen.solve(text).answer}\n" for text in TEXTS))
    assert right.any()
    assert list(compgen.load_run(run).evaluate(sums)["correct"]) == right.tolist()
    assert json.loads(cli_here("eval", run, sums, "--json").stdout.splitlines()[0])["correct"] == right.sum()


@pytest.mark.parametrize("scheme", ["rope", "alibi", "nope", "learned"])
def test_the_position_sweeps_checkpoints_import_with_their_own_scheme(scheme):
    stock = StockTransformer(width=32, layers=1)
    stock.pos_encoder = torch.nn.Embedding(64, 32) if scheme == "learned" else None
    if scheme != "nope":
        stock.pos_decoder = torch.nn.Embedding(64, 32) if scheme == "learned" else None
    ours = imported(stock, positional_encoding=scheme)
    positions = {"positions": "none", "decoder_positions": "sinusoidal"} if scheme == "nope" else {"positions": scheme}
    expected = build({**PUBLISHED["transformer"], "width": 32, "layers": 1, **positions})
    expected.load_state_dict(ours.state_dict())
    torch.testing.assert_close(ours(*BATCH[:2]), expected(*BATCH[:2]))
    with pytest.raises(InputError, match="layout"):
        imported(stock)


def test_gelu_without_biases_matches_stock_layers():
    ours = build({**SMALL_GPT, "layers": 1, "positions": "none", "activation": "gelu", "bias": False})
    stock = torch.nn.TransformerEncoderLayer(
        16, 2, 64, 0, torch.nn.GELU("tanh"), batch_first=True, norm_first=True, bias=False
    )
    block = ours.stack.layers[0]
    stock.self_attn.in_proj_weight.data = torch.cat(
        [block.self_attention.query.weight, block.self_attention.key_value.weight]
    )
    stock.self_attn.out_proj.weight = block.self_attention.output.weight
    stock.linear1.weight = block.feedforward_in.weight
    stock.linear2.weight = block.feedforward_out.weight
    tokens = BATCH.source[1:2]
    mask = torch.nn.Transformer.generate_square_subsequent_mask(tokens.shape[1])
    expected = ours.output(ours.stack.norm(stock(ours.stack.embedding(tokens), mask)))
    torch.testing.assert_close(ours(tokens[:, :0], tokens), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("preset", ["nanogpt", "microgpt"])
def test_a_preset_is_the_gpt_with_other_defaults(preset):
    settings = MODELS.parse({"arch": preset, "width": 16, "heads": 2}).resolved()
    assert_equal_weights(build(settings).state_dict(), build({**settings, "arch": "gpt"}).state_dict())


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("mark"),)


def test_a_checkpoint_that_holds_code_is_refused():
    with pytest.raises(InputError, match="could run code"):
        imported(StockLSTM(4, 4), extra=LeavesAMark())
    assert not Path("mark").exists()
