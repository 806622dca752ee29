"""Beam search against greedy decoding and against trying every output."""

from itertools import product

import pytest
import torch
from small_models import SMALL, TEXTS, VOCABULARY, build
from torch import nn

import compgen
from compgen.data.vocabulary import END, PAD, START, Vocabulary
from compgen.decoding.generation import TextGenerator

LETTERS = Vocabulary("characters", ("a", "b", "\n"))
PROMPTS = ["".join(letters) for length in (1, 2, 3) for letters in product("ab", repeat=length)]
MAX_TOKENS = 5


class Toy(compgen.SequenceModel):
    """A user's model with only `forward`. Its logits are a seeded table of the prompt and the prefix so far."""

    def __init__(self, seed, rounding=0.0):
        super().__init__()
        table = 2 * torch.randn(997, len(LETTERS), generator=torch.Generator().manual_seed(seed))
        table[:, END] -= 2
        self.table = nn.Parameter(table.round() if rounding else table)
        self.rounding = rounding

    def forward(self, source, prefix):
        places = (source * 7 ** torch.arange(source.shape[1])).sum(1, keepdim=True)
        places = places + (prefix * 11 ** torch.arange(1, prefix.shape[1] + 1)).cumsum(1)
        return self.table[places % 997] + self.rounding * torch.sin(len(source) * torch.arange(len(LETTERS)))


def beam(width, writer, prompts):
    return compgen.DECODERS.parse({"name": "beam", "width": width}).decode(writer, prompts)


@torch.no_grad()
def likeliest(model, prompt, letters, endings):
    texts = ["".join(each) for length in range(MAX_TOKENS) for each in product(letters, repeat=length)]
    outputs = [[*LETTERS.encode(text), ending] for text in texts for ending in endings]
    target = torch.tensor([ids + [PAD] * (MAX_TOKENS - len(ids)) for ids in outputs])
    prefix = nn.functional.pad(target[:, :-1], (1, 0), value=START)
    logits = model(torch.tensor([LETTERS.encode(prompt)] * len(target)), prefix)
    losses = nn.functional.cross_entropy(logits.mT, target, ignore_index=PAD, reduction="none").sum(1)
    return texts[int(losses.argmin()) // len(endings)]


@pytest.mark.parametrize("seed", range(5))
def test_a_beam_of_one_is_greedy_even_where_that_never_ends(seed):
    writer = TextGenerator(Toy(seed), LETTERS, MAX_TOKENS, 8)
    assert beam(1, writer, PROMPTS) == writer.generate(PROMPTS)


@pytest.mark.parametrize("arch", SMALL)
def test_a_beam_of_one_is_each_architectures_cached_greedy_decoding(arch):
    writer = TextGenerator(build(SMALL[arch]), VOCABULARY, 4, 8)
    assert beam(1, writer, TEXTS) == writer.generate(TEXTS)


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_is_exhaustive_search(seed):
    model = Toy(seed)
    writer = TextGenerator(model, LETTERS, MAX_TOKENS, 4000)
    expected = [compgen.Output(likeliest(model, prompt, LETTERS.tokens, [END])) for prompt in PROMPTS]
    assert beam(1000, writer, PROMPTS) == expected
    assert writer.generate(PROMPTS) != expected


def test_a_line_break_ends_the_output_of_a_model_that_writes_running_text():
    model = Toy(0)
    writer = TextGenerator(model, LETTERS, MAX_TOKENS, 4000, compgen.FORMATS.parse("plain").up_to_end)
    expected = [likeliest(model, prompt, "ab", [END, *LETTERS.encode("\n")]) for prompt in PROMPTS]
    assert [output.text.removesuffix("\n") for output in beam(1000, writer, PROMPTS)] == expected


@pytest.mark.parametrize("width", [1, 2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_the_batch_changes_nothing_even_where_its_rounding_breaks_ties(width, seed):
    model = Toy(seed, rounding=1e-5)
    alone = [beam(width, TextGenerator(model, LETTERS, MAX_TOKENS, 1), [prompt])[0] for prompt in PROMPTS]
    assert beam(width, TextGenerator(model, LETTERS, MAX_TOKENS, 64), PROMPTS[::-1]) == alone[::-1]
