"""The sampling decoder."""

from collections import Counter

import torch
from scipy import stats

from compgen.data.vocabulary import Vocabulary
from compgen.decoding.decoders import DECODERS
from compgen.decoding.generation import TextGenerator, sampler
from compgen.models.architecture import MODELS

VOCABULARY = Vocabulary.covering(set("0123456789+="), "characters")


GPT = {"arch": "gpt", "width": 16, "heads": 2, "layers": 2, "dropout": 0}


def build(settings):
    torch.manual_seed(0)
    return MODELS.parse(settings).build_for(VOCABULARY).eval()


def test_sampling_follows_the_softmax_of_the_top_tokens():
    logits = torch.tensor([1.0, 0.0, -9.0, 2.0, 0.5])
    rows = 4000
    rescore = sampler(list(map(str, range(rows))), temperature=0.8, top_k=3, seed=0)
    drawn = Counter(rescore(logits.expand(rows, -1), torch.arange(rows), 0).argmax(dim=1).tolist())
    expected = (logits[[0, 3, 4]].double() / 0.8).softmax(dim=0) * rows
    assert set(drawn) == {0, 3, 4}
    assert stats.chisquare([drawn[0], drawn[3], drawn[4]], expected).pvalue > 0.001


def test_a_sample_depends_on_its_prompt_and_seed_alone():
    def outputs(prompts, batch_size, seed=0):
        writer = TextGenerator(build(GPT), VOCABULARY, 6, batch_size)
        return dict(zip(prompts, DECODERS.parse({"name": "sample", "seed": seed}).decode(writer, prompts), strict=True))

    prompts = [f"{number}+1" for number in range(30)]
    assert outputs(prompts, 256) == outputs(prompts[::-1], 7) != outputs(prompts, 256, seed=1)
