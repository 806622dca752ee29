"""Archives stay as they are, damage is noticed, and a folder can be moved."""

import re
import shutil
from pathlib import Path

import pytest
from helpers import run_without_figures, write
from plans import TINY, plan_of

import compgen
from compgen.store.study_folder import StudyFolder

pytestmark = pytest.mark.usefixtures("no_figures")
STUDY = {**TINY, "train": {"epochs": 0}, "seeds": [0, 1, 2]}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A study that was run, changed and run again. Tests only read it."""
    out = tmp_path_factory.mktemp("finished") / "out"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COMPGEN_EXECUTOR", "inline")
        run_without_figures({**STUDY, "seeds": [7]}, out)
        run_without_figures(STUDY, out)
    return out


@pytest.fixture
def out(finished):
    return Path(shutil.copytree(finished, "out"))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        lambda archive: compgen.build_report(archive),
        lambda archive: compgen.run_study(archive / "study.yaml", archive, device="cpu"),
        lambda archive: compgen.compare_studies(["out"], archive),
        lambda archive: compgen.generate(TINY, archive / "data"),
        lambda archive: compgen.export(TINY, archive / "tables", kind="csv"),
    ],
    ids=["report", "run", "compare", "generate", "export"],
)
def test_nothing_writes_in_an_archive(command, out):
    before = contents(out / "previous")
    with pytest.raises(compgen.InputError, match="archive of earlier results"):
        command(out / "previous/001")
    assert contents(out / "previous") == before


@pytest.mark.slow
def test_a_comparison_with_an_archive_has_its_runs(out):
    report = compgen.compare_studies([out, out / "previous/001"], "both")
    assert set(report.results.query("model == '001/m'")["seed"]) == {7}


def test_a_folder_without_its_runs_keeps_its_results(out):
    shutil.rmtree(out / "runs")
    before = contents(out)
    with pytest.raises(compgen.InputError, match="no finished run"):
        compgen.build_report(out)
    assert contents(out) == before


@pytest.mark.slow
def test_a_report_that_loses_a_seed_says_so_and_keeps_the_earlier_one(out):
    earlier = (out / "results.csv").read_bytes()
    shutil.rmtree(next(out.glob("runs/m-seed2-*")))
    report = compgen.build_report(out)
    assert (out / "previous/002/results.csv").read_bytes() == earlier
    for text in (report.text, *((out / name).read_text() for name in ("report.html", "tables/accuracy_by_split.md"))):
        assert re.search(r"seeds 0(,| and) 1\b", text)
        assert not re.search(r"seeds 0, 1(,| and) 2", text)


def test_a_results_csv_that_is_cut_within_a_row_is_refused(out):
    header = (out / "results.csv").read_text().splitlines(keepends=True)[0]
    for row in ("m-seed0,m,0,test,all,all,30,1,0.0", "m-seed0,m,0,test,all,all,3"):
        with pytest.raises(compgen.InputError, match=r"not as compgen wrote it.*`report` rebuilds it"):
            compgen.load_results(write("copy.csv", header + row))


def test_results_csv_loads_after_an_editor_has_saved_it(out):
    expected = compgen.load_results(out)
    write(out / "results.csv", (out / "results.csv").read_text().rstrip().replace("\n", "\r\n").encode("utf-8-sig"))
    assert compgen.load_results(out).equals(expected)


@pytest.mark.parametrize("damage", [None, b"", b'{"format_version": 1, "stu', b"\xff\x00\xfe", b"[]"])
def test_a_damaged_index_is_named_and_does_not_stop_a_run(damage, out):
    runs = [entry.run for entry in StudyFolder(out).read_index().runs]
    (out / "index.json").unlink()
    if damage is not None:
        write(out / "index.json", damage)
    with pytest.raises(compgen.InputError, match="`report out` rebuilds it"):
        compgen.study_status(out)
    assert set(compgen.load_results(out)["run"]) == set(runs)
    assert [entry.run for entry, _ in plan_of(STUDY).runs] == runs


@pytest.mark.parametrize(
    "command", [compgen.build_report, lambda out: compgen.run_study(STUDY, out, device="cpu")], ids=["report", "run"]
)
@pytest.mark.slow
def test_a_damaged_index_is_rebuilt_without_training(command, out):
    index = StudyFolder(out).read_index()
    runs = contents(out / "runs")
    write(out / "index.json", "{")
    command(out)
    assert StudyFolder(out).read_index() == index
    assert contents(out / "runs") == runs


def test_someone_elses_index_is_not_overwritten():
    write("site/index.json", '{"pages": []}')
    with pytest.raises(compgen.InputError, match="is not compgen's"):
        compgen.run_study(STUDY, "site", device="cpu")


@pytest.mark.slow
def test_a_moved_folder_whose_data_is_swept_runs_without_its_source_files():
    for folder, first in (("a", 0), ("b", 5)):
        rows = "".join(f"{left}+{right},{left + right}\n" for left in range(first, first + 5) for right in range(10))
        write(f"sources/{folder}/train.csv", f"input,output\n{rows}")
    data = {"task": "files", "splits": {"train": "sources/a/train.csv"}}
    sweep = {"data.splits.train": ["sources/a/train.csv", "sources/b/train.csv"]}
    before = compgen.run_study({**STUDY, "data": data, "sweep": sweep, "seeds": [0]}, "out", device="cpu", quiet=True)
    Path("out").rename("moved")
    shutil.rmtree("sources")
    plan = plan_of("moved/study.yaml", out="moved")
    assert [entry.run for entry, _ in plan.runs] == list(before.results["run"].unique())
