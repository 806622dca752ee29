"""Learned rewriting, from its two models to its report."""

import pandas as pd
import pytest
import torch
from helpers import PythonTree, cli, read_jsonl, run_folder
from matplotlib.image import imread
from small_models import assert_each_row_decodes_alone_to

import compgen
from compgen.data.datasets import Seq2SeqDataset
from compgen.data.vocabulary import Vocabulary
from compgen.decoding.generation import TextGenerator
from compgen.methods.rewriting.model import DigitBias, mark
from compgen.models.architecture import MODELS
from generator.common.errors import InputError
from generator.formats import FORMATS

FORMAT = FORMATS.parse("rewriting")
VOCABULARY = Vocabulary.covering(set(FORMAT.extra_characters), "characters")
OF_TEXT = {"arch": "rewriter", "selector": "lstm", "solver": "gpt"}
REWRITER = {**OF_TEXT, "width": 32, "layers": 2, "format": "rewriting", "decoder": "rewriting"}
STUDY = {
    "data": {
        "task": "expressions",
        "operands": [0, 2],
        "operators": "+*",
        "modulus": 3,
        "splits": {
            "train": [{"ops": 3, "count": 300}, {"ops": 4, "count": 400}],
            "ood": [{"ops": ops, "depth": depth, "count": 25} for ops in (8, 12) for depth in (6, 8)],
        },
    },
    "models": {"m": REWRITER},
    "train": {"epochs": 25, "batch_size": 32, "lr": 1e-2, "warmup_steps": 10, "select": "last"},
    "seeds": [0],
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return compgen.run_study(STUDY, tmp_path_factory.mktemp("rewriting") / "out", device="cpu", quiet=True)


def accuracy(run, report):
    rows = run.evaluate(report.folder / "data/ood.jsonl")
    return rows["correct"].mean(), set(rows["fault"].dropna()) if "fault" in rows else set()


def test_it_learns_shallow_rows_and_solves_deep_ones(report):
    rows = [row for row in read_jsonl(run_folder(report.folder, "m") / "predictions.jsonl") if row["split"] == "ood"]
    assert sum(row["prediction"] == str(PythonTree(row["input"]).value % 3) for row in rows) >= 95
    assert "m had extra supervision: digit places, step labels with working, a hand-written loop." in report.text


@pytest.mark.parametrize(("part", "faults"), [("solver", {"solving +", "solving *"}), ("selector", {"selection"})])
def test_with_either_model_untrained_it_falls_to_chance(report, part, faults):
    run = compgen.load_run(report.folder, device="cpu")
    torch.manual_seed(0)
    untrained = MODELS.parse(run.record["config"]["model"]).build_for(VOCABULARY)
    getattr(run.model, part).load_state_dict(getattr(untrained, part).state_dict())
    share, found = accuracy(run, report)
    assert share <= 1 / 3
    assert found == faults


def test_marks_made_in_one_pass_are_those_written_a_token_at_a_time(report):
    writer = TextGenerator(
        compgen.load_run(report.folder, device="cpu").model, VOCABULARY, max_tokens=100, batch_size=16
    )
    prompts = [row["input"] + "?" for row in read_jsonl(report.folder / "data/ood.jsonl")]
    written = [output.text if output.finished else "" for output in writer.generate(prompts)]
    assert mark(writer, [prompt.removesuffix("?") for prompt in prompts]) == written


def test_predict_shows_the_trace_beside_the_answer(report):
    result = cli("predict", report.folder, "((2 + 2) * 2)", "--device", "cpu")
    assert (result.stdout, result.stderr) == ("2\n", "([(2 + 2)=1] * 2)\n[(1 * 2)=2]\n2\n")


def test_predict_refuses_what_has_no_value(report):
    with pytest.raises(InputError, match="never closed"):
        compgen.load_run(report.folder, device="cpu").predict("(1 + 2")


def test_the_heat_map_has_each_cells_accuracy(report):
    rows = pd.DataFrame(read_jsonl(run_folder(report.folder, "m") / "predictions.jsonl")).query("split == 'ood'")
    expected = rows.groupby([rows["facts"].str["ops"].values, rows["facts"].str["depth"].values])["correct"].mean()
    cells = pd.read_csv(report.folder / "figures/accuracy_by_ops_and_depth.csv").set_index(["ops", "depth"])
    assert cells["accuracy"].to_dict() == pytest.approx(expected.to_dict())
    assert imread(report.folder / "figures/accuracy_by_ops_and_depth.png").shape[1] == 990


@pytest.mark.slow
def test_the_report_accounts_for_every_wrong_row(no_figures):
    changes = {"models": {"m": REWRITER}, "train.epochs": 2}
    report = compgen.run_study("smoke", "out", overrides=changes, device="cpu", quiet=True)
    table = pd.read_csv("out/tables/first_mistakes.csv")
    totals = report.results.query("slice == 'all'")
    assert list(table["wrong"]) == list(totals["n"] - totals["correct"]) == list(table.iloc[:, 4:].sum(axis=1))
    assert table["wrong"].sum()
    assert "by their first mistake" in report.html.read_text()


@pytest.mark.parametrize("left_out", ["arch", "format", "decoder"])
def test_the_three_parts_come_together(left_out):
    model = {key: value for key, value in REWRITER.items() if key not in (left_out, "selector", "solver")}
    with pytest.raises(InputError, match=f"works only with .*{left_out}: rewrit"):
        compgen.plan_study({**STUDY, "models": {"m": {"arch": "gpt", **model}}})


def test_logits_depend_on_neither_batch_nor_cache():
    torch.manual_seed(0)
    model = MODELS.parse({**OF_TEXT, "width": 16, "layers": 2}).build_for(VOCABULARY).eval()
    examples = Seq2SeqDataset.of([compgen.solve("((3 - 21) * 4)")], FORMAT, VOCABULARY, torch.device("cpu"))
    together = model(*examples.batch(torch.arange(len(examples)))[:2])
    assert_each_row_decodes_alone_to(together, model, examples)


def test_the_digit_bias_is_the_sum_of_its_three_tables():
    is_digit = [True, True, False, True, True, True, True, False, True]
    places = [1, 2, 0, 1, 2, 3, 4, 0, 1]
    numbers = [1, 1, 1, 2, 2, 2, 2, 2, 3]
    scheme = DigitBias([False, True], layers=1, heads=1)
    (bias,) = scheme(torch.tensor([is_digit]).long(), torch.arange(9)[None], 9)
    table = 8 * scheme.weight[0, 0]
    for query in range(9):
        for key in range(query + 1):
            by_place = max(-2, min(2, places[query] - places[key])) + 2 if is_digit[key] else 5
            expected = table[min(query - key, 3)] + table[4 + by_place] + table[10 + numbers[query] - numbers[key]]
            torch.testing.assert_close(bias[0, 0, query, key], expected)
