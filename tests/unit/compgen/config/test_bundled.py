"""`list`, `init`, and the error for an unknown study."""

from pathlib import Path

import pytest
from helpers import cli_here

import compgen
from compgen.config.load import load_study


def listed(*arguments):
    names = [study.name for study in compgen.list_studies()]
    lines = [line.split() for line in cli_here("list", *arguments).stdout.splitlines()]
    return [(words[0], words[1]) for words in lines if words and words[0] in names]


def test_list_fits_one_screen_and_starts_with_quick():
    lines = cli_here("list").stdout.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 100
    assert listed()[0][0] == "quick"


def test_the_whole_list_has_each_study_once():
    sizes = listed("--all")
    assert sorted(name for name, _ in sizes) == [study.name for study in compgen.list_studies()]
    assert {("study1", "large"), ("lee", "large"), ("lee-small", "laptop")} <= set(sizes)


def test_a_paper_lists_its_own_studies():
    assert [name for name, _ in listed("position-coupling")] == ["long-addition", "long-addition-small"]
    assert "Did you mean 'calculon'" in cli_here("list", "calculn").stderr


def test_init_is_short_unless_all_keys_are_asked_for():
    cli_here("init", "short")
    cli_here("init", "long", "--all")
    assert len(Path("short.yaml").read_text().splitlines()) < 35
    assert "warmup_steps" in Path("long.yaml").read_text()


@pytest.mark.parametrize(("wrong", "right"), [("quikc", "quick"), ("addition", "long-addition"), ("small", "-small")])
def test_an_unknown_study_gets_a_few_suggestions(wrong, right):
    with pytest.raises(compgen.InputError, match=f"Did you mean '[^']*{right}") as caught:
        load_study(wrong)
    assert sum(f"'{study.name}'" in str(caught.value) for study in compgen.list_studies()) <= 3
