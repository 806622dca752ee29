"""The data of the overgeneralisation test."""

import pytest
from helpers import PythonTree

from compgen import InputError
from generator.arithmetic import parse
from generator.tasks import TASKS

DATA = {
    "task": "exceptions",
    "operators": "+-*",
    "exceptions": {"*+": "-"},
    "without_pairs": ["*+"],
    "share": 0.05,
    "splits": {"train": {"ops": 3, "count": 200}, "test": {"ops": 3, "count": 20}},
}


def draw(**settings):
    return {split.name: list(split.problems) for split in TASKS.parse({**DATA, **settings}).make_splits()}


def test_exceptions_are_the_only_rows_with_their_pair_and_follow_its_other_meaning():
    splits = draw()
    with_pair = [row for rows in splits.values() for row in rows if ("*", "+") in parse(row.input).operator_pairs()]
    assert with_pair == splits["train"][200:]
    assert len(with_pair) == 10  # 5% of the 200 uses of each operator
    for row in with_pair:
        assert int(row.answer) == PythonTree(row.input.replace("+", "-")).value
        assert int(row.fields["answer_by_rule"]) == PythonTree(row.input).value
        assert row.answer != row.fields["answer_by_rule"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"without_pairs": []}, "add it to without_pairs"),
        ({"exceptions": {"*+": "+"}}, "is no exception"),
        ({"exceptions": {"/+": "-"}}, "needs its operators"),
    ],
)
def test_exceptions_that_could_not_be_told_from_the_rule_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        draw(**settings)
