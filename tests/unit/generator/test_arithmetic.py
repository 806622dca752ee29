from fractions import Fraction

import pytest
from helpers import PythonTree
from hypothesis import given
from hypothesis import strategies as st

from generator.arithmetic import parse, problem_key, solve, try_parse
from generator.common.errors import InputError

spaces = st.sampled_from(["", " ", "  "])
expressions = st.recursive(
    st.integers(-50, 10**20).map(str),
    lambda inner: st.one_of(
        st.tuples(inner, spaces, st.sampled_from("+-*/"), spaces, inner).map("".join),
        inner.map("({})".format),
        inner.map("-({})".format),
    ),
    max_leaves=12,
)


@given(expressions)
def test_value_and_facts_are_pythons(text):
    try:
        python = PythonTree(text)
    except ZeroDivisionError:
        assert try_parse(text) is None
        return
    ours = parse(text)
    assert (ours.value, ours.depth, ours.steps) == (python.value, python.depth, python.steps)
    assert ours.peak == max(map(abs, python.values))
    assert parse(ours.bracketed()).value == parse(ours.bracketed(sort_sides=True)).value == python.value


@given(st.text("0123456789+-*/(). =e_x", max_size=12))
def test_any_text_parses_as_python_does_or_not_at_all(text):
    expression = try_parse(text)
    if expression and not {".", "0", "="} & set(text):  # Python has floats, and no leading zeros
        assert expression.value == PythonTree(text).value


@pytest.mark.parametrize(
    "text", ["", "1 2", "2**3", "2//3", "(1+2", "1+2)", "1+", "2(3)", "1.2.3", "__import__('os')", "٣+1"]
)
def test_other_text_is_refused(text):
    with pytest.raises(InputError, match="not arithmetic"):
        parse(text)


@pytest.mark.parametrize(
    ("text", "shape"),
    [("(1+2)*(3+4)", "balanced"), ("1+2+3+4", "chain-left"), ("1+(2+(3+4))", "chain-right"), ("1+((2+3)+4)", "mixed")],
)
def test_shapes(text, shape):
    assert parse(text).shape == shape


def test_typed_signs_decimals_and_zeros():
    assert solve("7 × 6 ÷ 2 − 1 =").row()["input"] == "7 * 6 / 2 - 1"
    assert parse("0.1 + 0.2").value == Fraction(3, 10)
    assert (solve("007+1").input, solve("007+1").answer) == ("007+1", "8")


def test_only_sums_and_products_commute():
    def key(text):
        return parse(text).bracketed(sort_sides=True)

    assert key("(1+2)*3") == key("3*(2+1)")
    assert key("(1-2)*3") != key("3*(2-1)")


def test_long_expressions_need_no_recursion_and_limits_are_stated():
    assert parse("(" * 1000 + "1" + "+1)" * 1000).depth == 1000
    with pytest.raises(InputError, match="limit of 1,000"):
        parse("(" * 1001 + "1" + ")" * 1001)
    with pytest.raises(InputError, match="limit of 4,000"):
        parse("9" * 5000)


def test_leading_zeros_never_give_a_number_the_key_of_another():
    assert len({problem_key(text, parse(text)) for text in ("7", "007", "7007")}) == 3
