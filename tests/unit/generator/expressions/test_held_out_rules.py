"""The rules that keep steps, shapes, operands and swapped rows out of a split."""

from fractions import Fraction
from itertools import product

import pytest
from helpers import PythonTree

from compgen import InputError
from generator.arithmetic import parse
from generator.expressions import has_wiped_subtree, single_swaps, trivial_steps, up_to_swaps
from generator.expressions.rules import Bucket, Family, count_shapes, is_in_family, shape_at
from generator.expressions.sampler import count_rows
from generator.tasks import TASKS

HELD_OUT = "((1 + (2 + 3)) + (4 + 5))"


def inputs(splits, **rules):
    task = TASKS.parse({"task": "expressions", "splits": splits, **rules})
    return {split.name: [problem.input for problem in split.problems] for split in task.make_splits()}


def is_trivial(left, operator, right):
    value = {"+": left + right, "-": left - right, "*": left * right, "/": Fraction(left) / (right or 1)}[operator]
    ones = {"*": (left, right), "/": (right, value)}.get(operator, ())
    return 0 in (left, right, value) or any(abs(number) == 1 for number in ones)


def all_swaps(text):
    found = {text}
    while len(found) < len(more := found | {twin for known in found for twin in single_swaps(known)}):
        found = more
    return found


def test_a_row_and_all_its_swaps_have_the_key_that_a_parse_gives():
    for text in inputs({"train": {"ops": 4, "count": 50}}, operands=[-5, 12], operators="+ - * / max")["train"]:
        assert set(map(up_to_swaps, all_swaps(text))) == {parse(text).bracketed(sort_sides=True)}


def test_no_step_is_trivial_when_asked():
    rows = inputs({"train": {"ops": 4, "count": 300}}, operands=[-5, 9], min_divisor=1, trivial_steps=False)["train"]
    steps = [step for text in rows for step in PythonTree(text).steps]
    assert not any(is_trivial(*step) for step in steps)
    assert {operator for _, operator, _ in steps} == set("+-*/")


def test_trivial_steps_are_counted_as_they_are_defined():
    for text in inputs({"train": {"ops": 3, "count": 200}}, operands=[-3, 3], min_divisor=1)["train"]:
        assert trivial_steps(parse(text)) == [bool(is_trivial(*step)) for step in PythonTree(text).steps]


def test_the_rows_without_a_trivial_step_are_counted_exactly():
    steps = product(range(7), "+-*/", range(7))
    allowed = [step for step in steps if not is_trivial(*step) and (step[1] != "/" or step[0] % step[2] == 0)]
    assert count_rows(Bucket(ops=1, count=1, operands=(0, 6), trivial_steps=False)) == len(allowed)


@pytest.mark.parametrize(
    ("text", "is_wiped"),
    [
        ("(0 * (2 + 3))", True),
        ("(((2 + 3) * (4 - 4)) + 1)", True),
        ("((2 - 2) / (1 + 2))", True),
        ("((2 - 2) * 5)", False),
        ("(0 + (2 + 3))", False),
        ("(0 * 5)", False),
    ],
)
def test_a_zero_wipes_out_only_operations_that_it_multiplies_or_is_divided_by(text, is_wiped):
    assert has_wiped_subtree(parse(text)) == is_wiped


def test_a_shape_is_in_just_the_families_that_list_it():
    shapes = [shape_at(Family("up-to", 4, 4), rank) for rank in range(14)]
    for family in (Family("exact", 4, 3), Family("balanced", 4), Family("chain", 4), Family("up-to", 3, 3)):
        listed = {shape_at(family, rank) for rank in range(count_shapes(family))}
        assert {shape for shape in shapes if is_in_family(shape, family)} == listed & set(shapes)


def test_a_held_out_shape_is_in_its_own_split_alone():
    bucket = {"ops": 4, "depth": 3, "count": 100}
    splits = {"train": bucket, "ood": {**bucket, "with_shapes": HELD_OUT, "without_shapes": []}}
    rows = inputs(splits, without_shapes=[HELD_OUT])
    trained = {PythonTree(text).outline for text in rows["train"]}
    assert len(trained) == 5
    assert PythonTree(HELD_OUT).outline not in trained
    assert {PythonTree(text).outline for text in rows["ood"]} == {PythonTree(HELD_OUT).outline}


def test_every_row_has_a_large_operand():
    for text in inputs({"train": {"ops": 2, "count": 50}}, operands=[-20, 20], with_operand_above=18)["train"]:
        assert "19" in text or "20" in text


def test_single_swaps_of_a_worked_example():
    assert set(single_swaps("((-2 * 3) + (4 - (5 + 5)))")) == {
        "((3 * -2) + (4 - (5 + 5)))",
        "((4 - (5 + 5)) + (-2 * 3))",
    }


def test_swapped_pairs_are_one_swap_apart_and_keep_the_rules():
    bucket = {"ops": 4, "depth": 3, "count": 200, "swapped_pairs": True}
    rows = inputs({"test": bucket}, without_shapes=[HELD_OUT])["test"]
    assert len(set(rows)) == 200
    assert PythonTree(HELD_OUT).outline not in {PythonTree(text).outline for text in rows}
    for first, second in zip(rows[::2], rows[1::2], strict=True):
        assert second in single_swaps(first)
        assert PythonTree(first).value == PythonTree(second).value


@pytest.mark.parametrize("is_allowed", [True, False])
def test_swapped_training_rows_can_be_kept_out_of_other_splits(is_allowed):
    splits = {"train": {"ops": 2, "count": 100}, "test": {"ops": 2, "count": 50}}
    rows = inputs(splits, operands=[1, 5], operators="+*", commuted_overlap=is_allowed)
    assert any(all_swaps(text) & set(rows["train"]) for text in rows["test"]) == is_allowed


@pytest.mark.parametrize(
    ("bucket", "message"),
    [
        ({"without_shapes": ["1 + 2 + 3", "1 + (2 + 3)"]}, "rules out every shape"),
        ({"with_shapes": ["1 + 2"]}, "other ops, depth or shape"),
        ({"with_shapes": ["1 + 2 + 3"], "without_shapes": ["1 * 2 * 3"]}, "without_shapes: \\[\\]"),
        ({"with_shapes": ["chain"]}, "give a shape as an example"),
        ({"with_operand_above": 20}, "no operand is above 20"),
        ({"swapped_pairs": True, "count": 3}, "even count"),
        ({"swapped_pairs": True, "operators": "-/"}, "such as \\+ or \\*"),
    ],
)
def test_an_impossible_bucket_is_refused(bucket, message):
    with pytest.raises(InputError, match=message):
        inputs({"train": {"ops": 2, "count": 2, **bucket}})
