"""One small model for each path through the built-in architectures, and a few rows for them."""

import torch

import compgen
from compgen.models.architecture import MODELS
from compgen.training.datasets import Seq2SeqDataset
from compgen.vocabulary import Vocabulary
from generator.formats import Plain

VOCABULARY = Vocabulary.covering(set(), "characters")
TEXTS = ["((4 * 1) - 8)", "(((15 - 3) + 10) + (17 * 20))", "(7 + 2)", "(18 * (8 * (7 + 20)))"]
EXAMPLES = Seq2SeqDataset.of([compgen.solve(text) for text in TEXTS], Plain(), VOCABULARY, torch.device("cpu"))
BATCH = EXAMPLES.batch(torch.arange(len(TEXTS)))
SMALL_LSTM = {"arch": "lstm", "embedding": 8, "hidden": 12}
SMALL_TRANSFORMER = {"arch": "transformer", "width": 16, "heads": 2, "layers": 2}
SMALL_GPT = {**SMALL_TRANSFORMER, "arch": "gpt"}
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
    {**SMALL_GPT, "arch": "nanogpt"},
    {"arch": "ndr", "width": 16, "heads": 2, "steps": 3},
    {"arch": "stack-rnn", "embedding": 8, "hidden": 12, "cell": 3},
]
WITH_FAST_PATHS = [settings for settings in VARIANTS if MODELS.parse(settings).supports_stacking()]


def build(settings):
    torch.manual_seed(0)
    return MODELS.parse(settings).build(20).eval()


def assert_each_row_decodes_alone_to(together, model, examples):
    """A token at a time, from cached state."""
    for row in range(len(examples)):
        alone = examples.batch(torch.tensor([row]))
        state = model.encode(alone.source)
        for step in range(alone.prefix.shape[1]):
            logits, state = model.decode(state, alone.prefix[:, step : step + 1])
            torch.testing.assert_close(logits[0, 0], together[row, step], atol=1e-5, rtol=0)
