"""Every piece of a user's code that shapes a run is in its name, and whatever opens the run checks it."""

import json
import linecache
import shutil
import sys
import warnings
from pathlib import Path

import pytest
from helpers import cli_here, write
from plans import TINY, run_names

import compgen
from generator.common.errors import DataWarning

FORMAT = """
import compgen
{imports}

@compgen.FORMATS.register("mine")
class Mine({base}):
    def extra_supervision(self):
        {body}
        return []
"""
BASE = "import compgen\nclass Base(compgen.Format):\n    pass\n"
SCORER = """
import compgen

@compgen.SCORERS.register("judge")
class Judge(compgen.Scorer):
    def is_correct(self, answer, problem):
        return answer == problem.answer
"""
TASK = """
import compgen
import helper

@compgen.TASKS.register("copy")
class Copy(compgen.Task):
    def make_splits(self):
        for name, first in (("train", 10), ("val", 90)):
            yield compgen.Split(name, [compgen.Problem(str(n), helper.answer(n)) for n in range(first, first + 9)])
"""
POSITIONS = """
import compgen
import helper

@compgen.POSITIONS.register("mine")
class Mine(compgen.PositionScheme):
    pass
"""
STUDY = {**TINY, "plugins": ["parts.py"], "train": {"epochs": 0}}


def a_format(imports="", base="compgen.Format", body="pass"):
    return FORMAT.format(imports=imports, base=base, body=body)


def edit(file):
    write(file, Path(file).read_text() + "\n# edited\n")


@pytest.fixture(autouse=True)
def _forget_helpers(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("helper", "deeper", "lib", "lib.helper"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("files", "changes"),
    [
        ({"parts.py": a_format()}, {"train.also": {"mine": 40}}),
        ({"parts.py": a_format("import helper"), "helper.py": ""}, {"format": "mine"}),
        ({"parts.py": a_format("from helper import Base", "Base"), "helper.py": BASE}, {"format": "mine"}),
        ({"parts.py": a_format(body="import helper"), "helper.py": ""}, {"format": "mine"}),
        ({"parts.py": a_format(body="from . import helper"), "helper.py": ""}, {"format": "mine"}),
        ({"parts.py": a_format(body="from lib import helper"), "lib/helper.py": ""}, {"format": "mine"}),
        ({"parts.py": a_format("import helper"), "helper.py": "import deeper", "deeper.py": ""}, {"format": "mine"}),
        (
            {"parts.py": a_format("helper = __import__('hel' + 'per')", body="helper"), "helper.py": ""},
            {"format": "mine"},
        ),
        ({"parts.py": POSITIONS, "helper.py": ""}, {"models.m.positions": "mine"}),
        ({"parts/__init__.py": a_format(), "parts/sub/other.py": ""}, {"plugins": ["parts"], "format": "mine"}),
        (
            {"parts/__init__.py": a_format(body="'a.json'"), "parts/a.json": ""},
            {"plugins": ["parts"], "format": "mine"},
        ),
    ],
    ids=[
        "also",
        "import",
        "base",
        "lazy",
        "relative",
        "folder",
        "indirect",
        "computed",
        "positions",
        "package",
        "data",
    ],
)
def test_editing_the_last_file_gives_another_run(files, changes):
    for name, text in files.items():
        write(name, text)
    before = run_names(STUDY, changes)
    assert run_names(STUDY, changes) == before
    edit(list(files)[-1])
    assert run_names(STUDY, changes) != before


def test_neither_an_unrelated_file_nor_the_projects_place_is_in_the_name():
    write("a/parts.py", a_format("import helper, json, numpy"))
    write("a/helper.py", "")
    before = run_names(STUDY, {"plugins": ["a/parts.py"], "format": "mine"})
    shutil.copytree("a", "b")
    write("b/plots.py", "")
    assert run_names(STUDY, {"plugins": ["b/parts.py"], "format": "mine"}) == before


def test_a_base_class_in_another_notebook_cell_is_in_the_name(monkeypatch):
    def names(base):
        namespace = {"__name__": "__main__"}
        for text in (base, a_format(base="Base")):
            cell = f"<cell {len(linecache.cache)}>"
            monkeypatch.setitem(linecache.cache, cell, (len(text), None, text.splitlines(True), cell))
            exec(compile(text, cell, "exec"), namespace)
        return run_names(TINY, {"format": "mine"})

    monkeypatch.setitem(sys.modules, "__main__", type(sys)("__main__"))
    base = BASE.replace("pass", "def prompt(self, problem): return problem.input")
    assert names(base) == names(base)
    assert names(base) != names(f"{base}# edited\n")


def test_an_edited_helper_and_another_projects_helper_are_imported_afresh():
    def first_answer(folder, expression):
        write(f"{folder}/parts.py", TASK)
        write(f"{folder}/helper.py", f"def answer(n): return {expression}")
        out = compgen.generate({"plugins": [f"{folder}/parts.py"], "data": {"task": "copy"}}, f"data{len(expression)}")
        return json.loads((out / "train.jsonl").read_text().splitlines()[0])["output"]

    assert first_answer("a", "str(n)") == "10"
    assert first_answer("a", "str(n + 1)") == "11"
    assert first_answer("b", "str(n + 100)") == "110"


@pytest.mark.slow
def test_every_command_that_opens_a_run_names_the_edited_file(no_figures, in_process):
    write("parts.py", SCORER)
    compgen.run_study({**STUDY, "scorer": "judge"}, "out", device="cpu", quiet=True)
    commands = [("eval", "out", "out/data/test.jsonl"), ("predict", "out", "(1 + 2)"), ("report", "out")]
    commands.append(("analyze", "out", "--only", "ablation", "--rows", "2"))
    assert "has changed" not in cli_here(*commands[0], "--plugin", "parts.py").stderr
    edit("parts.py")
    for command in commands:
        result = cli_here(*command, "--plugin", "parts.py")
        assert "the scorer 'judge' (in parts.py) has changed" in result.stdout + result.stderr, command


@pytest.mark.slow
def test_a_tasks_edited_helper_is_named_when_a_run_is_opened(no_figures):
    write("parts.py", TASK)
    write("helper.py", "def answer(n): return str(n)")
    compgen.run_study({**STUDY, "data": {"task": "copy"}}, "out", device="cpu", quiet=True)
    edit("helper.py")
    with pytest.warns(DataWarning, match=r"task 'copy' \(in helper.py\) has changed"):
        compgen.load_run("out", device="cpu", plugins=["parts.py"])
    del compgen.TASKS.parts["copy"]
    with warnings.catch_warnings(action="error", category=DataWarning):  # the task respells nothing
        compgen.load_run("out", device="cpu")
