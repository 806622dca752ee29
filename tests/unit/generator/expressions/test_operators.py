"""The operators beyond + - * and /, against Python's own evaluation of the same text."""

import ast
import math
import operator
import re

import pytest
from helpers import cli_here, write

import compgen
from compgen.battery.measures import _INNERMOST
from generator.arithmetic import parse
from generator.common.errors import InputError

FUNCTIONS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Mod: operator.mod}
FUNCTIONS |= {ast.BitOr: max, ast.BitAnd: min, ast.BitXor: math.gcd}
ALL = ["+", "-", "*", "%", "max", "min", "gcd"]


@pytest.fixture(autouse=True)
def _gcd():
    compgen.OPERATORS.register("gcd", math.gcd)


def value(text):
    def of(node):
        if isinstance(node, ast.BinOp):
            return FUNCTIONS[type(node.op)](of(node.left), of(node.right))
        return ast.literal_eval(node)

    return of(ast.parse(text.replace("max", "|").replace("min", "&").replace("gcd", "^"), mode="eval").body)


def rows(count=150, **rules):
    data = {"task": "expressions", "operators": ALL, "splits": {"train": {"ops": 3, "count": count, **rules}}}
    return compgen.make_data(data)["train"]


def test_answers_and_facts_are_right():
    made = rows(operands=[-9, 20])
    assert all(int(row.answer) == value(row.input) == int(compgen.solve(row.input).answer) for row in made)
    assert {symbol for row in made for symbol in row.facts["operator"]} == set(ALL)
    assert all(set(row.facts["operator"]) == set(re.findall(r" (\S+) ", row.input)) for row in made)


def test_pairs_are_held_out():
    assert all(("gcd", "max") in parse(row.input).operator_pairs() for row in rows(20, with_pairs=["gcd max"]))
    assert not any(("*", "gcd") in parse(row.input).operator_pairs() for row in rows(without_pairs=["*gcd"]))


def test_a_row_with_no_value_is_never_drawn():
    compgen.OPERATORS.register("div", operator.floordiv)
    assert all(int(row.answer) == eval(row.input.replace("div", "//")) for row in rows(operators=["-", "div"]))


@pytest.mark.parametrize("name", ["prefix", "postfix", "reductions"])
def test_formats_show_the_operator(name):
    form = compgen.FORMATS.parse(name)
    problem = compgen.solve("((12 gcd 18) max (7 % 4))")
    assert form.read_answer(form.target(problem)) == "6"
    assert "gcd" in form.prompt(problem)


def test_localism_finds_the_innermost_step():
    assert _INNERMOST.search("((12 gcd -18) max 3)").groups() == ("12", "-18")


def test_the_audit_finds_a_wrong_answer():
    write("rows.csv", "input,output\n(12 gcd 18),6\n(3 max 9),3\n(7 % 4),3\n")
    findings = compgen.audit(["rows.csv"])["findings"]
    assert [finding["count"] for finding in findings if finding["kind"] == "wrong_answers"] == [1]


@pytest.mark.parametrize(
    "model", [{"arch": "tree", "cell": "columns"}, {"arch": "rewriter", "format": "rewriting", "decoder": "rewriting"}]
)
def test_a_method_that_knows_only_four_operators_refuses_others(model):
    data = {"task": "expressions", "operators": ["+", "max"], "splits": {"train": {"ops": 2, "count": 9}}}
    data["splits"]["val"] = {"ops": 2, "count": 4}
    with pytest.raises(InputError, match="knows only"):
        compgen.run_study({"data": data, "models": {"mine": model}}, "out", quiet=True)


@pytest.mark.parametrize("symbol", ["+", "", "a b", "2", "(", "x1"])
def test_a_symbol_that_could_be_misread_is_refused(symbol):
    with pytest.raises(InputError, match="cannot be an operator"):
        compgen.OPERATORS.register(symbol, max)


def test_compound_divergence_takes_any_operator():
    pool = {"pool": [{"ops": 3, "count": 80}], "train": 30, "val": 5, "test": 5}
    made = compgen.make_data({"task": "mcd", "operators": ["+", "max", "gcd"], **pool})
    assert all(int(row.answer) == value(row.input) for row in made["test"])


def test_the_audit_reads_an_export_and_checks_it_with_the_plugin():
    splits = {"train": {"ops": 2, "count": 20}}
    compgen.export({"data": {"task": "expressions", "operators": ["gcd"], "splits": splits}}, "data", kind="csv")
    del compgen.OPERATORS.parts["gcd"]
    plugin = write("own.py", "import compgen\n\ncompgen.OPERATORS.register('gcd', lambda left, right: -1)\n")
    assert cli_here("audit", "data/train.csv").returncode == 0
    assert "wrong answers: 20 of 20" in cli_here("audit", "data/train.csv", "--plugin", plugin).stdout
