"""The tree model, with Python's own arithmetic in place of the learned cell."""

import ast
from collections import Counter

import pytest
import torch
from helpers import PythonTree, read_jsonl, run_folder
from hypothesis import given
from hypothesis import strategies as st
from small_models import VOCABULARY, build
from torch.nn import functional

import compgen
from compgen.decoding.generation import TextGenerator
from compgen.methods.tree.cells import ColumnCell
from compgen.methods.tree.given import bracket_tree, expression_tree
from compgen.methods.tree.trees import bracketed
from generator.formats.notations import Complement, SignAndDigits

TEXTS = ["7", "1 + 2 * 3", "((15 - 3) * (2 - 20))", "-(4 - 9) * -3", "8 / 2 / 2", "(3 - (3 - (3 - (3 - 40))))"]


class ExactCell(torch.nn.Linear):
    """Its weight is unused, but tells decoding the device."""

    def forward(self, left, right, operator_counts):
        operators = torch.arange(4).repeat_interleave(torch.tensor(operator_counts))
        places = 10 ** torch.arange(5)
        a, b = (((side.argmax(-1) * places).sum(-1) + 50_000) % 100_000 - 50_000 for side in (left, right))
        results = torch.stack([a + b, a - b, a * b, a // b.where(b != 0, 1)], dim=1)
        result = results[torch.arange(len(a)), operators] % 100_000
        return 50.0 * functional.one_hot(result[:, None] // places % 10, 10)


@pytest.fixture
def exact():
    model = build({"arch": "tree", "cell": "columns"})
    model.cell = ExactCell(1, 1)
    return model


def test_with_an_exact_cell_a_batch_of_trees_gives_pythons_values(exact):
    outputs = TextGenerator(exact, VOCABULARY, 10, 64).generate(TEXTS)
    assert [Complement().read_answer(output.text) for output in outputs] == [
        str(PythonTree(text).value) for text in TEXTS
    ]


def test_the_steps_are_the_inner_nodes(exact):
    assert exact.describe_steps("(15 - 3) * (2 - 20)") == ["15 - 3 = 12", "2 - 20 = -18", "12 * -18 = -216"]


@given(st.integers(-500, 499))
def test_columns_hold_every_number_of_their_range(number):
    form = Complement(columns=3)
    target = form.target(compgen.Problem("", str(number)))
    assert int(target[::-1]) == number % 1000
    assert form.read_answer(target) == str(number)


@given(st.integers(-999, 999))
def test_a_sign_and_digits_hold_every_number_of_their_range(number):
    form = SignAndDigits(columns=3)
    target = form.target(compgen.Problem("", str(number)))
    assert target == f"{abs(number):03}"[::-1] + str(int(number < 0))
    assert form.read_answer(target) == str(number)


@pytest.mark.parametrize(
    ("text", "message"), [("500", "hold only -500 to 499"), ("30 * 30 - 800", "value 900"), ("1 / 2 * 2", "whole")]
)
def test_a_value_that_does_not_fit_is_refused_wherever_it_is_in_the_tree(text, message):
    with pytest.raises(compgen.InputError, match=message):
        Complement(columns=3).prompt(compgen.solve(text))


def test_a_column_sees_the_pairs_of_digits_whose_places_add_up_to_its_own():
    cell = ColumnCell(8, top_down=False, rank=None)
    seen = []
    cell.features[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    left, right = (functional.one_hot(torch.tensor([digits]), 10).float() for digits in ([1, 2, 3], [4, 5, 6]))
    cell(left, right, [1, 0, 0, 0])
    pairs = [column[100:].nonzero().flatten().tolist() for column in seen[0][0]]
    assert pairs == [[14], [15, 24], [16, 25, 34]]


def test_a_bracket_of_words_is_joined_from_left_to_right():
    tree = bracket_tree("[MAX 2 [MIN 4 7 ] ]")

    def nested(node):
        return (nested(tree[node.left]), nested(tree[node.right])) if node.height else node.text

    assert nested(tree[-1]) == ((("[MAX", "2"), ((("[MIN", "4"), "7"), "]")), "]")


def test_a_study_needs_no_format_and_names_the_models_help(no_figures):
    models = {"lstm": None, "transformer": None, "tree": {"arch": "tree", "cell": "columns", "hidden": 8}}
    report = compgen.run_study({"extends": "smoke", "models": models, "train": {"epochs": 1}}, "out", quiet=True)
    assert "the parse tree, digit columns" in report.text
    rows = [row for row in read_jsonl(run_folder("out", "tree") / "predictions.jsonl") if row["split"] == "ood"]
    nodes = [right for row in rows for right in row["nodes_right"]]
    assert len(nodes) == 2 * len(rows)
    assert report.tables["tree-nodes"].query("split == 'ood'")["mean"].item() == sum(nodes) / len(nodes)
    (explained,) = compgen.load_run("out").explain("((1 + 2) * 3)")
    assert explained["steps"][-1].endswith(f"* 3 = {explained['prediction']}")


# The learned parse.


def with_the_usual_rules(model):
    """Set the parser's weights by hand: brackets first, then products, then from the left."""
    parser = model.parser
    with torch.no_grad():
        parser.steps[VOCABULARY.encode("()")] = torch.tensor([-1.0, 1.0])
        parser.step_size.fill_(5)
        parser.own_scores[VOCABULARY.encode("*/")] = -2
        parser.place_weight.fill_(1)
    return model


def learned(**settings):
    return build({"arch": "tree", "parse": "learned", "cell": "columns", **settings})


EXPRESSIONS = st.recursive(
    st.integers(-20, 20).map(str),
    lambda sides: st.builds(
        str.format, st.sampled_from(["({} {} {})", "{} {} {}", "{}{}{}"]), sides, st.sampled_from("+-*"), sides
    ),
    max_leaves=25,
)


@given(EXPRESSIONS)
def test_the_learned_parser_can_hold_pythons_rules_at_any_length(text):
    (tree,) = with_the_usual_rules(learned()).parser([text])
    assert eval(bracketed(tree)) == eval(text)
    assert bracketed(tree) == bracketed(expression_tree(text))


def test_untrained_it_knows_nothing_of_brackets_or_precedence():
    trees = learned().parser(["((1 + 2) * 3)", "(1 + (2 * 3))", "1 * 2 + 3"])
    assert list(map(bracketed, trees)) == ["(1 + (2 * 3))", "(1 + (2 * 3))", "(1 * (2 + 3))"]


def test_trees_are_drawn_with_the_probabilities_that_are_reported():
    parser = learned().parser
    with torch.no_grad():
        parser.own_scores[VOCABULARY.encode("+-*")] = torch.tensor([1.0, 2.0, 3.0]).log() / 4
    sampled = parser.sample(["1 + 2 - 3 * 4"] * 1000 + ["7"])
    drawn = [bracketed(sampled.trees[place]) for place in sampled.draws[:-1].flatten().tolist()]
    reported = dict(zip(drawn, sampled.log_probabilities[:-1].flatten().exp().tolist(), strict=True))
    expected = {
        "(1 + (2 - (3 * 4)))": 1 / 6 * 2 / 5,
        "(1 + ((2 - 3) * 4))": 1 / 6 * 3 / 5,
        "((1 + 2) - (3 * 4))": 2 / 6,
        "((1 + (2 - 3)) * 4)": 3 / 6 * 1 / 3,
        "(((1 + 2) - 3) * 4)": 3 / 6 * 2 / 3,
    }
    assert reported == pytest.approx(expected)
    assert {tree: count / len(drawn) for tree, count in Counter(drawn).items()} == pytest.approx(expected, abs=0.025)


@pytest.mark.slow
def test_answers_alone_teach_the_parse_on_rows_of_up_to_ten_operators():
    buckets = [{"ops": ops, "count": 64} for ops in (2, 3, 10)]
    data = compgen.make_data({"task": "expressions", "operators": "+-*", "splits": {"train": buckets}})
    far = compgen.make_data({"task": "expressions", "splits": {"far": {"ops": 30, "count": 20}}})["far"]
    train = compgen.ProblemDataset(data["train"], format="complement")
    model = compgen.build_model({"arch": "tree", "parse": "learned", "cell": "columns"}, train.vocabulary)
    model.cell = ExactCell(1, 1)
    compgen.fit(model, train, epochs=40, lr=3e-2)
    assert [bracketed(tree) for tree in model.parser([row.input for row in far])] == [row.input for row in far]


def test_no_parser_is_called_and_untrained_weights_score_nothing(monkeypatch):
    rows = compgen.make_data({"task": "expressions", "splits": {"test": {"ops": 3, "count": 200}}})["test"]
    model = learned()
    monkeypatch.setattr("generator.arithmetic._postfix", None)
    outputs = TextGenerator(model, VOCABULARY, 10, 64).generate([row.input for row in rows])
    right = sum(Complement().read_answer(output.text) == row.answer for output, row in zip(outputs, rows, strict=True))
    assert right <= Counter(row.answer for row in rows).most_common(1)[0][1]


@pytest.mark.parametrize("text", ["3 max 4", "3 +", "2 (3 + 4)"])
def test_a_row_that_is_not_numbers_between_operators_is_refused(text):
    with pytest.raises(compgen.InputError, match="between each two numbers"):
        learned().parser([text])


def test_the_report_says_how_often_the_tree_is_the_true_one(no_figures):
    models = {"lstm": None, "transformer": None, "tree": {"arch": "tree", "parse": "learned", "hidden": 8}}
    report = compgen.run_study({"extends": "smoke", "models": models, "train": {"epochs": 1}}, "out", quiet=True)
    rows = [row for row in read_jsonl(run_folder("out", "tree") / "predictions.jsonl") if row["split"] == "ood"]
    true = sum(row["steps"] == [f"tree: {row['input']}"] for row in rows)
    assert report.tables["tree-nodes"].query("split == 'ood'")["mean"].item() == true / len(rows)
    assert compgen.load_run("out").explain(rows[0]["input"])[0]["steps"] == rows[0]["steps"]
    assert "the parse tree" not in report.text


@pytest.mark.slow
def test_dropping_needless_brackets_keeps_every_tree():
    full, bare = (
        compgen.make_data({"task": "published", "study": "study1", "needless_brackets": keep})["ood_ops7"]
        for keep in (True, False)
    )
    assert [row.input for row in bare] == [ast.unparse(ast.parse(row.input)) for row in full]
    assert [(row.answer, row.facts) for row in bare] == [(row.answer, row.facts) for row in full]
