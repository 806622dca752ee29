"""NanoGPT, positions by digit place, running text, sampling and the table of sums."""

from collections import Counter

import numpy as np
import pytest
import torch
from scipy import stats
from small_models import assert_each_row_decodes_alone_to

import compgen
from compgen.decoding.decoders import DECODERS
from compgen.decoding.generation import TextGenerator
from compgen.decoding.logits_processors import sampler
from compgen.models.architecture import MODELS
from compgen.nn.digit_ids import places_in_reading_order
from compgen.papers.digit_positions.model import coupled_places
from compgen.papers.matrix_completion.model import complete
from compgen.training.datasets import LMDataset, PackedLMDataset, Seq2SeqDataset
from compgen.vocabulary import END, PAD, START, Vocabulary
from generator.formats import FORMATS

CPU = torch.device("cpu")
VOCABULARY = Vocabulary.covering(set("0123456789+="), "characters")
PROBLEMS = [compgen.solve(text) for text in ("653+49", "1+2", "12345+99999")]
GPT = {"arch": "gpt", "width": 16, "heads": 2, "layers": 2, "dropout": 0}


def build(settings):
    torch.manual_seed(0)
    return MODELS.parse(settings).build_for(VOCABULARY).eval()


def test_nanogpt_has_the_published_size_and_start():
    model = MODELS.parse("nanogpt").build(96)
    assert sum(weight.numel() for weight in model.parameters()) - 256 * 384 == 10_658_688  # they leave out positions
    layer = model.stack.layers[0]
    spreads = [part.weight.std().item() for part in (layer.expand, layer.contract, layer.self_attention.output)]
    assert spreads == pytest.approx([0.02, 0.02 / 12**0.5, 0.02 / 12**0.5], rel=0.02)


def test_digits_of_one_significance_share_a_place():
    def places(name, find):
        tokens = torch.tensor([VOCABULARY.sequence(*next(iter(FORMATS.parse(name).examples(PROBLEMS))))[0]])
        return "".join(map(str, find(tokens, torch.tensor(VOCABULARY.is_digit)[tokens])[0].tolist()))

    assert places("coupled", coupled_places) == "32103210012340"  # 653+049= START 2070 END
    assert places("abacus", lambda _, is_digit: places_in_reading_order(is_digit)) == "123012001230"  # 356+94= 207


@pytest.mark.parametrize("name", ["coupled", "abacus"])
def test_positions_by_place_depend_on_neither_batch_nor_cache(name):
    model = build({**GPT, "positions": name})
    examples = Seq2SeqDataset.of(PROBLEMS, FORMATS.parse(name), VOCABULARY, CPU)
    assert_each_row_decodes_alone_to(model(*examples.batch(torch.arange(3))[:2]), model, examples)


@pytest.mark.parametrize(("name", "rows"), [("coupled", range(8)), ("abacus", [0])])
def test_training_shifts_places_over_the_whole_table(name, rows):
    scheme = build({**GPT, "positions": name, "max_positions": 10}).stack.positions.train()
    scheme.weight.data = torch.arange(10.0)[:, None]
    used = scheme.embed(torch.zeros(500, 3, 1), torch.tensor([[0, 1, 2]]).expand(500, -1), None)[..., 0]
    assert set(used[:, 0].tolist()) == set(rows) and set(used[:, 2].tolist()) == set(range(2, 10))
    assert (used[:, 2] - used[:, 1] == 1).all()


def test_a_window_of_places_hides_far_columns_and_no_near_one():
    model = build({**GPT, "positions": "coupled", "layers": 1, "window": 2})

    def units_logits(question):
        source, prefix, _ = Seq2SeqDataset([(question, "0")], VOCABULARY, CPU).batch(torch.arange(1))
        return model(source, prefix)[0, 0]

    assert torch.allclose(units_logits("12+34="), units_logits("98712+56034="), atol=1e-5)
    assert not torch.allclose(units_logits("12+34="), units_logits("92+34="), atol=1e-5)


def test_a_window_is_any_stretch_of_the_stream():
    windows = PackedLMDataset([([3, 4, START, 5, END], 3), ([6, 7], 0)], 4, CPU)
    source, prefix, target = windows.batch(torch.arange(len(windows)))
    assert source.shape == (3, 0) and prefix.tolist() == [[3, 4, START, 5], [4, START, 5, END], [START, 5, END, 6]]
    assert target.tolist() == [[PAD, PAD, 5, END], [PAD, 5, END, 6], [5, END, 6, 7]]


def test_a_whole_sequence_gives_its_answer_the_logits_that_scoring_does():
    model = build(GPT)
    pairs = [("1+2", "3"), ("15+20", "35")]
    whole = LMDataset([VOCABULARY.sequence(*pair) for pair in pairs], CPU).batch(torch.arange(2))
    apart = Seq2SeqDataset(pairs, VOCABULARY, CPU).batch(torch.arange(2))
    assert (whole.target != PAD).sum(dim=1).tolist() == [5, 8]
    torch.testing.assert_close(model(*whole[:2])[0, 3:5], model(*apart[:2])[0, :2])


def test_sampling_follows_the_softmax_of_the_top_tokens():
    logits = torch.tensor([1.0, 0.0, -9.0, 2.0, 0.5])
    rows = 4000
    rescore = sampler(list(map(str, range(rows))), temperature=0.8, top_k=3, seed=0)
    drawn = Counter(rescore(logits.expand(rows, -1), torch.arange(rows), 0).argmax(dim=1).tolist())
    expected = (logits[[0, 3, 4]].double() / 0.8).softmax(dim=0) * rows
    assert set(drawn) == {0, 3, 4} and stats.chisquare([drawn[0], drawn[3], drawn[4]], expected).pvalue > 0.001


def test_a_sample_depends_on_its_prompt_and_seed_alone():
    def outputs(prompts, batch_size, seed=0):
        writer = TextGenerator(build(GPT), VOCABULARY, 6, batch_size)
        return dict(zip(prompts, DECODERS.parse({"name": "sample", "seed": seed}).decode(writer, prompts), strict=True))

    prompts = [f"{number}+1" for number in range(30)]
    assert outputs(prompts, 256) == outputs(prompts[::-1], 7) != outputs(prompts, 256, seed=1)


@pytest.mark.parametrize(("cells", "is_filled"), [(30, False), (200, True)])
def test_completion_writes_true_sums_or_nothing(cells, is_filled):
    sums = np.add.outer(np.arange(20.0), np.arange(20.0))
    table = np.full((20, 20), np.nan)
    shown = np.random.default_rng(0).choice(400, cells, replace=False)
    table.flat[shown] = sums.flat[shown]
    known = ~np.isnan(complete(table))
    assert known.all() == is_filled and (table[known] == sums[known]).all()
