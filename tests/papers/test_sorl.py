"""Each of SoRL's terms against the same case worked out a position at a time, in plain Python."""

import math
from itertools import pairwise

import pytest
import torch

from compgen.data.datasets import Seq2SeqDataset
from compgen.data.vocabulary import START, Vocabulary
from compgen.models.architecture import MODELS
from compgen.papers.sorl.model import search, slot_terms, sorl_loss, zipf_loss

VOCABULARY = Vocabulary.covering(set(), "characters")
SIZE = len(VOCABULARY)
TOKENS = 4
PAIRS = [("12+95", "107"), ("4-1", "03")]
BATCH = Seq2SeqDataset(PAIRS, VOCABULARY, torch.device("cpu"), with_end=False).batch(torch.arange(2))


def build(every=1, abstractions=TOKENS):
    torch.manual_seed(0)
    model = MODELS.parse({"arch": "sorl", "width": 16, "abstractions": abstractions, "every": every}).build(SIZE).eval()
    for weight in model.parameters():
        weight.data *= 10 if weight.dim() > 1 else 1  # so that the tokens' chances differ
    return model


def spelled(prompt, target, every):
    """The ids with a placeholder in each slot, and the places of the target's digits."""
    ids = []
    places = []
    for index, token in enumerate([*VOCABULARY.encode(prompt), START, *VOCABULARY.encode(target)]):
        ids += [SIZE] * (index > 0 and index % every == 0)
        places += [len(ids)] * (index > len(prompt))
        ids.append(token)
    return ids, places


def logits_of(model, ids):
    return model.logits(torch.tensor([ids]))[0].tolist()


def surprise(logits, index):
    return math.log(sum(map(math.exp, logits))) - logits[index]


def fill(model, ids):
    slots = [place for place, token in enumerate(ids) if token == SIZE]
    for _ in range(2):
        logits = logits_of(model, ids)
        ids = list(ids)
        for place in slots:
            ids[place] = max(range(SIZE + 1, SIZE + 1 + TOKENS), key=logits[place - 1].__getitem__)
    return ids


def plain_zipf(chances, running):
    cells = range(len(running))
    pairs = list(pairwise(chances))
    bigrams = [[sum(a[i] * b[j] for a, b in pairs) / len(pairs) for j in cells] for i in cells]
    running = [[0.8 * running[i][j] + 0.2 * bigrams[i][j] for j in cells] for i in cells]
    mixed = [[0.8 * running[i][j] + 0.2 * bigrams[i][j] for j in cells] for i in cells]
    prior = [1 / (i + 1) if i < math.floor(0.8 * len(cells)) else 0 for i in cells]
    prior = [share / sum(prior) for share in prior]
    wanted = [[mixed[i][j] * (1e-5 if i == j else 1) for j in cells] for i in cells]
    for _ in range(3):
        wanted = [[wanted[i][j] * prior[i] / (sum(wanted[i]) + 1e-10) for j in cells] for i in cells]
        wanted = [[wanted[i][j] * prior[j] / (sum(row[j] for row in wanted) + 1e-10) for j in cells] for i in cells]
    loss = sum(mixed[i][j] * math.log(mixed[i][j] / (wanted[i][j] + 1e-10)) for i in cells for j in cells)
    return loss, running


def plain_terms(model, rows, every):
    digits = []
    slots = []
    chances = []
    for (prompt, target), filled in zip(PAIRS, rows, strict=True):
        empty, places = spelled(prompt, target, every)
        logits = logits_of(model, filled[: len(empty) - 1])
        for place in places:
            digits.append(surprise(logits[place - 1][:SIZE], empty[place]))
            if empty[place - 1] == SIZE:
                choosing = logits[place - 2][SIZE:]
                slots.append(surprise(choosing[1:], filled[place - 1] - SIZE - 1))
                chances.append([math.exp(-surprise(choosing, index)) for index in range(TOKENS + 1)])
    zipf = plain_zipf(chances, model.bigrams.tolist())[0]
    return {"traj": sum(digits) / len(digits), "abs": sum(slots) / len(slots), "zipf": zipf}


def test_the_reported_layout_has_20_slots():
    batch = Seq2SeqDataset([("123456+654321", "0777777")], VOCABULARY, torch.device("cpu"), False).batch(
        torch.arange(1)
    )
    slotted = build().slotted(batch.source, batch.prefix)
    # the last digit is never read
    assert slotted.is_slot.sum() == 20
    assert slotted.ids.shape[1] + 1 == 41


