"""The rewriter with the window selector and the column solver."""

import random

import pytest
import torch
from helpers import PythonTree, read_jsonl, run_folder
from small_models import assert_each_row_decodes_alone_to

import compgen
from compgen.data.datasets import Seq2SeqDataset
from compgen.data.vocabulary import Vocabulary
from compgen.decoding.generation import TextGenerator
from compgen.methods.rewriting.model import mark
from compgen.models.architecture import MODELS
from generator.formats import FORMATS
from generator.formats.rewriting.loop import rewrites_in

FORMAT = FORMATS.parse("column-rewriting")
VOCABULARY = Vocabulary.covering(set(FORMAT.extra_characters), "characters")
MODEL = {"arch": "rewriter", "selector": "window", "solver": "columns", "width": 32}
REWRITER = {**MODEL, "format": "rewriting", "decoder": "rewriting"}
STUDY = {
    "data": {
        "task": "expressions",
        "operands": [1, 99],
        "operators": "+-/",
        "splits": {
            "train": [{"ops": 3, "count": 1200}],
            "val": [{"ops": 1, "count": 5}],
            "ood": [{"ops": 6, "operands": [100, 999], "count": 20}],
        },
    },
    "models": {"m": REWRITER},
    "train": {"epochs": 1, "epoch_steps": 600, "lr": 3e-2, "warmup_steps": 20, "scored_rows": 5, "watched_rows": 0},
    "seeds": [0],
}


def untrained():
    torch.manual_seed(0)
    return MODELS.parse(MODEL).build_for(VOCABULARY).eval()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return compgen.run_study(STUDY, tmp_path_factory.mktemp("columns") / "out", device="cpu", quiet=True)


@pytest.fixture
def ood(report):
    return [row for row in read_jsonl(run_folder(report.folder, "m") / "predictions.jsonl") if row["split"] == "ood"]


@pytest.mark.slow
class TestTrained:
    def test_it_solves_longer_rows_of_larger_numbers(self, report, ood):
        assert sum(row["prediction"] == str(PythonTree(row["input"]).value) for row in ood) >= 18
        assert (
            "digit columns, a one-bit carry, numbers as single tokens, step labels with working, a hand-written loop"
            in report.text
        )

    def test_it_adds_numbers_far_longer_than_any_in_training(self, report):
        rng = random.Random(0)
        sums = [f"{rng.randrange(10**12)} + {rng.randrange(10**12)} - 7" for _ in range(20)]
        answers = compgen.load_run(report.folder, device="cpu").predict(sums)
        assert sum(answer == str(PythonTree(text).value) for text, answer in zip(sums, answers, strict=True)) >= 18

    @pytest.mark.parametrize("part", ["solver", "selector"])
    def test_with_either_model_untrained_it_solves_nothing(self, report, part):
        run = compgen.load_run(report.folder, device="cpu")
        getattr(run.model, part).load_state_dict(getattr(untrained(), part).state_dict())
        assert not run.evaluate(report.folder / "data/ood.jsonl")["correct"].any()

    def test_the_share_of_steps_that_training_had(self, report, ood):
        traces = [FORMAT.text(compgen.solve(row["input"])) for row in read_jsonl(report.folder / "data/train.jsonl")]
        trained = {piece for trace in traces for piece, _ in rewrites_in(trace)}
        steps = [piece in trained for row in ood for piece, _ in rewrites_in(row["output"])]
        assert report.tables["seen-steps"].query("split == 'ood'")["mean"].item() == sum(steps) / len(steps)


def test_logits_depend_on_neither_batch_nor_cache():
    model = untrained()
    examples = Seq2SeqDataset.of([compgen.solve("(3 - 121) * 4 / 2")], FORMAT, VOCABULARY, torch.device("cpu"))
    together = model(*examples.batch(torch.arange(len(examples)))[:2])
    assert_each_row_decodes_alone_to(together, model, examples)


def test_the_selector_sees_neither_the_digits_nor_the_distant_text():
    model = untrained()
    for table in model.selector.fits:
        torch.nn.init.normal_(table.weight)

    def scores(text):
        return model.selector(torch.tensor([VOCABULARY.encode(text + "?")]))[0, :, model.selector.marked]

    near = scores("(1 + ((2 * 3) - (4 + 5)))")
    assert near[0] == scores("(98765 + ((2 * 3) / 7))")[0]
    assert near[0] != scores("(1 * ((2 * 3) - (4 + 5)))")[0]
    assert len(mark(TextGenerator(model, VOCABULARY, 9, 4), ["(12 + 3)"])[0]) == len("(12 + 3)")


def test_the_column_solver_needs_working():
    model = {**REWRITER, "format": {"name": "rewriting", "working": False}}
    with pytest.raises(compgen.InputError, match="solver: gpt"):
        compgen.plan_study({**STUDY, "models": {"m": model}})
