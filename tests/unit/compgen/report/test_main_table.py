"""The table of models by splits, and the tables that a study declares."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from reports import markdown_rows, redeclare

import compgen
from compgen.config.load import load_study
from compgen.report.results import StudyResults
from compgen.report.sections.main_table import pivot_table
from compgen.report.tables import percent

pytestmark = pytest.mark.usefixtures("blank_figures")


def table_of(by_seed, contests=None):
    """`by_seed` is by model and split."""
    marks = pd.DataFrame([(*key, seeds) for key, seeds in by_seed.items()], columns=["model", "split", "by_seed"])
    marks["mean"] = marks["by_seed"].map(np.mean)
    marks["contest"] = contests or marks["split"]
    return pivot_table("t", "T", marks, ["model"], "split", StudyResults(SimpleNamespace(runs=[])))


def test_a_cell_is_the_mean_and_the_sample_standard_deviation():
    seeds = [0.336, 0.355, 0.346]
    table = table_of({("a", "test"): seeds, ("b", "ood"): [0.5]})
    expected = f"{100 * np.mean(seeds):.1f} ± {100 * np.std(seeds, ddof=1):.1f}"
    assert table.rows == [["a", expected, "-"], ["b", "-", "50.0"]]


def test_the_highest_is_bold_and_so_is_one_that_looks_the_same():
    table = table_of({("a", "test"): [0.5, 0.7], ("b", "test"): [0.6001], ("c", "test"): [0.2]})
    assert table.bold == [(0, 1), (1, 1)]
    assert r"\textbf{60.0}$\pm$14.1" in table.latex([])
    assert "| **60.0** ± 14.1 |" in table.markdown([])


def test_nothing_is_bold_where_all_are_level_or_the_rows_differ():
    assert not table_of({("a", "test"): [0.0], ("b", "test"): [0.0]}).bold
    assert not table_of({("a", "test"): [0.9], ("b", "test"): [0.1]}, contests=["these rows", "those"]).bold


def test_the_main_table_has_models_by_held_out_splits(smoke):
    header, *rows = markdown_rows(smoke.folder / "tables/main_results.md")
    accuracy = smoke.results.query("slice == 'all'").set_index(["model", "split"])["accuracy"]
    assert header == ["Model", "Test", "OOD", "Parameters", "Steps"]
    assert [row[0] for row in rows] == ["LSTM‡", "Transformer‡", "Majority"]
    for model, row in zip(["lstm", "transformer"], rows, strict=False):
        assert [cell.strip("*") for cell in row[1:3]] == [percent(accuracy[model, split]) for split in ("test", "ood")]
    assert r"$\ddagger$ Underfit" in (smoke.folder / "tables/main_results.tex").read_text()


def test_declared_tables(smoke_copy):
    tables = {
        "mine": {"rows": ["split", "model"], "columns": "operator", "caption": "Mine"},
        "mixed": {"columns": "operator"},
        "summary": {},
    }
    report = redeclare(smoke_copy, tables=tables)
    header, *rows = markdown_rows(smoke_copy / "tables/mine.md")
    expected = report.results.query("slice == 'operator' and split == 'ood' and model == 'lstm'")
    assert header == ["Split", "Model", "+", "-", r"\*", "/"]
    assert [cell.strip("*") for cell in rows[2]] == ["OOD", "LSTM‡", *map(percent, expected["accuracy"])]
    assert "The table mixed is not made: one number would mix several values of split" in report.text
    assert "slice" in report.tables["summary"]  # a declared table takes no usual file's name


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"rows": "split"}, "must differ"),
        ({"rows": "ops", "columns": "depth"}, "one fact"),
        ({"rows": "epoch"}, "figure"),
    ],
)
def test_a_bad_table_is_refused(table, message):
    with pytest.raises(compgen.InputError, match=message):
        load_study("smoke", {"tables": {"mine": table}})
