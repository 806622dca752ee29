"""The formats of digit arithmetic, against the authors' own text and Python's arithmetic."""

import re
from decimal import ROUND_FLOOR, Decimal

import pytest
from helpers import assert_refused, cli
from hypothesis import given
from hypothesis import strategies as st

import compgen
from compgen.metrics.scorers import SCORERS
from generator.common.errors import InputError
from generator.digits.questions import DOMAINS, FunctionProblem, problem_of
from generator.formats import FORMATS

LEE = {
    "add_detailed": "detailed",
    "add_simplified": "simplified",
    "mul_detailed": "detailed",
    "sin_detailed": "detailed",
    "sqrt_detailed": "detailed",
    "sub_detailed_v1": "detailed",
    "sub_detailed_v2": "detailed-compare",
    "sub_simplified": "simplified",
}
MUFFO = {"baseline": "calculon-baseline", "spaced": "calculon-spaced", "decomp": "calculon-decomposition"}
NOISY = [{"name": "simplified", "noise": noise} for noise in ("digits", "carries", "both")]
ANY_LENGTH = [
    *("plain", "wrapped", "reverse", "spaced", "coupled", "abacus", "simplified", "detailed", "detailed-compare"),
    *("calculon-baseline", "calculon-spaced", {"name": "reverse", "spaces": True}, *NOISY),
]


def natural(digits):
    return st.integers(1, digits).flatmap(lambda length: st.integers(0, 10**length - 1))


def read_back(name, problem):
    form = FORMATS.parse(name)
    assert form.up_to_end(form.target(problem) + "\nnext\n") == form.target(problem)
    return form.read_answer(form.target(problem))


@pytest.mark.parametrize("name", sorted(set(LEE.values())))
def test_show_gives_lee_et_als_samples(name, reference):
    text = "".join((reference / f"lee2023/samples/{file}.txt").read_text() for file in LEE if LEE[file] == name)
    assert cli("show", "-", "--format", name, stdin="\n".join(re.findall("Input:\n(.*)", text))).stdout == text


@pytest.mark.parametrize("kind", MUFFO)
def test_show_gives_muffo_et_als_samples(kind, reference):
    text = "".join((reference / f"muffo2022/{name}_{kind}.txt").read_text() for name in ("add", "sub", "mul"))
    signs = {"plus": "+", "minus": "-", "times": "*"}
    asked = [f"{a}{signs[word]}{b}" for a, word, b in re.findall(r"^Compute\D*(\d+) (\w+) (\d+)", text, re.MULTILINE)]
    assert len(asked) == 90
    assert cli("show", *asked, "--format", MUFFO[kind]).stdout == text


@pytest.mark.parametrize(
    ("name", "question", "text"),
    [
        ("plain", "sqrt(7.25)", "sqrt(7.25)=2.6925"),
        ("plain", "sin(0.75)", "sin(0.75)=0.6816"),
        ("wrapped", "86+957", "$86+957=1043$"),
        ("padded", "86+57", "086+057=0143"),
        ("padded", "86-957", "086-957=-0871"),
        ("reverse", "86-957", "$86-957=178-$"),
        ("spaced", "86 + 957", "8 6 + 9 5 7 = 1 0 4 3"),
        ("coupled", "86+157", "086+157=3420"),
        ("abacus", "80+157", "08+751=732"),
    ],
)
def test_one_line_formats(name, question, text):
    assert FORMATS.parse(name).text(compgen.solve(question)) == text


@given(natural(30), st.sampled_from("+-*"), natural(30))
def test_the_true_text_is_right_in_every_format(left, operator, right):
    def check(name, a, b):
        value = {"+": a + b, "-": a - b, "*": a * b}[operator]
        assert read_back(name, compgen.solve(f"{a}{operator}{b}")) == str(value)

    for name in ANY_LENGTH:
        if operator != "*" or "simplified" not in str(name):
            check(name, left, right)
    check("padded", left % 1000, right % 1000)
    check("calculon-decomposition", left % 1000, right % 1000)


@given(
    st.sampled_from(list(DOMAINS)).flatmap(
        lambda name: st.builds(FunctionProblem, st.just(name), st.integers(*DOMAINS[name]))
    )
)
def test_the_true_text_of_a_function_is_within_tolerance(call):
    problem = problem_of(call)
    scorer = SCORERS.parse("tolerance")
    assert compgen.solve(problem.input) == problem
    for name in ("plain", "wrapped", "reverse", "spaced"):
        assert read_back(name, problem) == problem.answer
    assert scorer.is_correct(read_back("detailed", problem), problem)
    if call.operator == "sqrt":
        root = Decimal(str(call.x)).sqrt().quantize(Decimal("0.0001"), ROUND_FLOOR)
        assert Decimal(problem.answer) == root


