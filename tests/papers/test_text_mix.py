"""The perplexity of held-out text."""

import math

import pandas as pd
import pytest
import torch
from helpers import run_without_figures

from compgen.data.vocabulary import Vocabulary
from compgen.models.architecture import MODELS
from compgen.papers.text_mix.perplexity import text_perplexity

GPT = {"arch": "gpt", "width": 16, "heads": 2, "layers": 1}
VOCABULARY = Vocabulary("characters", tuple("\n abc"))
PASSAGES = ["a cab\n\n", "baba c\n\n", "cc\n\n"]


@pytest.fixture
def model():
    torch.manual_seed(0)
    return MODELS.parse(GPT).build_for(VOCABULARY).eval()


@pytest.mark.parametrize("window", [1, 4, 6, 18, 50])
def test_perplexity_is_that_of_predicting_one_token_at_a_time(model, window):
    ids = torch.tensor([VOCABULARY.encode("".join(PASSAGES))])
    log_probs = []
    for place in range(1, ids.shape[1]):
        before = ids[:, (place - 1) // window * window : place]
        log_probs.append(model(ids[:, :0], before)[0, -1].log_softmax(dim=0)[ids[0, place]].item())
    measured = text_perplexity(model, VOCABULARY, PASSAGES, window)
    assert measured["tokens"] == len(log_probs)
    assert measured["perplexity"] == pytest.approx(math.exp(-sum(log_probs) / len(log_probs)), rel=1e-5)


def test_a_passage_with_an_unknown_character_is_left_out_and_counted(model):
    clean = text_perplexity(model, VOCABULARY, PASSAGES, 4)
    assert text_perplexity(model, VOCABULARY, ["é\n\n", *PASSAGES], 4) == {**clean, "passages": 4}
    assert text_perplexity(model, VOCABULARY, ["é\n\n"], 4) is None


@pytest.mark.slow
def test_only_a_model_that_trains_on_text_gets_a_perplexity_and_it_is_of_held_out_text(tmp_path):
    # The last tenth is held out, and here it is unlike the rest.
    (tmp_path / "text.txt").write_text("aaaaaaaa\n\n" * 90 + "xyzxyzxy\n\n" * 10)
    splits = {"train": {"count": 20}, "val": {"count": 10}, "test": {"count": 10}}
    study = {
        "data": {"task": "digits", "digits": 1, "text": str(tmp_path / "text.txt"), "splits": splits},
        "models": {"mixed": {**GPT, "train": {"text": True}}, "sums": GPT},
        "train": {"epochs": 1, "epoch_steps": 60, "windows": 16, "lr": 1e-2, "warmup_steps": 0, "select": "last"},
        "seeds": [0],
    }
    run_without_figures(study, tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "tables" / "perplexity.csv").query("measure == 'perplexity'")
    assert table["model"].tolist() == ["mixed"]
    assert table["split"].item() == "held-out text"
    assert table["n"].item() == 99
    assert table["mean"].item() > 20
