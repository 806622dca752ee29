import csv
import json
import shutil
import subprocess

import numpy as np
import pytest
from helpers import write
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread
from scipy import stats

import compgen
from compgen.metrics.statistics import accuracy_interval, wilson
from compgen.report.tables import Table, percent
from generator.common.escaping import escape_csv, unescape_csv
from generator.tasks import TASKS

NAMES = ["=1+1", "_a $\\bad$ <i>50%</i> & b|c"]


@pytest.mark.parametrize(("right", "rows"), [(0, 10), (346, 1000), (7, 7), (1, 3)])
def test_wilson_is_scipys(right, rows):
    expected = stats.binomtest(right, rows).proportion_ci(method="wilson")
    assert wilson(right / rows, rows) == pytest.approx(tuple(expected))
    assert accuracy_interval([right / rows], rows) == pytest.approx(tuple(expected))


def test_with_endless_rows_the_interval_is_students():
    seeds = [0.336, 0.355, 0.346]
    assert accuracy_interval(seeds, 10**15) == pytest.approx(
        stats.t.interval(0.95, 2, np.mean(seeds), stats.sem(seeds))
    )


@pytest.mark.parametrize("seed_spread", [0.0, 0.02, 0.1])
def test_three_seeds_cover_the_truth(seed_spread):
    random = np.random.default_rng(0)
    covered = 0
    for _ in range(1000):
        difficulty = random.random(300)  # the same rows for every seed
        low, high = accuracy_interval(
            [float(np.mean(difficulty < skill)) for skill in random.normal(0.4, seed_spread, 3)], 300
        )
        covered += low <= 0.4 <= high
    assert covered >= 920


def test_rounding_never_claims_none_or_all():
    assert [percent(share) for share in (0, 0.0001, 0.346, 0.9999, 1, None)] == [
        "0.0",
        "<0.1",
        "34.6",
        ">99.9",
        "100.0",
        "-",
    ]


def test_the_published_means():
    accuracy = TASKS.parse({"task": "published", "study": "study1"}).published_accuracy()["accuracy"]["lstm"]
    assert [round(100 * accuracy[split], 1) for split in ("test", "ood_ops4", "ood_ops7")] == [34.6, 14.8, 2.1]


@given(st.text("=+-@'1a.\t", max_size=5))
def test_csv_escaping_is_reversible(text):
    assert unescape_csv(escape_csv(text)) == text
    assert not escape_csv(text).startswith(("=", "@", "\t"))


def test_the_figures_are_one_column_wide(smoke):
    names = [
        "accuracy_by_split",
        "accuracy_by_ops",
        "accuracy_by_depth",
        "accuracy_by_operator",
        "generalization_gap",
        "training_curves",
    ]
    for name in names:
        assert imread(smoke.folder / f"figures/{name}.png").shape[1] == 990
        assert b"/Type3" not in (smoke.folder / f"figures/{name}.pdf").read_bytes()
    with (smoke.folder / "figures/accuracy_by_ops.csv").open() as file:
        assert {(row["split"], row["value"]) for row in csv.DictReader(file)} == {("test", "2"), ("ood", "3")}


@pytest.fixture(scope="module")
def renamed(smoke, tmp_path_factory):
    folder = shutil.copytree(smoke.folder, tmp_path_factory.mktemp("renamed") / "out")
    index = json.loads((folder / "index.json").read_text())
    index["study"]["name"] = "<script>x</script>"
    index["datasets"]["data"]["published"] = {"source": "A & B", "accuracy": {"lstm": {"test": 0.346}}}
    for run, name in zip(index["runs"], NAMES, strict=True):
        run["model"] = name
    write(folder / "index.json", json.dumps(index))
    return compgen.build_report(folder)


def test_names_stay_text_and_the_table_has_its_flags(renamed):
    page = renamed.html.read_text()
    assert "<script>x" not in page
    assert "<i>" not in page
    assert "&lt;i&gt;50%" in page
    assert ",'=1+1," in (renamed.folder / "results.csv").read_text()
    assert list(compgen.load_results(renamed.folder)["model"].unique()) == NAMES
    assert (
        r"\_a \$\\bad\$ &lt;i&gt;50%&lt;/i&gt; &amp; b\|c"
        in (renamed.folder / "tables/accuracy_by_split.md").read_text()
    )
    assert [line.split()[-1] for line in renamed.text.splitlines() if line.startswith("test")] == ["34.6", "-"]
    assert "is underfit" in renamed.text


def test_latex_numbers_have_true_dashes_and_names_keep_their_hyphens():
    table = Table("t", "T", ["model", "a", "b", "c", "d"], [["1-2", "3.5-6.5", "-1.7 to +2.0", "4.8 4.9", "2e-20"]], 1)
    assert r"1-2 & 3.5--6.5 & $-$1.7 to +2.0 & 4.8\enspace 4.9 & 2e-20 \\" in table.latex([])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_tables_compile(renamed):
    inputs = "\n\n".join(rf"\input{{{path}}}" for path in (renamed.folder / "tables").glob("*.tex"))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    write("paper.tex", rf"{preamble}\begin{{document}}{inputs}\end{{document}}")
    result = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert result.returncode == 0, result.stdout
