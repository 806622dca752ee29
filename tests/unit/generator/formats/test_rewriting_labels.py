"""The step labels and the loop of learned rewriting, with no model."""

import ast
import re

import pytest
from helpers import ROOT, PythonTree
from hypothesis import example, given
from hypothesis import strategies as st

import compgen
from generator.common.errors import InputError
from generator.formats import FORMATS
from generator.formats.rewriting.loop import rewrite, rewrites_in

FORMAT = FORMATS.parse("rewriting")
COLUMNS = FORMATS.parse("column-rewriting")
NUMBERS = st.integers(-999_999, 999_999) | st.integers(-120, 120)
NESTED = st.recursive(
    st.integers(-20, 20).map(str),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner),
    max_leaves=6,
)


def pythons_value(text):
    """A 0 after a bracket is a shift."""
    while shift := re.search(r"\)0", text):
        depth = 1
        start = shift.start()
        while depth:
            start -= 1
            depth += {")": 1, "(": -1}.get(text[start], 0)
        text = f"{text[:start]}({text[start : shift.start() + 1]} * 10){text[shift.end() :]}"
    return PythonTree(text).value


def assert_every_rewrite_is_true(text, form=FORMAT):
    trace = form.text(compgen.solve(text))
    assert form.read_answer(trace) == str(PythonTree(text).value)
    for piece, replacement in rewrites_in(trace):
        assert pythons_value(replacement) == PythonTree(piece).value


@pytest.mark.parametrize("form", [FORMAT, COLUMNS], ids=["gpt", "columns"])
@given(NUMBERS, st.sampled_from("+-*/"), NUMBERS)
@example(0, "*", -12)
@example(999_999, "*", 999_999)
@example(999_999, "/", 2)
@example(1003, "-", 998)
def test_the_working_of_one_step_keeps_its_value_and_ends(form, left, operator, right):
    if operator == "/":
        right = right or 1
        left -= left % right
    assert_every_rewrite_is_true(f"({left} {operator} {right})", form)


@given(NESTED, st.booleans())
def test_the_true_trace_ends_in_pythons_value(text, working):
    assert_every_rewrite_is_true(text, FORMATS.parse({"name": "rewriting", "working": working}))


@given(NESTED)
def test_the_column_solvers_true_trace_ends_in_pythons_value(text):
    assert_every_rewrite_is_true(text, COLUMNS)


@pytest.mark.parametrize(
    ("text", "prompt"),
    [("1+2*3", "(1 + (2 * 3))"), ("8 / 2 - -1 =", "((8 / 2) - -1)"), ("-(1 - 2) * 3", "((0 - (1 - 2)) * 3)")],
)
def test_precedence_is_spelled_out_with_brackets(text, prompt):
    assert FORMAT.prompt(compgen.solve(text)) == prompt


def test_the_columns_of_a_sum_and_of_a_division():
    examples = dict(COLUMNS.examples([compgen.solve("47 + 85"), compgen.solve("108 / 9")]))
    assert examples["_+_754800"] == "X".ljust(21, "_") + "021311"
    assert examples["_/_8_0_19__"] == "(1Y + ((A - BY) / B))" + "00000_1_"


def test_examples_hold_the_rows_own_steps_and_no_others():
    form = FORMATS.parse({"name": "rewriting", "working": False})
    assert dict(form.examples([compgen.solve("((12 - 30) * 4)")])) == {
        "((12 - 30) * 4)?": "011111111100000",
        ")03 - 21(": "81-",
        "(-18 * 4)?": "111111111",
        ")4 * 81-(": "27-",
        "-72?": "000",
    }


def test_a_modulus_reduces_every_label():
    problem = compgen.Problem("((7 * 8) + 9)", "5", {"modulus": 10})
    assert FORMAT.text(problem) == "([(7 * 8)=6] + 9)\n[(6 + 9)=5]\n5"
    assert FORMATS.parse("reductions").target(problem) == "(6 + 9)=5"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(7 / 2)", "whole"),
        ("(0.5 * 2)", "whole"),
        ("(999999999 * 999999999)", "more working"),
    ],
)
def test_what_cannot_be_rewritten_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        FORMAT.prompt(compgen.solve(text))


@pytest.mark.parametrize(
    ("trace", "fault"),
    [
        ("([(2 + 3)=6] * 4)\n[(6 * 4)=25]\n25", "solving +"),
        ("([(2 + 3)=5] * 4)\n[(5 * 4)=(5 * 2)0]\n[(5 * 2)=10]0\n100", "solving *"),
        ("([(2 + 3)=(1 / 0)] * 4)", "solving +"),
        ("([(2 + 3)=] * 4)", "solving +"),
        ("((2 + [3) * 4)=12]\n((2 + 12", "selection"),
        ("([(2 + 3)=5] * 4)\n(5 * 4)", "selection"),
        ("([(2 + 3)=(2 + 3)] * 4)", "no end"),
    ],
)
def test_the_first_mistake_is_named(trace, fault):
    assert FORMAT.classify_error(compgen.solve("((2 + 3) * 4)"), trace) == fault


def test_the_loop_rewrites_any_text_and_imports_no_arithmetic():
    def mark(texts):
        return [text.replace("ab", "11").replace("a", "0").replace("b", "0") for text in texts]

    (trace,) = rewrite(["aab"], mark, lambda pieces: ["ba"] * len(pieces))
    assert (str(trace), trace.finished) == ("a[ab=ba]\n[ab=ba]a\nbaa", True)
    nodes = list(ast.walk(ast.parse((ROOT / "generator/formats/rewriting/loop.py").read_text())))
    assert {node.module for node in nodes if isinstance(node, ast.ImportFrom)} == {"collections.abc", "dataclasses"}
    assert not {"int", "eval"} & {node.func.id for node in nodes if hasattr(getattr(node, "func", 0), "id")}


@pytest.mark.parametrize("solve", [str, "{0}{0}".format, lambda piece: str(int(piece) + 1), lambda piece: ""])
def test_a_loop_that_would_never_end_is_unfinished(solve):
    (trace,) = rewrite(["5"], lambda texts: ["1" * len(texts[0])], lambda pieces: list(map(solve, pieces)))
    assert not trace.finished
    assert FORMAT.read_answer(str(trace)) is None


def test_the_column_layout_imports_no_arithmetic():
    nodes = list(ast.walk(ast.parse((ROOT / "generator/formats/rewriting/columns.py").read_text())))
    assert [alias.name for node in nodes if isinstance(node, ast.Import | ast.ImportFrom) for alias in node.names] == [
        "re"
    ]
    assert not {"int", "eval"} & {node.func.id for node in nodes if hasattr(getattr(node, "func", 0), "id")}


def test_a_piece_within_its_own_working_ends_the_loop_at_once():
    solutions = {"a": "xbx", "b": "yay"}
    (trace,) = rewrite(
        ["za" + "z" * 50],
        lambda texts: ["".join("01"[character in "ab"] for character in texts[0])],
        lambda pieces: [solutions[piece] for piece in pieces],
    )
    assert not trace.finished
    assert [piece for piece, _ in rewrites_in(str(trace))] == ["a", "b", "a"]


def test_rows_of_one_outline_still_teach_the_selector():
    prompts = [prompt for prompt, _ in FORMAT.examples(compgen.solve(f"({n} + 100)") for n in range(100, 700))]
    assert len({prompt for prompt in prompts if prompt.endswith("?")}) == 200


def test_a_trace_is_never_exported_as_a_prompt():
    with pytest.raises(InputError, match="no single prompt"):
        compgen.export("rewriting", "out", kind="prompt-completion")
