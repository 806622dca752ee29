import copy
import math
import shutil

import numpy as np
import pytest
import torch
from helpers import assert_refused, cli, run_folder, run_without_figures, write
from sklearn.neural_network import MLPClassifier
from small_models import BATCH, SMALL_GPT, SMALL_LSTM, SMALL_TRANSFORMER, build

import compgen
from compgen.analysis.context import AnalysisContext, layer_states
from compgen.analysis.hooks import Site, on_stream, with_attention
from compgen.analysis.interventions import altered_pairs, head_means, replacing_head
from compgen.analysis.probes import Probe, Question
from compgen.analysis.probing import token_targets
from generator.common.errors import InputError

SOURCE = BATCH.source
PREFIX = BATCH.prefix
GROUPS = np.repeat(np.arange(90), 10)


@pytest.mark.parametrize("kind", ["linear", "mlp"])
@pytest.mark.parametrize("is_regression", [False, True])
def test_probes_find_a_planted_signal_and_fail_on_noise(kind, is_regression):
    random = np.random.default_rng(0)
    labels = random.integers(3, size=900)
    noise = random.normal(size=(900, 8))
    planted = noise + 6 * np.eye(8)[labels]
    question = Question(labels, GROUPS, GROUPS < 60, is_regression)
    chance = question.majority()
    found, *controls = question.scores(kind, [Probe(planted), Probe(noise), Probe(planted, shuffled=True)])
    assert found.mean > 0.85
    for score in controls:
        assert score.mean < chance.mean + 0.15


def test_only_the_mlp_reads_an_exclusive_or_and_neither_gains_from_knowing_an_expression():
    random = np.random.default_rng(0)
    features = random.normal(size=(900, 2))
    question = Question(features.prod(axis=1) > 0, GROUPS, GROUPS < 60)
    assert question.scores("linear", [Probe(features)])[0].mean < 0.7
    assert question.scores("mlp", [Probe(features)])[0].mean > 0.9
    by_expression = Question(GROUPS % 2, GROUPS, GROUPS < 60)
    assert by_expression.scores("linear", [Probe(np.eye(90)[GROUPS])])[0].mean == 0.5


def test_an_mlp_among_others_scores_as_it_does_alone_and_as_scikit_learns_does():
    random = np.random.default_rng(0)
    features = random.normal(size=(900, 3))
    labels = np.digitize(features[:, 0] * features[:, 1] + features[:, 2], [-0.5, 0.5]) * 7 - 3
    is_fitted = GROUPS < 60
    question = Question(labels, GROUPS, is_fitted)
    (alone,) = question.scores("mlp", [Probe(features)])
    _, among_others = question.scores("mlp", [Probe(features[::-1]), Probe(features)])
    assert among_others.mean == pytest.approx(alone.mean, abs=0.01)
    stock = MLPClassifier((64,), batch_size=128, learning_rate_init=3e-3, tol=1e-3, max_iter=400, random_state=0)
    stock.fit(features[is_fitted], labels[is_fitted])
    assert alone.mean == pytest.approx(stock.score(features[~is_fitted], labels[~is_fitted]), abs=0.03)


def test_the_targets_of_a_worked_expression():
    text = "((4-17)*2)"
    depth, position, sign, size, units, tens = np.array(token_targets(text, compgen.solve(text))).T
    assert depth.tolist() == [1, 2, 2, 2, 2, 2, 2, 1, 1, 1]
    assert position.tolist() == list(range(10))
    assert np.isnan(sign[:6]).all()
    assert sign[6:].tolist() == [-1] * 4
    assert size[6] == math.log10(14)
    assert (10 * tens + units)[6:].tolist() == [13, 13, 13, 26]


@pytest.mark.parametrize("settings", [SMALL_TRANSFORMER, SMALL_GPT, {**SMALL_GPT, "loops": 2, "positions": "rope"}])
@torch.no_grad()
def test_watching_changes_no_logit(settings):
    model = build(settings)
    is_token = PREFIX != 0
    plain = model(SOURCE, PREFIX)
    logits, maps = with_attention(model, SOURCE, PREFIX)
    assert torch.equal(logits, plain)
    assert all(torch.allclose(each.sum(-1), torch.ones(())) for each in maps.values())
    with on_stream(model, lambda _, stream: stream):
        assert torch.equal(model(SOURCE, PREFIX)[is_token], plain[is_token])


@torch.no_grad()
def test_the_maps_are_stock_attentions():
    model = build(SMALL_TRANSFORMER)
    source = SOURCE[1:2]
    ours = model.encoder.layers[1].self_attention
    stock = torch.nn.MultiheadAttention(16, 2, batch_first=True)
    stock.in_proj_weight.copy_(torch.cat([ours.query.weight, ours.key_value.weight]))
    stream = layer_states(model, source)["layer 1"]
    expected = stock(stream, stream, stream, average_attn_weights=False)[1]
    torch.testing.assert_close(with_attention(model, source, PREFIX[1:2])[1][Site("encoder", 2)], expected)


@pytest.mark.parametrize("changes", [{}, {"source_width": None, "layers": 2}])
@torch.no_grad()
def test_the_lstms_cells_are_those_that_it_hands_on(changes):
    model = build({**SMALL_LSTM, **changes})
    cells = list(layer_states(model, SOURCE[1:2]).values())[-1]
    handed = model.encode(SOURCE[1:2]).recurrent[1][-1]
    torch.testing.assert_close(cells[:, 0, 12:], handed[:, 12:])
    assert torch.allclose(cells[:, -1, :12], handed[:, :12], atol=1e-5) == bool(changes)  # or padding comes between


