"""A study's output folder, and the index that says which runs make up its results."""

import os
import shutil
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from compgen.store.run_folder import PREDICTIONS, RunFolder
from generator.common.errors import InputError
from generator.common.seeding import stable_hash
from generator.common.storage import read_record, write_file, write_record
from generator.splits import MANIFEST

INDEX = "index.json"
STUDY = "study.yaml"
RESOLVED_STUDY = "study.resolved.yaml"
DATA = "data"
RUNS = "runs"
SLURM = "slurm"
PREVIOUS = "previous"
RESULTS = "results.csv"
REPORT = "report.html"
TABLES = "tables"
FIGURES = "figures"
WRITTEN = ".report-files.json"  # the tables and figures of the last report
REPORT_FILES = (RESULTS, REPORT, TABLES, FIGURES)


@dataclass(frozen=True)
class IndexedRun:
    run: str
    model: str
    architecture: str
    seed: int
    swept: dict[str, str]
    dataset: str  # a key of Index.datasets
    control: str = ""  # with `train.adds`, the model that it is compared with

    @property
    def arm(self) -> str:
        """The label shared by the seeds of one model at one point of the sweep."""
        names = [key.rpartition(".")[2] for key in self.swept]
        names = names if len(set(names)) == len(names) else list(self.swept)
        return ", ".join([self.model, *map("{}={}".format, names, self.swept.values())])

    @property
    def control_arm(self) -> str:
        return replace(self, model=self.control).arm


@dataclass(frozen=True)
class Index:
    study: dict[str, Any]  # resolved
    datasets: dict[str, dict[str, Any]]  # by folder: the splits' hashes, published figures and audit
    runs: list[IndexedRun]

    def hashes(self, run: IndexedRun) -> dict[str, str]:
        return self.datasets[run.dataset]["splits"]

    def scored(self) -> set[tuple[str, str, str]]:
        """Every (run, split, hash) that the results stand on."""
        return {(run.run, *split) for run in self.runs for split in self.hashes(run).items()}


class StudyFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)

    def run_folder(self, name: str) -> RunFolder:
        # An index can come from anyone.
        if Path(name).name != name or name.startswith("."):
            raise InputError(f"{self.path / INDEX} names the run {name!r}, which is not a plain folder name")
        return RunFolder(self.path / RUNS / name)

    def has_index(self) -> bool:
        return (self.path / INDEX).is_file()

    def read_index(self) -> Index:
        if not self.has_index():
            raise InputError(f"{self.path} is not a study's output folder: it has no {INDEX}; give the --out of `run`")
        record = read_record(self.path / INDEX, "study", "datasets", "runs")
        try:
            index = Index(record["study"], record["datasets"], [IndexedRun(**run) for run in record["runs"]])
            index.scored()
        except (TypeError, KeyError, AttributeError) as error:
            raise InputError(f"{self.path / INDEX} is damaged ({error!r}); restore it from a copy") from None
        return index

    def write_index(self, index: Index) -> None:
        write_record(self.path / INDEX, asdict(index))

    def require_ours_or_free(self, study_file: Path | None) -> None:
        """Refuse a folder where the run would overwrite something that compgen did not write."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--out {self.path} is a file; give a folder")
        if self.has_index():
            return
        for name in (STUDY, DATA, *REPORT_FILES):
            path = self.path / name
            reusable = (path / MANIFEST).is_file() or (name == STUDY and self.is_study_file(study_file))
            if path.exists() and not reusable:
                raise InputError(f"{path} exists, and a run would overwrite it; choose another --out")

    def is_study_file(self, file: Path | None) -> bool:
        return file is not None and (self.path / STUDY).is_file() and file.samefile(self.path / STUDY)

    def write_study(self, text: str) -> None:
        """A study.yaml that the user wrote or edited is left alone, and ours goes beside it."""
        path = self.path / STUDY
        if path.exists():
            heading, _, body = path.read_text(encoding="utf-8", errors="replace").partition("\n")
            path = path if heading == _heading(body) else self.path / RESOLVED_STUDY
        write_file(path, f"{_heading(text)}\n{text}")

    def new_archive(self) -> Path:
        folders = (self.path / PREVIOUS / f"{number:03}" for number in count(1))
        archive = next(folder for folder in folders if not folder.exists())
        archive.mkdir(parents=True)
        return archive

    def archive_results(self, archive: Path, old: Index, new: Index) -> None:
        """The reports, and the predictions that scoring other splits is about to replace."""
        shutil.copyfile(self.path / INDEX, archive / INDEX)
        for run in {run for run, _, _ in old.scored() - new.scored()} & {entry.run for entry in new.runs}:
            if (predictions := self.run_folder(run).path / PREDICTIONS).exists():
                shutil.copyfile(predictions, archive / f"{run}.{PREDICTIONS}")
        for name in REPORT_FILES:
            if (self.path / name).exists():
                os.replace(self.path / name, archive / name)


def _heading(body: str) -> str:
    return f"# Written by compgen ({stable_hash(body)[:12]}). If you edit it, it is never overwritten."
