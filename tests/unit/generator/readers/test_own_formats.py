"""Whatever a format writes is read back, and worded arithmetic is understood."""

import json

import pytest
from helpers import built_in_names, write
from reading import generated, notes_on

import compgen
from generator.arithmetic import parse
from generator.derived_facts import plain_question, with_derived_facts
from generator.formats import FORMATS
from generator.readers import read_problems
from generator.solve import solve

SUMS = {"75+968": "1043", "209+33": "242", "860+71": "931", "58+9": "67"}
# The trace of `rewriting` is no training text, and `export` refuses that format.
WRITTEN = [name for name in built_in_names(FORMATS) if not name.endswith("rewriting") and name != "binary"]


def saved(name, problems, layout):
    form = FORMATS.parse(name)
    if layout == "text":
        return write("a.txt", "".join(form.text(problem) + "\n" for problem in problems))
    targets = [form.target(problem) for problem in problems]
    rows = [
        {"prompt": form.text(problem).removesuffix(target), "completion": target}
        for problem, target in zip(problems, targets, strict=True)
    ]
    return write("a.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("layout", ["text", "prompt-completion"])
@pytest.mark.parametrize("name", WRITTEN)
def test_every_format_is_read_back(name, layout):
    path = saved(name, list(map(solve, SUMS)), layout)
    problems = read_problems(path, plain=True).problems
    assert [parse(problem.input).postfix for problem in problems] == [parse(text).postfix for text in SUMS]
    assert [problem.answer for problem in problems] == list(SUMS.values())
    (file,) = compgen.audit([path])["files"]
    assert (file["checked_answers"], file["wrong_answers"]) == (4, 0)


def test_binary_text_is_kept_as_written_and_audited_in_base_two():
    path = saved("binary", list(map(solve, SUMS)), "text")
    assert [int(problem.answer, 2) for problem in read_problems(path).problems] == list(map(int, SUMS.values()))
    (file,) = compgen.audit([path])["files"]
    assert (file["checked_answers"], file["wrong_answers"]) == (4, 0)


@pytest.mark.parametrize("name", ["prefix", "postfix", "reductions", "reversed-answer"])
def test_expressions_are_read_back(name):
    path = saved(name, list(map(solve, ["(1 + 2) * -13", "40 - (3 - 9) * 2", "3 - -44"])), "text")
    (file,) = compgen.audit([path])["files"]
    assert (file["checked_answers"], file["wrong_answers"]) == (3, 0)


def test_wrapped_sums_get_their_facts_and_a_wrong_one_stays_wrong():
    path = write("a.txt", "$75+968=1043$\n$9+9=18$\n$20+1=77$\n")
    assert compgen.audit([path])["files"][0]["wrong_answers"] == 1
    rows = generated({"train": "a.txt"})
    assert [(row["input"], row["output"], row["facts"]["ops"]) for row in rows] == [
        ("75+968", "1043", 1),
        ("9+9", "18", 1),
        ("20+1", "77", 1),
    ]


@pytest.mark.parametrize("text", ["075+968=1043\n009+001=0010\n", "$75+968=3401$\n$9+1=01$\n"])
def test_digits_respells_a_file(text):
    write("a.txt", text)
    rows = generated({"train": "a.txt"}, task="digits")
    assert [(row["input"], row["output"], row["facts"]["carries"]) for row in rows] == [
        ("75+968", "1043", 3),
        ("9+1", "10", 1),
    ]


def test_files_keeps_other_spellings_as_they_are():
    assert "units up" in notes_on("a.txt", "075+968=3401\n009+003=21\n")
    assert [(row["input"], row["output"]) for row in generated({"train": "a.txt"})] == [
        ("075+968", "3401"),
        ("009+003", "21"),
    ]


def test_one_wrong_answer_is_not_taken_for_a_reversed_one():
    assert compgen.audit([write("a.txt", "5+7=21\n1+1=2\n")])["files"][0]["wrong_answers"] == 1


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Calculate 3 - -4 * 2.", 11),
        ("What is 7 times 6?", 42),
        ("What's 9 divided by 3 plus 1?", 4),
        ("What is the value of -(2 + 3)?", -5),
        ("Q: How much is 1.5 × 4? A:", 6),
        ("Subtract 3 from 10.", 7),
        ("What is the product of -2 and 8?", -16),
        ("State the final answer to the following arithmetic problem: 4 + 3 =", 7),
        ("What is 5 - 3 rounded to the nearest ten?", None),
        ("What is twice 2 + 3?", None),
        ("What is 3 + 4!", None),
        ("What is .5 + 2?", None),
        ("What is 1,000 + 2?", None),
        ("What is minus 5 plus 3?", None),
        ("Solve 2*x = 4 for x.", None),
        ("Simplify 2 x + 3.", None),
        ("What is 7?", None),
    ],
)
def test_a_worded_question_is_understood_or_left_alone(text, value):
    question = plain_question(text)
    assert (question and parse(question).value) == value


def test_worded_arithmetic_is_audited_and_gets_its_facts_only_when_scored():
    metadata = {"source_index": 0, "num_terms": 2, "range": {"low": 1}, "depth": "easy"}
    answers = {"Calculate 6 + 7.": "99", "What is 2 times 3 plus 1?": "7", "What is 1 plus 1?": "two"}
    rows = [{"question": text, "answer": answer, "metadata": metadata} for text, answer in answers.items()]
    (file,) = compgen.audit([write("a.json", json.dumps(rows))])["files"]
    assert (file["checked_answers"], file["wrong_answers"], file["ops"]) == (2, 1, {"1": 2, "2": 1})
    stored = generated({"train": "a.json"})[0]
    assert list(stored["facts"]) == ["metadata"]
    facts = with_derived_facts(stored["input"], stored["facts"])
    assert facts == {**solve("6+7").facts, "num_terms": "2", "range.low": "1", "depth_column": "easy"}
    assert with_derived_facts(stored["input"], facts) == facts


def test_a_check_that_could_not_run_is_null_and_says_why():
    result = compgen.audit([write("a.csv", "input,output\nhop,H\n")])
    assert result["files"][0]["wrong_answers"] is None
    assert result["files"][0]["in_train"] is None
    assert [finding["kind"] for finding in result["findings"]].count("not_checked") == 2
