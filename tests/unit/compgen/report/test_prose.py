"""The report's sentences: the headline, the audit, the captions and the methods."""

import json
import re
import shutil
from urllib.parse import unquote

import pytest
from helpers import read_jsonl, run_folder, without_figures, write
from outside import table
from reports import element_text

import compgen
from compgen.config.schema import Style
from compgen.recipe import Recipe
from compgen.report.names import Names
from compgen.report.prose.data import audit_issues, cautions_for
from compgen.store.run_folder import RunFolder
from generator.formats import FORMATS

NAMES = Names(Style())


def scored(scores):
    """Report on files with known scores. `scores` gives, by split, those of the models a and b."""
    splits = {"train": str(write("train.csv", "input,output\nno row,t0\n"))}
    files = {"a": ["input,prediction"], "b": ["input,prediction"]}
    for split, pair in scores.items():
        rows = [(f"{split} {number}", f"t{number}") for number in range(50)]
        splits[split] = str(write(f"{split}.csv", table([("input", "output"), *rows])))
        for lines, score in zip(files.values(), pair, strict=True):
            for number, (text, answer) in enumerate(rows):
                lines.append(f"{text},{answer if number < round(50 * score) else 'wrong'}")
    paths = [write(f"{model}.csv", "\n".join(lines)) for model, lines in files.items()]
    with without_figures():
        return compgen.score({"data": {"task": "files", "splits": splits, "validation": 0}}, paths, "out", quiet=True)


@pytest.mark.parametrize(
    ("scores", "headline"),
    [
        (
            {"test": (0.9, 0.3), "ood_ops4": (0.5, 0.1), "ood_ops7": (0.2, 0)},
            "A leads B by 60.0 points on Test (90.0% to 30.0%) and by 20.0 points on 7 operators (20.0% to 0.0%).",
        ),
        (
            {"test": (0.9, 0.3), "ood": (0.1, 0.2)},
            "A leads B by 60.0 points on Test (90.0% to 30.0%). B leads A by 10.0 points on OOD (20.0% to 10.0%).",
        ),
        ({"test": (0.9, 0.9)}, "A and B are level, at 90.0% on Test."),
        (
            {"test": (0.02, 0.04)},
            "No model is clearly better than the majority baseline, which always gives the commonest training answer. "
            "The highest score is 4.0% on Test, by B.",
        ),
    ],
)
def test_the_headline_claims_no_more_than_the_numbers(scores, headline):
    assert element_text(scored(scores), "headline").startswith(headline)


def test_a_tie_is_no_lead():
    assert "It is level with B." in element_text(scored({"test": (0.9, 0.9)}), "findings")


def test_the_report_opens_with_a_problem_of_its_task(smoke):
    first = read_jsonl(smoke.folder / "data/test.jsonl")[0]
    assert f"such as '{first['input']}' and must answer '{first['output']}'" in element_text(smoke, "task")


def test_every_link_leads_to_a_file_and_every_file_has_one(smoke):
    links = {unquote(link) for link in re.findall(r'href="([^#"]+)"', smoke.html.read_text())}
    files = {
        str(path.relative_to(smoke.folder)) for kind in ("tables", "figures") for path in smoke.folder.glob(f"{kind}/*")
    }
    assert links - files == {"results.csv"}
    assert files - links == {"tables/summary.csv", "tables/held_out_over_training.csv"}


def test_the_captions_of_one_seed_say_nothing_of_several(smoke):
    captions = " ".join(re.findall(r"<figcaption>(.*?)<", smoke.html.read_text()))
    assert "One seed" in captions
    assert not re.search("over seeds|faint dots|each seed", captions)


def test_trivial_divisors_are_explained_once_and_beside_accuracy_by_operator():
    rows = "".join(f"({number} / 1),{number}\n" for number in range(40)).splitlines(keepends=True)
    write("train.csv", "".join(["input,output\n", *rows[:28]]))
    write("test.csv", "".join(["input,output\n", *rows[28:]]))
    dataset = {"splits": ["train.csv", "test.csv"], "audit": compgen.audit(["train.csv", "test.csv"])}
    issues = [issue for issue in audit_issues({"data": dataset}, NAMES) if issue.kind == "trivial_divisors"]
    (sentence,) = cautions_for(issues, ["operator"], ["test.csv"])
    assert sentence.startswith("All 40 divisions")
    assert sentence.endswith("does not show that a model can divide.")
    assert not cautions_for(issues, ["ops"], ["test.csv"])


def test_an_overlap_stands_beside_the_numbers_of_its_split_alone(smoke_copy, blank_figures):
    index = json.loads((smoke_copy / "index.json").read_text())
    finding = {"file": "test", "severity": "fault", "kind": "overlap", "count": 7, "message": "in train: 7 of 32"}
    index["datasets"]["data"]["audit"]["findings"] = [finding]
    index["study"]["tables"] = {"far": {"where": {"split": "ood"}}, "near": {"where": {"split": "test"}}}
    write(smoke_copy / "index.json", json.dumps(index))
    compgen.build_report(smoke_copy)
    sentence = "7 problems of Test also occur in the training data"
    assert sentence in (smoke_copy / "tables/main_results.tex").read_text()
    assert sentence in (smoke_copy / "tables/near.md").read_text()
    assert sentence not in (smoke_copy / "tables/far.md").read_text()


