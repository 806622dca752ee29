"""The battery's measures, on models whose answers are known: an oracle, a constant and a memoriser."""

import json
from types import SimpleNamespace

import pandas as pd
import pytest
from helpers import PythonTree, read_jsonl, run_folder, run_without_figures, write
from scipy.stats import binomtest

import compgen
from compgen.battery import measures as battery_measures
from compgen.metrics.diagnostic import Measures
from generator.tasks import TASKS

# Every step of a test row is a training row.
DATA = {
    "task": "expressions",
    "operators": "+",
    "operands": [1, 3],
    "splits": {
        "train": [{"ops": 1, "operands": [1, 9], "count": 81}],
        "test": [{"ops": 3, "count": 30}],
        "commutativity": [{"ops": 3, "count": 20, "swapped_pairs": True}],
    },
}
EXCEPTIONS = {
    "task": "exceptions",
    "operators": "+-*",
    "exceptions": {"*+": "-"},
    "without_pairs": ["*+"],
    "share": 0.1,
    "splits": {"train": {"ops": 2, "count": 60}},
}
CONSTANT = "10"  # the commonest sum of two digits
PLUGIN = """
import json
from fractions import Fraction

import compgen


@compgen.DECODERS.register("known")
class Known(compgen.Decoder):
    memory: str = "{}"
    otherwise: str | None = None

    def decode(self, writer, prompts):
        memory = json.loads(self.memory)
        return [compgen.Output(memory.get(text) or self.otherwise or str(Fraction(eval(text)))) for text in prompts]
"""


def known_models(data, folder, epochs):
    train = next(TASKS.parse(data).make_splits()).problems
    memory = json.dumps({problem.input: problem.answer for problem in train})
    decoders = {
        "oracle": {},
        "constant": {"otherwise": CONSTANT},
        "memoriser": {"memory": memory, "otherwise": "-999"},
    }
    tiny = {"arch": "lstm", "embedding": 2, "hidden": 2, "source_width": None}
    return {
        "plugins": [str(write(folder / "known.py", PLUGIN))],
        "data": data,
        "models": {name: {**tiny, "decoder": {"name": "known", **own}} for name, own in decoders.items()},
        "train": {"epochs": epochs, "select": "last"},
        "seeds": [0],
    }


