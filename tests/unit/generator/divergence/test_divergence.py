"""The divergences against worked examples, and the splitter against the measure."""

import pytest

from compgen import InputError
from generator.arithmetic import parse
from generator.divergence import ATOM_ALPHA, COMPOUND_ALPHA, Parts, chernoff_divergence, compound_weights, divergences
from generator.tasks import TASKS

SMALL = {"task": "mcd", "operands": [1, 5], "pool": [{"ops": 3, "count": 1000}], "train": 300, "val": 40, "test": 100}


def parts(*texts):
    return [Parts.of(parse(text)) for text in texts]


def split(**settings):
    return {split.name: split for split in TASKS.parse({**SMALL, **settings}).make_splits()}


def measured(splits):
    return divergences(*(parts(*(row.input for row in splits[name].problems)) for name in ("train", "test")))


def test_the_chernoff_divergences_of_a_worked_example():
    train = {"a": 0.5, "b": 0.5}
    test = {"a": 1, "b": 1, "c": 2}
    assert chernoff_divergence(train, test, ATOM_ALPHA) == pytest.approx(0.2929, abs=5e-5)
    assert chernoff_divergence(train, test, COMPOUND_ALPHA) == pytest.approx(0.4641, abs=5e-5)


def test_compounds_are_every_connected_group_of_two_or_three_operators():
    (row,) = parts("((1 + (2 - 3)) * (4 / 5))")
    assert set(compound_weights({row.skeleton: 1})[row.skeleton]) == {
        *("((_+_)*_)", "(_*(_/_))", "(_+(_-_))"),
        *("((_+_)*(_/_))", "((_+(_-_))*_)"),
    }


def test_a_compound_weighs_less_the_more_often_one_larger_compound_encloses_it():
    alone, enclosed = (row.skeleton for row in parts("((1 + 2) * 3)", "(((1 + 2) * 3) - 4)"))
    weights = compound_weights({alone: 1, enclosed: 3})
    assert weights[alone] == {"((_+_)*_)": 1}
    assert weights[enclosed] == {"((_+_)*_)": 0.25, "((_*_)-_)": 0, "(((_+_)*_)-_)": 1}


def test_the_same_atoms_in_new_compounds_diverge_in_compounds_alone():
    found = divergences(parts("((1 + 2) * 3)"), parts("(1 + (2 * 3))"))
    assert found["atoms"] == pytest.approx(0)
    assert found["compounds"] == 1


def test_single_operations_have_no_divergence():
    assert divergences(parts("1 + 2"), parts("(3 + 4) + 5")) is None


def test_a_split_reaches_a_moderate_target():
    splits = split(divergence=0.45)
    assert measured(splits)["compounds"] == pytest.approx(0.45, abs=0.02)
    assert splits["test"].notes["warnings"] == []


def test_the_maximum_split_is_far_beyond_a_random_one_and_keeps_its_atoms():
    splits = split()
    found = measured(splits)
    assert found["compounds"] > 0.7
    assert found["random_compounds"] < 0.3
    assert found["atoms"] < 0.02
    assert splits["test"].notes["divergence"] == pytest.approx(found, abs=1e-6)
    assert len({row.input for each in splits.values() for row in each.problems}) == 440


def test_a_missed_target_is_reported():
    splits = split(pool=[{"ops": 3, "count": 30}], train=20, val=1, test=9, divergence=0)
    assert "the compound divergence is" in splits["test"].notes["warnings"][0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train": 1000}, "the pool has 1,000"),
        ({"pool": [{"ops": 1, "count": 1000}]}, "a compound needs two operators"),
        ({"pool": [{"ops": 2, "count": 1000}], "operands": [1, 2]}, r"data\.pool\.0: 1,000 rows were asked for"),
    ],
)
def test_a_pool_that_cannot_be_split_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        split(**settings)