def test_the_methods_say_what_the_splits_contain_and_what_is_switched_off(smoke):
    methods = element_text(smoke, "methods")
    assert "The split Train had 256 problems, with 1 to 2 operators" in methods
    assert "The split OOD had 32 problems, with 3 operators" in methods
    assert "AdamW for 10 epochs in batches of 32, at a peak learning rate of 0.02" in methods
    assert "dropout 0.0" in methods


def test_the_methods_give_every_setting_that_differs_from_its_default(stored, blank_figures):
    report = compgen.build_report(shutil.copytree(stored / "finished/architectures", "out"))
    methods = element_text(report, "methods")
    in_words = {"name", "arch", "epochs", "epoch_steps", "batch_size", "lr", "warmup_steps", "optimizer"}
    for path in report.folder.glob("runs/*/run.json"):
        recipe = Recipe.parse(RunFolder(path.parent).read().config)
        for settings in (*recipe.parts.values(), recipe.train):
            stated = settings.changed().keys() - settings.unused_settings().keys() - in_words
            assert [key for key in stated if key.replace("_", " ") not in methods] == []
    assert re.search("This leaves out [^.]*Rewriter. A confidence", report.html.read_text())


def test_a_model_that_was_not_trained_here_needs_no_training_facts(smoke_copy, blank_figures):
    path = run_folder(smoke_copy, "lstm") / "run.json"
    record = json.loads(path.read_text())
    write(
        path,
        json.dumps({**record, "external": True, "description": "the answers were read from a.csv", "parameters": None}),
    )
    methods = element_text(compgen.build_report(smoke_copy), "methods")
    assert "For LSTM, the answers were read from a.csv." in methods
    assert "For Transformer, training used" in methods


@pytest.mark.parametrize(
    ("name", "text", "right", "wrong", "marked"),
    [
        ("rewriting", "((12 * 4) - 9)", "[(2 * 4)=8]", "[(2 * 4)=9]", "[(2 * 4)=9]"),
        ("simplified", "128+367", "A->9 , C->0", "A->8 , C->0", "8 , C->0"),
    ],
)
def test_a_format_finds_the_place_of_the_first_mistake(name, text, right, wrong, marked):
    problem = compgen.Problem(text, str(eval(text)))
    text_format = FORMATS.parse(name)
    true = text_format.text(problem) if name == "rewriting" else text_format.target(problem)
    output = true.replace(right, wrong)
    assert output[slice(*text_format.locate_error(problem, output))] == marked


def test_the_terminal_table_says_when_training_had_no_real_division(no_figures, in_process):
    rows = [f"({number} / 1)={number}" for number in range(2, 62)]
    write("train.txt", "\n".join(rows))
    study = {"extends": "smoke", "models": {"transformer": None}, "train": {"epochs": 1}}
    data = {"task": "files", "splits": {"train": "train.txt"}}
    report = compgen.run_study(study, "out", overrides={"data": data}, quiet=True)
    assert "accuracy on / does not show that a model can divide" in report.text


def test_one_seed_says_that_runs_differ_and_never_that_models_do():
    report = scored({"test": (0.9, 0.3)})
    opening = element_text(report, "headline") + element_text(report, "findings")
    assert "The two leading runs differ. One seed cannot show that the models do." in opening
    assert "significant" not in opening
    assert list(report.tables["comparisons"]["compares"]) == ["runs"]


@pytest.mark.parametrize(("rights", "cell"), [((50, 49, 20), "79.3 (2/3)"), ((29, 19), "48.0 ± 14.1")])
def test_seeds_that_split_are_shown_and_a_wide_interval_hides_no_lead_over_the_constant(rights, cell, no_figures):
    rows = [(f"row {number}", f"t{number}") for number in range(50)]
    splits = {
        "train": write("train.csv", "input,output\nno row,t0\n"),
        "test": write("test.csv", table([("input", "output"), *rows])),
    }
    files = [
        write(f"test{right}.txt", "\n".join(f"t{row if row < right else 99}" for row in range(50))) for right in rights
    ]
    study = {
        "data": {"task": "files", "splits": splits, "validation": 0},
        "models": {"m": {"arch": "predictions", "files": files}},
    }
    report = compgen.run_study(study, "out", quiet=True)
    assert cell in (report.folder / "tables/main_results.md").read_text()
    assert ("2 of 3 solve: 100.0, 98.0, 40.0" in element_text(report, "findings")) == (len(rights) == 3)
    assert element_text(report, "headline").startswith("M scores")
