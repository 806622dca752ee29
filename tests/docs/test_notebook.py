"""The example notebook."""

import json

import pytest
from helpers import ROOT

NOTEBOOK = ROOT / "docs/examples/first-study.ipynb"


def test_it_stores_no_outputs():
    cells = json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]
    assert [cell["id"] for cell in cells if cell.get("outputs")] == []


@pytest.mark.slow
def test_it_runs_and_shows_the_report_and_a_figure():
    import nbclient
    import nbformat

    notebook = nbclient.execute(nbformat.read(NOTEBOOK, as_version=4), kernel_name="python3", timeout=600)
    outputs = [cell.outputs[-1]["data"] for cell in notebook.cells if cell.cell_type == "code"]
    report, _, figure, _, _, accuracy = outputs
    assert "depth" in accuracy["text/plain"]
    assert "<table" in report["text/html"]
    assert "image/png" in figure