@pytest.mark.parametrize(("answer", "is_right"), [("0.6821", True), ("0.6811", True), ("0.6822", False), ("x", False)])
def test_the_tolerance_is_exact_at_its_edge(answer, is_right):
    assert SCORERS.parse("tolerance").is_correct(answer, compgen.solve("sin(0.75)")) == is_right


@pytest.mark.parametrize(
    ("name", "output"),
    [
        *(("reverse", output) for output in ("0", "$", "0$0$", "0 0$", "x$")),
        ("detailed", "<scratch>\n0"),
        ("detailed", "</scratch>\n0\n0"),
        ("simplified", "0"),
        ("calculon-baseline", "0"),
        ("calculon-baseline", " Final result = "),
    ],
)
def test_what_cannot_be_read_is_not_zero(name, output):
    assert FORMATS.parse(name).read_answer(output) is None


@pytest.mark.parametrize(("noise", "digits", "carries"), [("digits", 10, 1), ("carries", 1, 2), ("both", 10, 2)])
def test_noise_reaches_only_what_it_names(noise, digits, carries):
    form = FORMATS.parse({"name": "simplified", "noise": noise})
    firsts = [re.match(r"A->(\d) , C->(\d)", form.target(compgen.solve(f"{n}1+2"))) for n in range(1, 200)]
    assert [len({first[group] for first in firsts}) for group in (1, 2)] == [digits, carries]


@pytest.mark.parametrize(
    ("name", "question", "old", "new", "fault"),
    [
        ("detailed", "86+957", "8+5+1=14", "8+5+1=13", "column 2"),
        ("detailed", "86+957", "[8,6] has", "[8,8] has", "copying"),
        ("detailed", "sin(0.75)", "0.6815", "0.7", "step 2"),
        ("detailed-compare", "74-173", "74<173", "74>=173", "comparison"),
        ("simplified", "86+957", "1043", "143", "answer"),
        ("simplified", "86+957", "1043", "1043\n1", "no end"),
        ("calculon-decomposition", "86+957", "= 3 units", "= 2 units", "computing"),
    ],
)
def test_the_first_wrong_step_is_named(name, question, old, new, fault):
    form = FORMATS.parse(name)
    problem = compgen.solve(question)
    assert form.classify_error(problem, form.target(problem).replace(old, new)) == fault


@pytest.mark.parametrize(
    ("name", "question", "cause"),
    [
        ("reverse", "1+2+3", "not digit arithmetic"),
        ("reverse", "007+1", "leading zero"),
        ("padded", "1000+1", "raise format.digits"),
        ("simplified", "2*3", "use detailed"),
        ("coupled", "sin(0.5)", "is for"),
        ("detailed", "sqrt(0.5)", "whole part"),
        ("calculon-decomposition", "999999+1", "6 places"),
    ],
)
def test_what_a_format_cannot_write_is_refused(name, question, cause):
    with pytest.raises(InputError, match=cause):
        FORMATS.parse(name).text(compgen.solve(question))


def test_show_takes_a_formats_settings():
    assert cli("show", "12+9", "--format", "{name: padded, digits: 4}").stdout == "0012+0009=00021\n"
    assert_refused(cli("show", "12+9", "--format", "{name: padded, width: 4}"), "width")


@given(natural(12), natural(12), st.sampled_from("+-*"), st.booleans())
def test_binary_text_is_true_in_pythons_base_two(left, right, operator, reverse):
    form = FORMATS.parse({"name": "binary", "reverse": reverse})
    answer = {"+": left + right, "-": left - right, "*": left * right}[operator]
    problem = compgen.Problem(f"({left} {operator} {right})", str(answer))
    target = form.target(problem)
    assert [int(number, 2) for number in re.findall("[0-9]+", form.prompt(problem))] == [left, right]
    assert int(target[::-1] if reverse else target, 2) == answer
    assert form.read_answer(target) == str(answer)


@pytest.mark.parametrize("output", ["", "12", "1 0", "1_0", "0b1", "1-"])
def test_only_a_binary_numeral_is_a_binary_answer(output):
    assert FORMATS.parse("binary").read_answer(output) is None


def test_binary_refuses_decimal_fractions():
    with pytest.raises(InputError, match="whole numbers"):
        FORMATS.parse("binary").prompt(compgen.Problem("1.5+2", "3.5"))
