"""The manual's measured figures are those of the files in docs/results."""

import importlib.util

import pytest
from helpers import ROOT

from generator.common.errors import InputError

_SPEC = importlib.util.spec_from_file_location("rebuild", ROOT / "docs/results/rebuild.py")
rebuild = importlib.util.module_from_spec(_SPEC)
_SPEC.loader.exec_module(rebuild)

RESULTS = """\
run,model,seed,split,slice,value,n,correct,accuracy
a0,a,0,test,all,all,100,50,0.5
a0,a,0,test,ops,2,20,20,1.0
a0,a,0,test,ops,3,80,30,0.375
a1,a,1,test,all,all,100,60,0.6
a1,a,1,test,ops,2,20,10,0.5
a1,a,1,test,ops,3,80,50,0.625
b0,b,0,test,all,all,100,40,0.4
b1,b,1,test,all,all,100,48,0.48
"""
SEEN = 'model,split,n,mean,low,high,by_seed\na,test,100,0.9,0.8,0.95,"[0.88, 0.92]"\n'
PAGE = """\
<!-- results
every: {study: toy}
rows: [a, null]
columns: {Test: test, 2: {split: test, slice: ops, value: 2}}
-->
| Model | Test | 2 |
|---|---|---|
| ours | **%s** | %s |
| published | 1.0 | |

It gets <!-- result {study: toy, model: b, split: test} -->%s<!-- end --> right.
"""
TOY = {"study": "toy", "model": "a", "split": "test"}


@pytest.mark.parametrize("page", rebuild.pages(), ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_page_quotes_the_stored_files(page):
    assert page.read_text(encoding="utf-8") == rebuild.rebuilt(page), "run docs/results/rebuild.py"


@pytest.fixture
def manual(tmp_path, monkeypatch):
    """A manual with one stale page, and the study `toy` stored."""
    (tmp_path / "docs/results").mkdir(parents=True)
    (tmp_path / "out/tables").mkdir(parents=True)
    (tmp_path / "out/results.csv").write_text(RESULTS)
    (tmp_path / "out/tables/seen.csv").write_text(SEEN)
    (tmp_path / "README.md").write_text(PAGE % (0, 0, 0))
    monkeypatch.setattr(rebuild, "ROOT", tmp_path)
    monkeypatch.setattr(rebuild, "RESULTS", tmp_path / "docs/results")
    monkeypatch.setattr(rebuild, "IMAGES", {})
    rebuild.add(tmp_path / "out", "toy", ["seen"])
    return tmp_path


def test_only_measured_cells_are_rewritten(manual):
    assert rebuild.rebuilt(manual / "README.md") == PAGE % ("55.0", "75.0", "44.0")


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"show": "range"}, "55.0 (50.0-60.0)"),
        ({"show": "each"}, "50.0, 60.0"),
        ({"show": "seeds"}, "2"),
        ({"show": "interval", "seed": 0}, "50.0 (40.4-59.6)"),  # Wilson's, for 50 of 100
        ({"slice": "ops", "value": [2, 3]}, "55.0"),
        ({"show": "interval", "minus": {"model": "b"}}, "+11.0 (-1.7 to +23.7)"),  # 12.7 is t for two seeds
        ({"table": "seen", "show": "range"}, "90.0 (88.0-92.0)"),
        ({"table": "seen", "show": "interval", "decimals": 2}, "0.90 (0.80 to 0.95)"),
        ({"show": "accuracy"}, "50.0, 60.0"),
        ({"show": "correct", "decimals": 0}, "50, 60"),
    ],
)
def test_a_cell(manual, changes, text):
    assert rebuild.cell(TOY | changes) == text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"study": "other"}, "not stored"),
        ({"model": "c"}, "no row with model"),
        ({"model": ["a", "b"]}, "several runs"),
        ({"slice": "ops"}, "must name a value"),
        ({"splt": "test"}, "no column"),
        ({"show": "median"}, "show must be"),
        ({"decimals": 1}, "with decimals"),
    ],
)
def test_a_wrong_query_is_refused(manual, changes, message):
    with pytest.raises(InputError, match=message):
        rebuild.cell(TOY | changes)


def test_pruning_keeps_whole_splits_and_quoted_slices(manual):
    rebuild.prune(["toy"])
    kept = [line for line in RESULTS.splitlines() if ",ops,3," not in line]
    assert (manual / "docs/results/toy.csv").read_text().splitlines() == kept


def test_adding_again_replaces_the_stored_tables(manual):
    (manual / "out/tables/seen.csv").write_text("newer")
    rebuild.add(manual / "out", "toy", [])
    assert (manual / "docs/results/toy.seen.csv").read_text() == "newer"


def test_a_table_that_analyze_wrote_is_gathered_from_the_runs(manual):
    for run, score in {"a0": 0.75, "b1": 0.25}.items():
        tables = manual / "out/runs" / run / "analysis/tables"
        tables.mkdir(parents=True)
        (tables / "probes.csv").write_text(f"layer,score,low,high\nh,{score},0.2,0.8\n")
    rebuild.add(manual / "out", "toy", ["probes"])
    query = {"study": "toy", "table": "probes", "model": "b", "seed": 1, "show": "interval"}
    assert rebuild.cell(query) == "25.0 (20.0-80.0)"


def test_a_missing_table_is_refused_before_anything_is_stored(manual):
    with pytest.raises(InputError, match="no run's analysis"):
        rebuild.add(manual / "out", "other", ["probes"])
    assert not list((manual / "docs/results").glob("other*"))
