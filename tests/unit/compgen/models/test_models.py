import json
from pathlib import Path

import pytest
import torch
from helpers import cli, write
from small_models import (
    BATCH,
    EXAMPLES,
    SMALL_LSTM,
    SMALL_TRANSFORMER,
    TEXTS,
    VARIANTS,
    VOCABULARY,
    assert_each_row_decodes_alone_to,
    build,
)
from stock_models import StockLSTM, StockTransformer
from torch.nn import functional

import compgen
from compgen.decoding.generation import TextGenerator
from compgen.nn.base import SequenceModel
from compgen.nn.dropout import Dropout
from compgen.nn.linear import Linear
from compgen.nn.positions import ALiBi, Rotary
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
def test_the_defaults_are_the_published_models(arch, stock, parameters):
    ours = build(arch)
    reference = perturbed(stock())
    assert sum(parameter.numel() for parameter in ours.parameters()) == parameters
    ours.load_state_dict(imported(reference).state_dict())
    assert_same_function(ours, reference)


def test_initial_weights_are_as_spread_as_stock_ones():
    stock = imported(StockTransformer()).state_dict()
    for name, weight in build("transformer").state_dict().items():
        assert float(weight.std()) == pytest.approx(float(stock[name].std()), rel=0.05 if weight.dim() > 1 else 0.4), (
            name
        )


def test_pre_norm_and_scale_match_stock():
    stock = perturbed(StockTransformer(width=32, layers=2, scale=0.5, norm_first=True))
    ours = build({"arch": "transformer", "width": 32, "layers": 2, "embedding_scale": 0.5, "norm": "pre"})
    ours.load_state_dict(imported(stock).state_dict())
    assert_same_function(ours, stock)


@pytest.mark.parametrize("settings", [{**SMALL_TRANSFORMER, "positions": "alibi"}, {**SMALL_LSTM, "attention": True}])
def test_the_training_path_computes_the_same_function(settings):
    model = build({**settings, "dropout": 1e-9, **({"source_width": 80} if settings["arch"] == "lstm" else {})})
    source = padded(BATCH.source, 70)  # long enough for the fused attention kernel
    torch.testing.assert_close(
        model.train()(source, BATCH.prefix), model.eval()(source, BATCH.prefix), atol=1e-5, rtol=0
    )


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    first, second = (Dropout(0.2)(torch.ones(1001, 999)) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1.25], abs=1e-4)
    assert float(first.mean()) == pytest.approx(1, abs=0.003)
    assert float(((first == 0) & (second == 0)).float().mean()) == pytest.approx(0.04, abs=0.002)


@pytest.mark.parametrize("settings", VARIANTS, ids=json.dumps)
def test_logits_depend_on_neither_batch_nor_cache_nor_future(settings):
    model = build(settings)
    together = model(padded(BATCH.source, 40), BATCH.prefix)
    assert_each_row_decodes_alone_to(together, model, EXAMPLES)


def test_a_large_training_product_is_the_stock_layers():
    torch.manual_seed(0)
    ours = Linear(128, 256)
    stock = torch.nn.Linear(128, 256)
    tokens = torch.randn(300, 128, requires_grad=True)
    stock.load_state_dict(ours.state_dict())
    results = [
        (output := layer(tokens), *torch.autograd.grad(output.sin().sum(), [tokens, *layer.parameters()]))
        for layer in (ours, stock)
    ]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-5)


def test_the_lstms_padding_is_part_of_its_function():
    logits = [build({**SMALL_LSTM, "source_width": width})(*BATCH[:2]) for width in (None, BATCH.source.shape[1])]
    assert torch.allclose(logits[0][1], logits[1][1], atol=1e-6)  # the longest row has no padding
    assert not torch.allclose(logits[0][0], logits[1][0], atol=1e-4)


def test_rope_is_a_complex_rotation_and_alibi_a_slope():
    places = torch.arange(5)
    heads = torch.randn(1, 8, 5, 32)
    turns = torch.polar(torch.ones(5, 16), places[:, None] * 10_000 ** (-torch.arange(16) / 16))
    expected = torch.view_as_real(torch.view_as_complex(heads.unflatten(-1, (16, 2))) * turns).flatten(-2)
    torch.testing.assert_close(Rotary().rotate(heads, places), expected)
    assert ALiBi(8)(places, places)[:, 1, 4].tolist() == [-3 * 2.0**-head for head in range(1, 9)]


class BatchSensitive(SequenceModel):
    """Two digits all but tie, and the batch's size tips them, as rounding can."""

    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(1))

    def forward(self, source, prefix):
        logits = torch.zeros(*prefix.shape, 20)
        logits[:, 0, 3] = 5
        logits[:, 0, 4] = 5 + 1e-5 * (len(source) - 1.5)
        logits[:, 1:, 2] = 5
        return logits


def test_close_calls_are_settled_as_in_a_batch_of_one():
    assert [output.text for output in TextGenerator(BatchSensitive(), VOCABULARY, 5, 64).write(TEXTS)] == ["0"] * 4


def test_an_output_that_never_ends_is_unfinished():
    assert [output.finished for output in TextGenerator(BatchSensitive(), VOCABULARY, 1, 64).write(TEXTS[:1])] == [
        False
    ]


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
    assert right.any() and list(compgen.load_run(run).evaluate(sums)["correct"]) == right.tolist()
    assert json.loads(cli("eval", run, sums, "--json").stdout.splitlines()[0])["correct"] == right.sum()


@pytest.mark.parametrize("scheme", ["rope", "alibi", "nope", "learned"])
def test_the_position_sweeps_checkpoints_import(scheme):
    stock = StockTransformer(width=32, layers=1)
    stock.pos_encoder = torch.nn.Embedding(64, 32) if scheme == "learned" else None
    if scheme != "nope":
        stock.pos_decoder = torch.nn.Embedding(64, 32) if scheme == "learned" else None
    expected = {"rope": "Rotary", "alibi": "ALiBi", "nope": "PositionEncoding", "learned": "Learned"}
    assert type(imported(stock, positional_encoding=scheme).encoder.positions).__name__ == expected[scheme]
    with pytest.raises(InputError, match="layout"):
        imported(stock)


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("mark"),)


def test_a_checkpoint_that_holds_code_is_refused():
    with pytest.raises(InputError, match="could run code"):
        imported(StockLSTM(4, 4), extra=LeavesAMark())
    assert not Path("mark").exists()