def oracles_rows(report):
    return pd.DataFrame(read_jsonl(run_folder(report.folder, "oracle") / "predictions.jsonl"))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The diagnostics are added to finished runs. Two files of predictions stand beside the three models."""
    folder = tmp_path_factory.mktemp("battery")
    study = known_models(DATA, folder, epochs=0)
    finished = run_without_figures(study, folder / "out")
    answers = oracles_rows(finished).query("split != 'train'")
    answers[["input", "prediction"]].to_csv(folder / "all.csv", index=False)
    answers.query("split == 'test'")[["input", "prediction"]].to_csv(folder / "partial.csv", index=False)
    for name in ("all", "partial"):
        study["models"][name] = {"arch": "predictions", "files": [str(folder / f"{name}.csv")]}
    return run_without_figures({**study, "diagnostics": ["profile", "localism", "commutativity"]}, folder / "out")


@pytest.fixture(scope="module")
def profile(report):
    return report.tables["profile"].set_index(["model", "test", "measure"]).sort_index()


def constant_accuracy(report, split):
    rows = oracles_rows(report).query("split == @split")
    return sum(PythonTree(text).value == int(CONSTANT) for text in rows["input"]) / len(rows)


def test_an_oracle_is_right_and_consistent_on_every_test(profile, report):
    assert list(profile.loc["oracle", "mean"].dropna()) == [1] * 5
    assert "never wrong" in (report.folder / "tables/profile.md").read_text()


@pytest.mark.parametrize(("test", "split"), [("localism", "test"), ("commutativity", "commutativity")])
def test_a_constant_is_perfectly_consistent_and_its_accuracy_shows_why(test, split, profile, report):
    assert profile.loc[("constant", test, "consistency"), "mean"] == 1
    assert profile.loc[("constant", test, "accuracy"), "mean"] == constant_accuracy(report, split)
    assert profile.loc[("oracle", test, "accuracy"), "constant"] == constant_accuracy(report, split)


def test_a_memoriser_is_right_only_step_by_step(profile):
    assert profile.loc[("memoriser", "test", "accuracy"), "mean"] == 0
    assert profile.loc[("memoriser", "localism", "accuracy"), "mean"] == 1
    assert profile.loc[("memoriser", "localism", "consistency"), "mean"] == 0
    assert profile.loc[("memoriser", "commutativity", "accuracy"), "mean"] == 0


def test_steps_with_an_untrained_operand_are_counted(report):
    outside = report.tables["localism"].query("measure == 'steps out of range'").set_index("model")["mean"]
    assert outside["oracle"] == 0
    assert 0.5 < outside["constant"] <= 2 / 3  # its 10 is in one or two of each row's three steps


def test_only_a_model_that_beats_the_trivial_baselines_is_said_to(profile, report):
    on_test = profile.xs(("test", "accuracy"), level=["test", "measure"])
    assert on_test["above_floor"][["oracle", "constant", "memoriser"]].tolist() == [True, False, False]
    gained = round(30 * (1 - on_test["floor"]["oracle"]))
    assert on_test["p"]["oracle"] == pytest.approx(binomtest(0, gained, alternative="less").pvalue)


def test_a_pair_of_swapped_rows_counts_once(profile):
    assert list(profile.loc[("oracle", "commutativity"), "n"].dropna()) == [10, 10]


def test_a_file_of_predictions_takes_every_test_but_localism(profile, report):
    assert profile.loc[("all", "commutativity", "consistency"), "mean"] == 1
    assert pd.isna(profile.loc[("all", "localism", "consistency"), "mean"])
    assert "must ask the model new questions" in profile.loc[("all", "localism", "consistency"), "not_run"]
    assert "not run" in (report.folder / "tables/profile.md").read_text()


def test_a_split_that_a_file_does_not_answer_is_not_run(profile):
    assert "not scored on the split" in profile.loc[("partial", "commutativity", "consistency"), "not_run"]


def test_the_figure_has_a_mark_or_a_remark_for_every_cell(report, profile):
    (axes,) = report.figure("profile").axes
    assert sum(len(line.get_xdata()) for line in axes.lines if line.get_marker() != "None") == profile["mean"].count()
    assert [text.get_text() for text in axes.texts] == ["not run"] * (profile["not_run"].fillna("") != "").sum()


def unrolled(text, answers):
    recipe = SimpleNamespace(format=compgen.FORMATS.parse("plain"), scorer=compgen.SCORERS.parse("exact"))
    predictor = SimpleNamespace(
        run=SimpleNamespace(recipe=recipe),
        score=lambda problems: [{"prediction": answers[problem.input]} for problem in problems],
    )
    rows = [{}]
    battery_measures.add_unrolled_answers(predictor, [compgen.solve(text)], rows)
    return rows[0]["unrolled"]


def test_a_wrong_answer_is_substituted_as_it_is():
    steps = {"(2 + 3)": "6", "(6 * 4)": "24"}
    assert unrolled("((2 + 3) * 4)", steps) == {"steps": [*map(list, steps.items())], "answer": "24", "correct": False}


@pytest.mark.parametrize("answer", [None, "", "5-", "0", "123456789012"])
def test_an_answer_that_cannot_be_substituted_breaks_the_row_off(answer):
    assert unrolled("(10 / (2 + 3))", {"(2 + 3)": answer})["answer"] is None


@pytest.mark.parametrize("text", ["(2 + 3)", "2 + 3 * 4", "((1 / 2) * 4)", "(-(1 + 2) * 3)"])
def test_localism_leaves_out_what_has_no_fair_steps(text):
    assert unrolled(text, {}) is None


def test_swapped_answers_agree_only_if_they_are_read_and_the_same():
    pairs = [("3", "3"), ("4", "4"), ("3", "4"), (None, None)]
    rows = [
        {"input": text, "target": "3", "facts": {}, "prediction": answer, "correct": answer == "3"}
        for pair in pairs
        for text, answer in zip(("(1 + 2)", "(2 + 1)"), pair, strict=True)
    ]
    measures = Measures()
    battery_measures.measure_commutativity("pairs", rows, measures)
    assert measures.mean(("pairs", "consistency", "")) == 2 / 4
    assert measures.mean(("pairs", "consistency when wrong", "")) == 1 / 3
    assert measures.mean(("pairs", "accuracy", "")) == 3 / 8


def test_an_oracle_overgeneralises_and_a_memoriser_does_not(tmp_path):
    study = {**known_models(EXCEPTIONS, tmp_path, epochs=1), "diagnostics": ["overgeneralisation"]}
    study["models"]["constant"]["decoder"]["otherwise"] = "-999"
    peaks = run_without_figures(study, "out").tables["overgeneralisation"].set_index("model")
    assert peaks["peak"].to_dict() == {"oracle": 1, "constant": 0, "memoriser": 0}
    assert peaks["last_memorised"].to_dict() == {"oracle": 0, "constant": 0, "memoriser": 1}
