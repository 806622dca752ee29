"""The measures of `diagnostics: [subtasks]`."""

from compgen.metrics.diagnostic import Measures
from compgen.papers.subtasks import report as subtasks


def test_sub_task_measures_on_worked_rows():
    measures = Measures()
    subtasks.measure(
        "add_S3",
        [{"input": "543767+405238", "target": "0949005", "prediction": "0948905", "correct": False}],
        measures,
        "card",
    )
    subtasks.measure(
        "add_S0",
        [{"input": "123456+654321", "target": "0777777", "prediction": "0777777", "correct": True}],
        measures,
        "card",
    )
    expected = {
        ("digits by label", "US9"): 1 / 2,
        ("digits by label", "UC1"): 0,
        ("digits by label", "BA"): 1,
        ("digits by place", "hundreds"): 1 / 2,
        ("exact by cascade depth", "3"): 0,
        ("exact by cascade depth", "0"): 1,
        ("exact", ""): 1 / 2,
    }
    assert {key: measures.mean(("depth splits, pooled", *key)) for key in expected} == expected