@pytest.mark.parametrize("every", [1, 2])
@torch.no_grad()
def test_filling_decoding_and_the_three_terms(every):
    model = build(every)
    rows = [fill(model, spelled(*pair, every)[0]) for pair in PAIRS]
    filled = model.filled(model.slotted(BATCH.source, BATCH.prefix))
    assert filled.ids[0].tolist() == rows[0][:-1]
    expected = plain_terms(model, rows, every)
    terms, logits = slot_terms(model, filled, BATCH.target)
    assert {name: float(term) for name, term in terms.items()} == pytest.approx(expected, rel=1e-3)
    # The authors decode with dummy digits after the one being read.
    for step, dummy in enumerate(["000", "100", "100"]):
        ids, places = spelled(PAIRS[0][0], dummy, every)
        assert logits[0, step].tolist() == pytest.approx(
            logits_of(model, fill(model, ids))[places[step] - 1][:SIZE], abs=1e-3
        )


def test_zipf_updates_its_running_mean_and_takes_no_gradient_through_it():
    chances = torch.tensor([[0.1, 0.6, 0.3], [0.2, 0.2, 0.6], [0.5, 0.4, 0.1]], requires_grad=True)
    running = torch.full((3, 3), 1 / 9)
    loss, after = plain_zipf(chances.tolist(), running.tolist())
    assert zipf_loss(chances, running).item() == pytest.approx(loss, rel=1e-4)
    torch.testing.assert_close(running, torch.tensor(after))
    assert not running.requires_grad


@torch.no_grad()
def test_the_search_keeps_the_likeliest_response():
    model = build()
    slotted = model.slotted(BATCH.source, BATCH.prefix)
    torch.manual_seed(1)
    drawn = model.filled(slotted, 4).ids.view(2, 4, -1).tolist()
    torch.manual_seed(1)
    for pair, candidates, winner in zip(PAIRS, drawn, search(model, slotted, BATCH.target).ids.tolist(), strict=True):
        empty, places = spelled(*pair, 1)
        wholes = [[*ids[: len(empty) - 1], empty[-1]] for ids in candidates]
        costs = [
            sum(surprise(logits_of(model, ids)[at - 1], ids[at]) for at in range(places[0] - 1, len(ids)))
            for ids in wholes
        ]
        assert len(set(costs)) > 1
        assert winner == candidates[costs.index(min(costs))]


def test_the_whole_loss_and_its_gradient_through_the_base_term():
    model = build()
    torch.manual_seed(1)
    winners = search(model, model.slotted(BATCH.source, BATCH.prefix), BATCH.target)
    terms = plain_terms(model, winners.ids.tolist(), 1)
    base = []
    for pair in PAIRS:
        ids, places = spelled(*pair, 99)
        base += [surprise(logits_of(model, ids)[place - 1][:SIZE], ids[place]) for place in places]
    base = sum(base) / len(base)
    running = model.bigrams.clone()
    torch.manual_seed(1)
    loss, _ = sorl_loss(model, *BATCH)
    assert loss.item() == pytest.approx(
        base + 10 * (terms["traj"] - base) + 0.1 * terms["abs"] + terms["zipf"], rel=1e-3
    )
    model.bigrams = running
    own = slot_terms(model, winners, BATCH.target)[0]
    plain = torch.nn.functional.cross_entropy(model.without_slots(*BATCH[:2]).mT, BATCH.target, ignore_index=0)
    expected = plain + 10 * own["traj"] + 0.1 * own["abs"] + own["zipf"]
    torch.testing.assert_close(*(torch.autograd.grad(each, model.gpt.output.weight) for each in (loss, expected)))


def test_the_new_rows_start_orthogonal_and_alike_in_both_tables():
    model = build()
    table = model.gpt.stack.embedding.weight
    baseline = build(abstractions=0)
    scale = table[:SIZE].norm(dim=1).mean()
    torch.testing.assert_close(table[SIZE:] @ table[SIZE:].T, scale**2 * torch.eye(TOKENS + 1))
    assert torch.equal(table[SIZE:], model.gpt.output.weight[SIZE:])
    torch.testing.assert_close(model.without_slots(*BATCH[:2]), baseline(*BATCH[:2]))
