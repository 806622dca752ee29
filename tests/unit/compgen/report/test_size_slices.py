"""The slices that a report derives from each row's text, and heat maps of any two facts."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import PythonTree, read_jsonl, write

import compgen
from compgen.config.load import load_study
from compgen.metrics.slices import with_size_facts

pytestmark = pytest.mark.usefixtures("blank_figures")
UNTRAINED = {"models": {"lstm": {"arch": "lstm", "embedding": 2, "hidden": 2}}, "train": {"epochs": 0}, "seeds": [0]}


def test_the_sizes_of_a_worked_example():
    row = {"input": "((-12 * 30) + 355)", "target": "-5", "facts": {"ops": 2}}
    sizes = {"input_length": 18, "answer_length": 2, "operand_digits": 3, "intermediate_digits": 3}
    assert with_size_facts(row["input"], row["target"], row["facts"], "characters") == {
        "ops": 2,
        **sizes,
        "trivial_steps": "none",
    }


def test_a_stored_fact_keeps_its_name():
    row = {"input": "walk twice", "target": "WALK WALK", "facts": {"input_length": "short"}}
    assert with_size_facts(row["input"], row["target"], row["facts"], "words") == {
        "input_length": "short",
        "answer_length": 2,
    }


def test_commands_are_sliced_and_drawn_by_their_length_in_words():
    write("train.txt", "IN: walk OUT: WALK\nIN: walk twice OUT: WALK WALK\nIN: run thrice OUT: RUN RUN RUN\n")
    write("test.txt", "IN: run OUT: RUN\nIN: run twice OUT: RUN RUN\nIN: walk thrice OUT: WALK WALK WALK\n")
    data = {"task": "files", "validation": 0, "splits": {"train": "train.txt", "test": "test.txt"}}
    report = compgen.run_study({"data": data, **UNTRAINED}, "out", quiet=True)
    counts = report.results.query("split == 'test'").set_index(["slice", "value"])["n"]
    assert counts["answer_length"].to_dict() == {"1": 1, "2": 1, "3": 1}
    assert counts["input_length"].to_dict() == {"1": 1, "2": 2}
    assert "accuracy_by_answer_length" in report.figures


def test_an_old_folder_gains_the_slices_and_a_heat_map_of_any_two_facts(stored):
    out = shutil.copytree(stored / "finished/architectures", Path("out"))
    index = json.loads((out / "index.json").read_text())
    index["study"]["heat_maps"] = [["operator", "intermediate_digits"], ["ops", "intermediate_digit"]]
    write("out/index.json", json.dumps(index))
    report = compgen.build_report(out)
    (run,) = report.folder.glob("runs/lstm-*/")
    rows = [row for row in read_jsonl(run / "predictions.jsonl") if row["split"] == "test"]
    expected = pd.DataFrame(
        (operator, len(str(max(map(abs, PythonTree(row["input"]).values)))), row["correct"])
        for row in rows
        for operator in row["facts"]["operator"]
    ).groupby([0, 1])[2]
    cells = pd.read_csv(report.folder / "figures/accuracy_by_operator_and_intermediate_digits.csv")
    cells = cells[cells["model"] == "lstm"]
    cells = cells.assign(operator=cells["operator"].str.lstrip("'")).set_index(["operator", "intermediate_digits"])
    assert cells["n"].to_dict() == expected.size().to_dict()
    assert cells["accuracy"].to_dict() == pytest.approx(expected.mean().to_dict())
    assert "Did you mean 'intermediate_digits'?" in report.text


@pytest.mark.parametrize("heat_maps", [["ops", "depth"], [["ops"]], [["ops", "ops"]]])
def test_a_heat_map_needs_two_facts(heat_maps):
    with pytest.raises(compgen.InputError, match="two different facts"):
        load_study("smoke", {"heat_maps": heat_maps})
