"""Training on whole sequences, and on windows of one text."""

import torch

import compgen
from compgen.data.datasets import LMDataset, PackedLMDataset, Seq2SeqDataset
from compgen.data.vocabulary import END, PAD, START, Vocabulary
from compgen.models.architecture import MODELS

CPU = torch.device("cpu")


VOCABULARY = Vocabulary.covering(set("0123456789+="), "characters")


PROBLEMS = [compgen.solve(text) for text in ("653+49", "1+2", "12345+99999")]


GPT = {"arch": "gpt", "width": 16, "heads": 2, "layers": 2, "dropout": 0}


def build(settings):
    torch.manual_seed(0)
    return MODELS.parse(settings).build_for(VOCABULARY).eval()


def test_a_window_is_any_stretch_of_the_stream():
    windows = PackedLMDataset([([3, 4, START, 5, END], 3), ([6, 7], 0)], 4, CPU)
    source, prefix, target = windows.batch(torch.arange(len(windows)))
    assert source.shape == (3, 0)
    assert prefix.tolist() == [[3, 4, START, 5], [4, START, 5, END], [START, 5, END, 6]]
    assert target.tolist() == [[PAD, PAD, 5, END], [PAD, 5, END, 6], [5, END, 6, 7]]


def test_a_whole_sequence_gives_its_answer_the_logits_that_scoring_does():
    model = build(GPT)
    pairs = [("1+2", "3"), ("15+20", "35")]
    whole = LMDataset([VOCABULARY.sequence(*pair) for pair in pairs], CPU).batch(torch.arange(2))
    apart = Seq2SeqDataset(pairs, VOCABULARY, CPU).batch(torch.arange(2))
    assert (whole.target != PAD).sum(dim=1).tolist() == [5, 8]
    torch.testing.assert_close(model(*whole[:2])[0, 3:5], model(*apart[:2])[0, :2])
