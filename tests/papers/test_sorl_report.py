"""SoRL's tables, from the built-in paper and from a user's copy of it."""

import shutil
from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest
from helpers import ROOT, read_jsonl, run_folder, run_without_figures

from compgen.metrics.diagnostic import Measures
from compgen.papers.sorl import report as abstractions


def test_tokens_pair_with_the_digit_after_or_before():
    edits = dict.fromkeys(("none", "shuffle", "random", "knockout", "no slots"), False)
    row = {"input": "19+01", "target": "020", "slots": [4, 5, 6], "edits": edits, "swaps": [[], [7], []]}
    abstractions.measure("s", [row], measures := Measures(), "card")
    paired = {
        (pairing, token): label for _, pairing, token, label in measures.counts["tokens"] if pairing != "position"
    }
    assert paired == {
        **{("label after", 4): "BA", ("label after", 5): "UC1", ("label after", 6): "MC1"},
        **{("label before", 5): "BA", ("label before", 6): "UC1"},
    }
    assert measures.counts["swaps"] == {(1, 5, 7, "fixed"): 1}


def study(arch, **more):
    splits = {"train": {"count": 200}, "val": {"count": 20}, "add_C4": {"count": 30, "chain_depth": 1}}
    return {
        "data": {"task": "carries", "digits": 2, "splits": splits},
        "models": {"sorl": {"arch": arch, "width": 16, "layers": 1, "abstractions": 3}},
        "format": "fixed-width",
        "decoder": "fixed-width",
        "train": {"epochs": 2, "epoch_steps": 8, "lr": 1e-2, "warmup_steps": 0, "select": "last", "scored_rows": 20},
        "diagnostics": ["subtasks"],
        "seeds": [0],
        **more,
    }


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return run_without_figures(study("sorl"), tmp_path_factory.mktemp("sorl"))


def test_the_tables_count_the_stored_tokens_and_edits(report):
    rows = read_jsonl(run_folder(report.folder, "sorl") / "predictions.jsonl")
    rows = [row for row in rows if row["split"] == "add_C4"]
    assert [row["edits"]["none"] for row in rows] == [row["correct"] for row in rows]
    assert {len(row["swaps"]) for row in rows} == {3}
    tokens = report.tables["abstraction_tokens"].query("split != 'val' and pairing == 'label after'")
    assert tokens.groupby("token")["count"].sum().to_dict() == Counter(token for row in rows for token in row["slots"])
    edits = report.tables["abstraction_edits"].query("split != 'val' and measure == 'edit'").set_index("value")["mean"]
    assert edits.to_dict() == {edit: fmean(row["edits"][edit] for row in rows) for edit in rows[0]["edits"]}
    assert (report.folder / "figures/subtasks_over_training.pdf").exists()


def test_purity_is_the_share_of_slots_with_their_tokens_commonest_label(report):
    chosen = "split != 'val' and pairing == 'label after'"
    tokens = report.tables["abstraction_tokens"].query(f"{chosen} and seen >= 10")
    (purity,) = report.tables["abstraction_purity"].query(chosen)["purity"]
    assert purity == tokens.groupby("token")["count"].max().sum() / tokens["count"].sum()


def test_a_copy_of_the_folder_loaded_as_a_plugin_gives_the_same_tables(report):
    copy = shutil.copytree(ROOT / "compgen/papers/sorl", Path("my_sorl"), ignore=shutil.ignore_patterns("__pycache__"))
    config = copy / "__init__.py"
    config.write_text(config.read_text().replace('register("sorl")', 'register("my-sorl")'))
    copied = run_without_figures(study("my-sorl", plugins=["my_sorl"]), "out")
    assert copied.tables.keys() == report.tables.keys()
    for name in report.tables:
        assert Path(f"out/tables/{name}.csv").read_text() == (report.folder / f"tables/{name}.csv").read_text()
