"""The tree model, with Python's own arithmetic in place of the learned cell."""

import pytest
import torch
from helpers import PythonTree, read_jsonl, run_folder
from hypothesis import given
from hypothesis import strategies as st
from small_models import VOCABULARY, build
from torch.nn import functional

import compgen
from compgen.decoding.generation import TextGenerator
from compgen.methods.tree.model import ColumnCell
from compgen.methods.tree.trees import bracket_tree
from generator.formats.notations import Complement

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


@pytest.mark.parametrize(
    ("text", "message"), [("500", "hold only -500 to 499"), ("30 * 30 - 800", "value 900"), ("1 / 2 * 2", "whole")]
)
def test_a_value_that_does_not_fit_is_refused_wherever_it_is_in_the_tree(text, message):
    with pytest.raises(compgen.InputError, match=message):
        Complement(columns=3).prompt(compgen.solve(text))


def test_a_column_sees_the_pairs_of_digits_whose_places_add_up_to_its_own():
    cell = ColumnCell(8, top_down=False)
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