@pytest.mark.parametrize(
    ("settings", "site", "path"),
    [
        (SMALL_TRANSFORMER, Site("encoder", 1), "encoder.layers.0.self_attention"),
        (SMALL_TRANSFORMER, Site("decoder", 2), "decoder.layers.1.self_attention"),
        (SMALL_TRANSFORMER, Site("cross", 1), "decoder.layers.0.cross_attention"),
        (SMALL_GPT, Site("decoder", 2), "stack.layers.1.self_attention"),
    ],
)
@pytest.mark.parametrize("ablation", ["zero", "mean"])
@torch.no_grad()
def test_ablating_a_head_equals_a_model_without_it(settings, site, path, ablation):
    model = build(settings)
    seen = []
    removed = copy.deepcopy(model)
    projection = removed.get_submodule(path).output
    with projection.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][:, 8:])):
        for source, prefix in zip(SOURCE, PREFIX, strict=True):
            removed(source[source != 0][None], prefix[prefix != 0][None])
    if ablation == "mean":
        projection.bias += projection.weight[:, 8:] @ torch.cat(seen).mean(dim=0)
    projection.weight[:, 8:] = 0
    with replacing_head(model, site, 1, head_means(model, [BATCH])[site][1] if ablation == "mean" else 0.0):
        ablated = model(SOURCE, PREFIX)[PREFIX != 0]
    torch.testing.assert_close(ablated, removed(SOURCE, PREFIX)[PREFIX != 0])
    assert not torch.allclose(ablated, model(SOURCE, PREFIX)[PREFIX != 0], atol=1e-3)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """Three models that know their rows well enough for an operand to matter."""
    small = {
        "width": 32,
        "heads": 2,
        "layers": 1,
        "dropout": 0,
        "embedding_scale": 1,
        "norm": "pre",
        "positions": "rope",
    }
    splits = {"train": {"ops": 1, "count": 70}, "val": {"ops": 1, "count": 8}}
    study = {
        "data": {
            "commuted_overlap": True,
            "task": "expressions",
            "operands": [1, 9],
            "operators": "+",
            "splits": splits,
        },
        "models": {
            "lstm": {
                "arch": "lstm",
                "embedding": 8,
                "hidden": 16,
                "source_width": None,
                "attention": True,
                "dropout": 0,
            },
            "transformer": {"arch": "transformer", **small},
            "gpt": {"arch": "gpt", **small},
        },
        "train": {
            "epochs": 1,
            "epoch_steps": 200,
            "batch_size": 32,
            "optimizer": "muon",
            "lr": 1e-2,
            "warmup_steps": 10,
        },
        "seeds": [0],
    }
    return run_without_figures(study, tmp_path_factory.mktemp("learned") / "out")


@pytest.mark.slow
@pytest.mark.parametrize("model", ["lstm", "transformer", "gpt"])
def test_analyses_agree_with_evaluation_and_reach_the_report(model, learned, blank_figures):
    found = compgen.analyze(
        run_folder(learned.folder, model), split="train", only=["attention", "ablation", "patching"], quiet=True
    )
    restored = found.tables["patching"].set_index(["layer", "part"])["restored"]
    if model == "lstm":
        assert "no attention heads" in found.text
        assert ("memory", "both directions") in restored
    else:
        accuracy = learned.summary.query("model == @model and split == 'train' and slice == 'all'")["accuracy"].item()
        assert found.tables["ablation"]["intact_accuracy"][0] == pytest.approx(accuracy)
        assert restored["input"].tolist()[:3] == pytest.approx([0, 1, 0], abs=1e-4)
    maps = {path.stem for path in found.folder.glob("figures/attention_1_*.csv")}
    assert len(maps) == {"lstm": 1, "transformer": 3, "gpt": 1}[model]
    assert f"{model}, seed 0: activation patching" in learned.html.read_text().lower()


def test_a_pair_differs_in_one_operand(smoke):
    run = compgen.load_run(run_folder(smoke.folder, "lstm"), device="cpu")
    problems = run.read(smoke.folder / "data/ood.jsonl")
    pairs = altered_pairs(AnalysisContext(run.predictor_for(problems, ""), problems, ""))
    assert len(pairs) > 0.9 * len(problems)
    for first, second in pairs:
        assert sum(map(str.__ne__, first.input, second.input)) == 1
        assert first.answer != second.answer == compgen.solve(second.input).answer


@pytest.mark.slow
def test_the_command_probes_and_draws(smoke_copy):
    result = cli("analyze", run_folder(smoke_copy, "transformer"), "--problem", "((1 + 2) * 3)")
    assert result.returncode == 0, result.stderr
    assert "no model" in result.stdout, result.stderr
    assert "Warning" not in result.stderr, result.stderr
    assert "((1 + 2) * 3)" in (smoke_copy / "report.html").read_text()
    assert_refused(cli("analyze", run_folder(smoke_copy, "lstm"), "--split", "tset"), "'test'")


@pytest.mark.slow
def test_a_run_away_from_its_study_needs_data(smoke, blank_figures):
    run = shutil.copytree(run_folder(smoke.folder, "lstm"), "alone")
    with pytest.raises(InputError, match="give --data FILE"):
        compgen.analyze(run)
    with pytest.raises(InputError, match="unknown character 'x'"):
        compgen.analyze(run, data=write("bad.txt", "(1 + 2) = 3\n"), problems="x")
    found = compgen.analyze(run, data=smoke.folder / "data/val.jsonl", only="probes", rows=15, quiet=True)
    assert set(found.tables["probes"]["layer"]) == {"input", "layer 1 h", "layer 1 c"}
    assert set(found.tables["probes"]["expressions"]) == {5}
