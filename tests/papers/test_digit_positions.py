"""NanoGPT, positions by digit place, running text, sampling and the table of sums."""

import pytest
import torch
from small_models import assert_each_row_decodes_alone_to

import compgen
from compgen.data.datasets import Seq2SeqDataset
from compgen.data.vocabulary import Vocabulary
from compgen.models.architecture import MODELS
from compgen.models.positions import places_in_reading_order
from compgen.papers.digit_positions.model import coupled_places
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
    spreads = [
        part.weight.std().item() for part in (layer.feedforward_in, layer.feedforward_out, layer.self_attention.output)
    ]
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
    assert set(used[:, 0].tolist()) == set(rows)
    assert set(used[:, 2].tolist()) == set(range(2, 10))
    assert (used[:, 2] - used[:, 1] == 1).all()


def test_a_window_of_places_hides_far_columns_and_no_near_one():
    model = build({**GPT, "positions": "coupled", "layers": 1, "window": 2})

    def units_logits(question):
        source, prefix, _ = Seq2SeqDataset([(question, "0")], VOCABULARY, CPU).batch(torch.arange(1))
        return model(source, prefix)[0, 0]

    assert torch.allclose(units_logits("12+34="), units_logits("98712+56034="), atol=1e-5)
    assert not torch.allclose(units_logits("12+34="), units_logits("92+34="), atol=1e-5)
