"""The layers of `arch: causal`, against loops over their recurrences and against other people's code."""

import pytest
import torch
from small_models import BATCH, EXAMPLES, VOCABULARY, assert_each_row_decodes_alone_to, build, trainer_for
from torch import nn
from torch.nn.functional import normalize, silu, softplus

import compgen
from compgen.data.vocabulary import END, PAD
from compgen.models.causal import Tagger
from compgen.models.mixers import CHUNK, GatedDeltaNet, GatedRNN, Mamba2
from generator.common.errors import InputError

WIDTH = 12
HEADS = 3
MIXERS = ["attention", "lstm", "gru", "mamba2", "gated-deltanet"]


def mamba_loop(layer, rows):
    state = 0
    for token in rows.unbind(1):
        gate, x, b, c, logits = layer.input(token).split(layer.sizes, dim=-1)
        x = silu(x).unflatten(-1, (HEADS, -1))
        step = softplus(logits + layer.dt_bias)[..., None, None]
        state = torch.exp(-layer.A_log.exp()[:, None, None] * step) * state
        state = state + step * torch.einsum("bn,bhp->bhnp", silu(b), x)
        y = torch.einsum("bhnp,bn->bhp", state, silu(c)) + layer.D[:, None] * x
        yield layer.output(layer.norm(y.flatten(1) * silu(gate)))


def delta_loop(layer, rows):
    size = WIDTH // HEADS
    state = rows.new_zeros(len(rows), HEADS, size, size)
    for token in rows.unbind(1):
        *parts, gate, logits, beta = layer.input(token).split(layer.sizes, dim=-1)
        q, k, v = (silu(part).unflatten(-1, (HEADS, -1)) for part in parts)
        q, k = (each / (each.square().sum(-1, keepdim=True) + 1e-6).sqrt() for each in (q, k))
        state = state * torch.exp(-layer.A_log.exp() * softplus(logits + layer.dt_bias))[..., None, None]
        error = v - torch.einsum("bhkv,bhk->bhv", state, k)
        state = state + torch.einsum("bh,bhk,bhv->bhkv", layer.largest_beta * beta.sigmoid(), k, error)
        y = torch.einsum("bhkv,bhk->bhv", state, q) / size**0.5
        yield layer.output(layer.norm(y).flatten(1) * silu(gate))


def rnn_loop(layer, rows):
    hidden = cell = rows.new_zeros(len(rows), WIDTH)
    weights, biases = layer.rnn.weight_ih_l0[:, :-1], layer.rnn.weight_ih_l0[:, -1]
    for token in rows.unbind(1):
        new, old = token @ weights.T + biases, hidden @ layer.rnn.weight_hh_l0.T
        if isinstance(layer.rnn, nn.LSTM):
            write, keep, value, read = (new + old).chunk(4, dim=-1)
            cell = keep.sigmoid() * cell + write.sigmoid() * value.tanh()
            hidden = read.sigmoid() * cell.tanh()
        else:
            reset, keep, _ = (new + old).sigmoid().chunk(3, dim=-1)
            hidden = keep * hidden + (1 - keep) * (new[:, -WIDTH:] + reset * old[:, -WIDTH:]).tanh()
        yield layer.output(hidden)


LAYERS = {
    "lstm": (lambda: GatedRNN(nn.LSTM, WIDTH), rnn_loop),
    "gru": (lambda: GatedRNN(nn.GRU, WIDTH), rnn_loop),
    "mamba2": (lambda: Mamba2(WIDTH, HEADS, 5, 2), mamba_loop),
    "gated-deltanet": (lambda: GatedDeltaNet(WIDTH, HEADS, True), delta_loop),
    "positive": (lambda: GatedDeltaNet(WIDTH, HEADS, False), delta_loop),
}


@pytest.mark.parametrize("length", [1, CHUNK, 2 * CHUNK + 5])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_equals_a_loop_in_outputs_and_gradients(name, length):
    torch.manual_seed(length)
    make, loop = LAYERS[name]
    layer = make().double()
    rows = (2 * torch.randn(2, length, WIDTH, dtype=torch.double)).requires_grad_()
    direction = torch.randn_like(rows)
    results = []
    for outputs in (layer(rows), torch.stack(list(loop(layer, rows)), dim=1)):
        results.append(
            [outputs, *torch.autograd.grad(outputs, [rows, *layer.parameters()], direction, materialize_grads=True)]
        )
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("name", ["mamba2", "gated-deltanet"])
def test_a_state_that_decays_at_once_gives_finite_gradients(name):
    layer = LAYERS[name][0]()
    nn.init.constant_(layer.dt_bias, 500)
    layer(torch.randn(2, 40, WIDTH)).sum().backward()
    assert all(weight.grad.isfinite().all() for weight in layer.parameters())


