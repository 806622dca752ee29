import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compgen
from compgen.data.replies import extract_answer


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("The answer is 42.", "42", "42"),
        ("8-3 = 5", "8", "5"),
        ("so 8-3", "8", "3"),
        ("(1 - 8) = -7", "1", "-7"),
        ("It is −7!", "-7", "-7"),
        ("She earns $1,234.50, or -$18.00", "1234.5", "-18"),
        ("1,2,3", "1", "3"),
        ("12,3456", "12", "3456"),
        ("about .50 or 3/4", "0.5", "3/4"),
        ("Wait...5", "5", "5"),
        (r"\boxed{007}", "007", "007"),
        ("2e5", "2e5", "2e5"),
        ("I cannot say", None, None),
    ],
)
def test_the_number_rules(text, first, last):
    assert extract_answer("first-number", text) == first
    assert extract_answer("last-number", text) == last


@settings(max_examples=40)
@given(st.integers(-(10**30), 10**30), st.sampled_from(["{}", "It is {:,}.", "**{}**", "= {:,}.00 in all"]))
def test_an_integer_is_found_as_python_writes_it(number, template):
    assert extract_answer("last-number", template.format(number)) == str(number)


def test_a_regular_expression_gives_its_group_or_its_whole_first_match():
    assert extract_answer(r"#### (\S+)", "3 and 4\n#### 7\n#### 8") == "7"
    assert extract_answer(r"[A-D]\b", "so C or D") == "C"
    assert extract_answer(r"is (\d*)", "it is ?") is None


@pytest.mark.parametrize(
    ("rule", "message"),
    [("last_number", "Did you mean 'last-number'"), ("(", "not a valid regular"), (r"(\d)(\d)", "groups")],
)
def test_a_bad_rule_is_refused(rule, message):
    with pytest.raises(compgen.InputError, match=message):
        compgen.MODELS.parse({"arch": "predictions", "files": ["a.csv"], "extract": rule})
