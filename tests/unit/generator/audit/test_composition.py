"""What the audit says of trivial steps, divergence and deliberate exceptions."""

import pytest
from helpers import PythonTree, write

import compgen
from generator.audit import audit_splits
from generator.splits import SplitSet
from generator.tasks import TASKS


def audit(*splits):
    lines = ["".join(f"{text}={PythonTree(text).value}\n" for text in texts) for texts in splits]
    return compgen.audit([write(f"{number}.txt", text) for number, text in enumerate(lines)])


def messages(result):
    return {finding["kind"]: finding["message"] for finding in result["findings"]}


def test_trivial_steps_and_wiped_subtrees_are_counted():
    result = audit(["(7 / 7) + 2", "(2 + 3) * 0", "2 * 3 + 4", "4 * 1 + 5"])
    (file,) = result["files"]
    assert (file["steps"], file["trivial_steps"], file["wiped_rows"]) == (8, 3, 1)
    assert "3 of 8 (37.5%)" in messages(result)["trivial_steps"]
    assert "1 of 4 (25.0%)" in messages(result)["wiped_subtrees"]


def test_text_has_no_count_of_trivial_steps():
    (file,) = compgen.audit([write("rows.txt", "IN: walk twice OUT: WALK WALK\n")])["files"]
    assert file["trivial_steps"] is None


@pytest.mark.parametrize("most_rows", [100, 10])
def test_divergence_stands_beside_a_random_splits(most_rows, monkeypatch):
    monkeypatch.setattr("generator.audit.profile._MOST_ROWS", most_rows)
    result = audit([f"({n} + 2) * 3" for n in range(2, 42)], [f"{n} + (2 * 3)" for n in range(2, 42)])
    divergence = result["files"][1]["divergence"]
    assert divergence["compounds"] == 1
    assert divergence["random_compounds"] < 0.1
    assert ("on a sample" in messages(result)["divergence"]) == (most_rows < 40)


def test_single_operations_get_no_divergence():
    assert audit(["2 + 3"], ["4 + 5"])["files"][1]["divergence"] is None


def test_a_deliberate_exception_is_no_wrong_answer(tmp_path):
    splits = {"train": {"ops": 2, "count": 20}}
    task = TASKS.parse({"task": "exceptions", "exceptions": {"*+": "-"}, "without_pairs": ["*+"], "splits": splits})
    found = messages(audit_splits(SplitSet.write(task, tmp_path)))
    assert "wrong_answers" not in found
    assert "1 of 21" in found["exceptions"]
