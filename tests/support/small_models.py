"""One small model for each path through the built-in architectures, and a few rows for them."""

import torch
from helpers import built_in_names

import compgen
from compgen.config.load import load_study
from compgen.data.datasets import Seq2SeqDataset
from compgen.data.vocabulary import Vocabulary
from compgen.models.architecture import MODELS
from compgen.train_config import TrainConfig
from compgen.training.fast import trainer_class
from generator.formats import Plain

VOCABULARY = Vocabulary.covering(set(), "characters")
TEXTS = ["((4 * 1) - 8)", "(((15 - 3) + 10) + (17 * 20))", "(7 + 2)", "(18 * (8 * (7 + 20)))"]
EXAMPLES = Seq2SeqDataset.of([compgen.solve(text) for text in TEXTS], Plain(), VOCABULARY, torch.device("cpu"))
BATCH = EXAMPLES.batch(torch.arange(len(TEXTS)))
TOY_PROBLEMS = [compgen.solve(f"{a}*{b}") for a in (2, 3, 11, 12) for b in (1, 4, 5, 10)]
TOY_EXAMPLES = Seq2SeqDataset.of(TOY_PROBLEMS, Plain(), VOCABULARY, torch.device("cpu"))
PUBLISHED = {arm.model: arm.recipe.model.resolved() for arm in load_study("study1").arms}
SMALL_LSTM = {"arch": "lstm", "embedding": 8, "hidden": 12, "dropout": 0.2, "source_width": 64, "attention": False}
SMALL_GPT = {"arch": "gpt", "width": 16, "heads": 2, "layers": 2, "dropout": 0.1}
SMALL_TRANSFORMER = {**SMALL_GPT, "arch": "transformer", "norm": "post", "embedding_scale": None}
VARIANTS = [
    SMALL_LSTM,
    {**SMALL_LSTM, "source_width": None},
    {**SMALL_LSTM, "source_width": None, "attention": True, "layers": 2},
    {**SMALL_LSTM, "attention": True, "thinking_steps": 2},
    {**SMALL_TRANSFORMER, "norm": "pre", "decoder_layers": 1, "embedding_scale": 1},
    *({**SMALL_TRANSFORMER, "positions": name} for name in ("sinusoidal", "learned", "rope", "alibi", "none")),
    {**SMALL_TRANSFORMER, "positions": "t5", "decoder_positions": "fire", "layers": 1, "window": 2, "loops": 2},
    {**SMALL_TRANSFORMER, "positions": "randomized"},
    *({**SMALL_GPT, "positions": name} for name in ("sinusoidal", "learned", "rope", "alibi", "fire", "randomized")),
    {**SMALL_GPT, "positions": "t5", "layers": 1, "window": 3, "loops": 2, "input_injection": True},
    {**SMALL_GPT, "activation": "gelu", "bias": False, "embedding_norm": True, "final_norm": False},
    {**SMALL_TRANSFORMER, "norm_type": "rms", "tie_embeddings": True, "init": "gpt2"},
    {"arch": "tree", "cell": "columns", "hidden": 8, "top_down": True},
    {"arch": "tree", "cell": "signed", "hidden": 8, "parse": "learned"},
    {"arch": "tree", "hidden": 8, "parse": "learned"},
    {**SMALL_TRANSFORMER, "layers": 1, "loops": 3, "progressive_loss": 0.5, "test_loops": 4},
    {"arch": "ndr", "width": 16, "heads": 2, "steps": 2, "end_tokens": False, "attention_bias": "all"},
    *({**SMALL_GPT, "arch": "causal", "mixer": name} for name in ("lstm", "gru", "mamba2", "gated-deltanet")),
    {**SMALL_GPT, "arch": "causal", "mixer": ["gated-deltanet", "attention"], "positions": "learned", "conv": 0},
]
# These need more than a few rows of plain text, and have tests of their own.
NOT_TRAINED_ON_PLAIN_TEXT = {"rewriter", "pretrained", "matrix-completion", "predictions", "api"}
_SIZES = {"width": 32, "heads": 2, "layers": 2, "embedding": 16, "hidden": 32, "steps": 3, "abstractions": 3}
_LEARNS_FAST = {"dropout": 0.02, "gate_dropout": 0.01, "candidates": 2, "embedding_scale": 1, "source_width": None}


def small(arch):
    """Any registered architecture, with whichever of these settings it has."""
    fields = MODELS.parts[arch].model_fields
    return {"arch": arch, **{key: value for key, value in (_SIZES | _LEARNS_FAST).items() if key in fields}}


SMALL = {arch: small(arch) for arch in built_in_names(MODELS) if arch not in NOT_TRAINED_ON_PLAIN_TEXT}
WITH_FAST_PATHS = [settings for settings in VARIANTS if MODELS.parse(settings).supports_stacking()]


def build(settings):
    torch.manual_seed(0)
    return MODELS.parse(settings).build_for(VOCABULARY).eval()


def trainer_for(settings, dataset=TOY_EXAMPLES, **training):
    torch.manual_seed(0)
    config = TrainConfig(**{"warmup_steps": 3, "lr": 0.01, **training})
    model = MODELS.parse(settings).build_for(VOCABULARY).to(dataset.device)
    return trainer_class(config)(model, dataset, config, 0)


def assert_each_row_decodes_alone_to(together, model, examples):
    """A token at a time, from cached state."""
    for row in range(len(examples)):
        alone = examples.batch(torch.tensor([row]))
        state = model.encode(alone.source)
        for step in range(alone.prefix.shape[1]):
            logits, state = model.decode(state, alone.prefix[:, step : step + 1])
            torch.testing.assert_close(logits[0, 0], together[row, step], atol=1e-5, rtol=0)
