"""A tiny study, and quick ways to score other people's answers to it."""

import csv
import io
from dataclasses import dataclass
from tempfile import mkdtemp
from unittest import mock

from helpers import PythonTree, write

import compgen

INPUTS = {
    "train": ["(1 + 1)", "(2 * 1)", "(9 - 3)", "(8 + 7)"],
    "val": ["(3 * 3)", "(4 - 9)"],
    "test": ["(1 - 8)", "(40 * 30)", "((2 + 3) * 4)"],
}
TEST = INPUTS["test"]


def value(text):
    return str(PythonTree(text).value)


def table(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


def study(models=None, inputs=INPUTS, **keys):
    splits = {
        name: str(write(f"data/{name}.csv", table([("input", "output"), *((text, value(text)) for text in texts)])))
        for name, texts in inputs.items()
    }
    return {"data": {"task": "files", "splits": splits}, "models": models or {}, "seeds": [0], **keys}


@dataclass
class NoReport:
    unfinished: dict


def without_report():
    """Tables, figures and the page take far longer than scoring a few rows."""
    return mock.patch("compgen.study.run_study.write_report", return_value=NoReport({}))


def scored(name, content, of=None, **options):
    """The predictions of a file with this content."""
    out = mkdtemp(dir=".")
    with without_report():
        outcome = compgen.score(of or study(), write(name, content), out, quiet=True, **options)
    assert outcome.unfinished == {}
    return compgen.load_predictions(out)