def test_mamba2_equals_that_of_transformers():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": WIDTH, "num_heads": HEADS, "head_dim": 8, "state_size": 5, "n_groups": 1}
    theirs = transformers.Mamba2Model(transformers.Mamba2Config(num_hidden_layers=1, **sizes)).layers[0].mixer.eval()
    ours = Mamba2(WIDTH, HEADS, 5, 2)
    with torch.no_grad():
        for weight in (ours.D, ours.norm.weight):
            weight.uniform_(0.5, 2)
        names = {"input": "in_proj", "output": "out_proj"}
        for name, weight in ours.named_parameters():
            module, _, rest = name.partition(".")
            theirs.get_parameter(".".join(filter(None, [names.get(module, module), rest]))).copy_(weight)
        # Our convolution stands before the layer, so theirs is set to change nothing.
        theirs.conv1d.bias.zero_()
        theirs.conv1d.weight.zero_()[..., -1] = 1
        rows = torch.randn(2, 70, WIDTH)
        torch.testing.assert_close(ours(rows), theirs(rows), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("mixer", MIXERS)
def test_skipping_the_prompt_in_the_last_block_changes_no_logit_or_gradient(mixer):
    model = build({"arch": "causal", "mixer": mixer, "loops": 2})
    found = []
    for is_training in (False, True):
        logits = model.train(is_training)(BATCH.source, BATCH.prefix)[BATCH.target != PAD]
        found.append([logits, *torch.autograd.grad(logits.square().mean(), list(model.parameters()))])
    torch.testing.assert_close(*found, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("mixer", MIXERS)
def test_one_seed_gives_every_mixer_the_same_other_weights(mixer):
    first, second = (build({"arch": "causal", "mixer": name}).state_dict() for name in ("attention", mixer))
    shared = [name for name in first if "self_attention." not in name]
    assert len(shared) > 8
    assert all(torch.equal(first[name], second[name]) for name in shared)


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
@pytest.mark.parametrize("mixer", ["mamba2", "gated-deltanet"])
def test_weight_decay_leaves_the_decay_rates_alone(mixer, optimizer):
    stepped = []
    for decay in (0, 0.5):
        trainer = trainer_for({"arch": "causal", "mixer": mixer, "width": 16}, weight_decay=decay, optimizer=optimizer)
        trainer.train_step(trainer.next_batch())
        stepped.append(trainer.model.state_dict())
    same = {name.rpartition(".")[2] for name in stepped[0] if torch.equal(stepped[0][name], stepped[1][name])}
    assert same == {"A_log", "dt_bias", *(["D"] if mixer == "mamba2" else [])}


@pytest.mark.parametrize("mixer", MIXERS)
def test_a_label_depends_on_no_later_token_and_no_other_row(mixer):
    tagger = Tagger(build({"arch": "causal", "mixer": mixer, "width": 16}))
    together = tagger.encode(BATCH.source)
    for row, tokens in enumerate(BATCH.source):
        tokens = tokens[tokens != PAD]
        torch.testing.assert_close(tagger.encode(tokens[None, :4])[0, :4], together[row, :4], atol=1e-5, rtol=0)
        assert together[row, len(tokens)].argmax() == END


class RunningMean(nn.Module):
    """It would count any padding that came before a row."""

    def forward(self, rows):
        return normalize(rows.cumsum(1) + torch.arange(rows.shape[1])[:, None], dim=-1)


class Whole(compgen.CausalModel):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Embedding(len(VOCABULARY), 8), RunningMean(), nn.Linear(8, len(VOCABULARY)))

    def forward(self, tokens):
        return self.layers(tokens)


def with_layer(layer):
    @compgen.MIXERS.register("mine")
    class Mine(compgen.Mixer):
        def build(self, width):
            return layer

    return build({"arch": "causal", "mixer": ["mine", "attention"], "width": 16})


@pytest.mark.parametrize("make", [Whole, lambda: with_layer(RunningMean())])
def test_a_users_layer_or_model_never_reads_padding(make):
    model = make().eval()
    assert_each_row_decodes_alone_to(model(BATCH.source, BATCH.prefix), model, EXAMPLES)


def test_a_layer_that_returns_its_state_too_is_refused():
    with pytest.raises(InputError, match="returned a tuple"):
        with_layer(nn.GRU(16, 16, batch_first=True))(BATCH.source, BATCH.prefix)


class Peeks(nn.Module):
    def __init__(self, dimension):
        super().__init__()
        self.dimension = dimension

    def forward(self, rows):
        """Along the batch, the first row reads no other. Along the tokens, each reads the later ones."""
        return rows.cumsum(0) if self.dimension == 0 else rows.flip(1).cumsum(1).flip(1)


@pytest.mark.parametrize(("dimension", "fault"), [(0, "padding"), (1, "causality")])
def test_check_finds_a_layer_that_reads_other_rows_or_later_labelled_tokens(dimension, fault, monkeypatch):
    monkeypatch.setattr("compgen.study.check._STEPS", 2)
    with_layer(Peeks(dimension))
    data = {"task": "sequences", "kind": "s3", "splits": {"train": {"length": 6, "count": 20}}}
    result = compgen.check({"data": data, "models": {"mine": {"arch": "causal", "mixer": "mine", "width": 16}}})
    assert fault in {finding.name for finding in result.findings if finding.state == "fault"}
