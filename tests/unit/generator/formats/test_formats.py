from itertools import pairwise

import pytest
from helpers import PythonTree
from hypothesis import assume, given
from hypothesis import strategies as st

import compgen
from generator.arithmetic import try_parse
from generator.common.errors import InputError
from generator.formats import FORMATS

EXPRESSIONS = st.recursive(
    st.integers(-20, 20).map(str),
    lambda inner: st.builds(
        "{}({} {} {})".format, st.sampled_from(["", "", "-"]), inner, st.sampled_from("+-*"), inner
    ),
    max_leaves=8,
)
# Those of digit arithmetic have their own test.
BUILT_IN = ["plain", *(name for name, part in FORMATS.parts.items() if part.__module__.endswith(".notations"))]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("reversed-answer", "((2 + 3) * (4 - 9))=52-"),
        ("prefix", "* + 2 3 - 4 9=-25"),
        ("postfix", "2 3 + 4 9 - *=-25"),
        ("reductions", "((2 + 3) * (4 - 9))=(5 * (4 - 9))=(5 * -5)=-25"),
    ],
)
def test_a_worked_example(name, text):
    assert FORMATS.parse(name).text(compgen.solve("((2 + 3) * (4 - 9))")) == text


@given(EXPRESSIONS)
def test_every_true_target_reads_back_as_pythons_value(text):
    for form in map(FORMATS.parse, BUILT_IN):
        assert form.read_answer(form.target(compgen.solve(text))) == str(PythonTree(text).value)


@given(EXPRESSIONS)
def test_both_notations_have_the_expressions_value(text):
    for name, way in (("postfix", 1), ("prefix", -1)):
        stack = []
        for word in FORMATS.parse(name).prompt(compgen.solve(text)).split()[::way]:
            if word in "+-*":
                left, right = stack[-2:][::way]
                stack[-2:] = [f"({left}{word}{right})"]
            else:
                stack.append(word)
        assert PythonTree(*stack).value == PythonTree(text).value


@given(EXPRESSIONS)
def test_each_reduction_does_the_next_step_and_no_other(text):
    assume(try_parse(text).steps)
    stages = map(PythonTree, FORMATS.parse("reductions").text(compgen.solve(text)).split("="))
    for before, after in pairwise(stages):
        assert (after.value, after.steps) == (before.value, before.steps[1:])


@pytest.mark.parametrize("text", ["6/(1/3)", "12/((0-3)/2)/5"])
def test_a_stage_that_holds_a_fraction_keeps_its_value(text):
    stages = FORMATS.parse("reductions").text(compgen.solve(text)).split("=")
    assert {PythonTree(stage).value for stage in stages} == {PythonTree(text).value}


def test_a_scratchpad_is_never_cut_into_words():
    with pytest.raises(InputError, match="characters"):
        FORMATS.parse({"name": "reductions", "tokens": "words"})


def test_a_format_that_needs_arithmetic_names_the_row_that_is_not(tmp_path):
    (tmp_path / "train.csv").write_text("input,output\n1+1,2\nwalk,3\n")
    data = {"task": "files", "splits": {"train": "train.csv", "val": "train.csv"}, "count_trained_rows": True}
    with pytest.raises(InputError, match="split train, row 2, in the format 'prefix': 'walk' is not arithmetic"):
        compgen.run_study({"data": data, "format": "prefix", "models": {"m": "lstm"}}, "out", device="cpu")
