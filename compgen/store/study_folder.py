"""A study's output folder: its index, its archives and the files of its report."""

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import count
from operator import itemgetter
from pathlib import Path
from typing import Any

from compgen.config.yaml_reader import read_yaml
from compgen.migrate import upgrade_index, upgrade_recorded_study, upgrade_written_files
from compgen.store.run_folder import PREDICTIONS, RunFolder
from generator.common.errors import InputError
from generator.common.seeding import stable_hash
from generator.common.storage import NewerFormatError, read_record, sha256_of, write_file, write_record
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
WRITTEN = ".report-files.json"  # the hashes of the last report's files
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
    tuned: dict[str, Any] = field(default_factory=dict)  # the values of `tune` that it has
    is_chosen: bool = False  # of a trial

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
    warnings: list[str] = field(default_factory=list)  # about the study's settings
    trials: list[IndexedRun] = field(default_factory=list)  # of `tune`. A model has no `runs` until they have ended

    def hashes(self, run: IndexedRun) -> dict[str, str]:
        return self.datasets[run.dataset]["splits"]

    def scored(self) -> set[tuple[str, str, str, int | None]]:
        """Every run, split, hash and `limit` that the results stand on."""
        limit = self.study.get("limit")
        return {(run.run, name, sha, limit) for run in self.runs for name, sha in self.hashes(run).items()}


class DamagedIndex(InputError):
    """The index of a study's folder cannot be read, but the study and its runs can give it again."""


class StudyFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)

    def run_folder(self, name: str) -> RunFolder:
        # An index can come from anyone.
        if Path(name).name != name or name.startswith("."):
            raise InputError(f"{self.path / INDEX} names the run {name!r}, which is not a plain folder name")
        return RunFolder((self.archived_from() or self.path) / RUNS / name)

    def archived_from(self) -> Path | None:
        """For an archive in previous/, the study's folder, which still holds its runs."""
        path = self.path.resolve()
        is_archive = path.parent.name == PREVIOUS and path.name.isdecimal()
        if is_archive and any((path.parents[1] / name).exists() for name in (INDEX, WRITTEN)):
            return path.parents[1]
        return None

    def require_outside_archives(self) -> None:
        """Refuse to write in a folder of earlier results."""
        path = self.path.resolve()
        for place in (path, *path.parents):
            if StudyFolder(place).archived_from():
                raise InputError(
                    f"{place} is an archive of earlier results, which is never changed. Read its files as they are, "
                    f"or give another --out, as in `report {place} --out NEW`"
                )

    def has_index(self) -> bool:
        return (self.path / INDEX).is_file()

    def read_index(self) -> Index:
        if not self.has_index() and not self.holds_runs():
            raise InputError(f"{self.path} is not a study's output folder: it has no {INDEX}; give the --out of `run`")
        try:
            stored = read_record(self.path / INDEX, "study", "datasets", "runs")
            record = upgrade_index(stored, self.archived_from() or self.path)
            runs = [IndexedRun(**run) for run in record["runs"]]
            trials = [IndexedRun(**run) for run in record.get("trials", ())]
            index = Index(record["study"], record["datasets"], runs, record["warnings"], trials)
            _check_shape(index)
        except NewerFormatError:
            raise
        except (InputError, TypeError, LookupError, AttributeError) as error:
            if not self.holds_runs():
                raise InputError(f"{self.path / INDEX} is damaged or is not compgen's; use another folder") from error
            state = "damaged" if self.has_index() else "missing"
            raise DamagedIndex(f"{self.path / INDEX} is {state}; `report {self.path}` rebuilds it") from error
        return index

    def read_index_if_valid(self) -> Index | None:
        """The index, or None if it is absent or can be rebuilt."""
        try:
            return self.read_index() if self.has_index() else None
        except DamagedIndex:
            return None

    def holds_runs(self) -> bool:
        """Whether `run` has used this folder, judged without its index."""
        has_records = any(RunFolder(path).read_if_valid() for path in self.path.glob(f"{RUNS}/*/"))
        return has_records or (self.written_study() is not None and (self.path / DATA).is_dir())

    def recorded_study(self) -> dict[str, Any]:
        """The filled-in study of the last `run`, or nothing if there was none."""
        if index := self.read_index_if_valid():
            return index.study
        file = self.written_study()
        return upgrade_recorded_study(read_yaml(file).values, self.path) if file else {}

    def written_study(self) -> Path | None:
        """The filled-in study file that the last `run` wrote, unless it is gone or has been edited."""
        files = [self.path / name for name in (STUDY, RESOLVED_STUDY) if (self.path / name).is_file()]
        return next(filter(_is_as_written, files), None)

    def write_index(self, index: Index) -> None:
        if self.has_index() and self.read_index_if_valid() is None:
            free_names = (self.path / f"{INDEX}.old{number}" for number in count(1))
            shutil.copyfile(self.path / INDEX, next(free for free in free_names if not free.exists()))
        write_record(self.path / INDEX, asdict(index))

    def require_ours_or_free(self, study_file: Path | None) -> None:
        """Refuse a folder where the run would overwrite something that compgen did not write."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--out {self.path} is a file; give a folder")
        self.require_outside_archives()
        if self.has_index() or self.holds_runs():
            return
        for name in (STUDY, DATA, *REPORT_FILES):
            path = self.path / name
            reusable = (path / MANIFEST).is_file() or (name == STUDY and self.is_study_file(study_file))
            if path.exists() and not reusable:
                raise InputError(f"{path} exists, and a run would overwrite it; choose another --out")

    def is_study_file(self, file: Path | None) -> bool:
        own = [self.path / name for name in (STUDY, RESOLVED_STUDY)]
        return file is not None and any(path.is_file() and file.samefile(path) for path in own)

    def write_study(self, text: str) -> None:
        """A study.yaml that the user wrote or edited stays, and ours goes beside it. An edit of that is archived."""
        path = self.path / STUDY
        if path.exists() and not _is_as_written(path):
            path = self.path / RESOLVED_STUDY
        if path.exists() and not _is_as_written(path):
            os.replace(path, self.new_archive() / RESOLVED_STUDY)
        write_file(path, f"{_heading(text)}\n{text}")

    def new_archive(self) -> Path:
        folders = (self.path / PREVIOUS / f"{number:03}" for number in count(1))
        archive = next(folder for folder in folders if not folder.exists())
        archive.mkdir(parents=True)
        return archive

    def archive_results(self, archive: Path, old: Index, new: Index) -> None:
        """The reports, and the predictions that scoring other splits is about to replace."""
        shutil.copyfile(self.path / INDEX, archive / INDEX)
        for run in {run for run, *_ in old.scored() - new.scored()} & {entry.run for entry in new.runs}:
            if (predictions := self.run_folder(run).path / PREDICTIONS).exists():
                shutil.copyfile(predictions, archive / f"{run}.{PREDICTIONS}")
        for name in REPORT_FILES:
            if (self.path / name).exists():
                os.replace(self.path / name, archive / name)


def _check_shape(index: Index) -> None:
    """Raise LookupError or TypeError if the index lacks something that reports rely on."""
    index.scored()
    itemgetter("name", "data", "sweep")(index.study)
    for dataset in index.datasets.values():
        itemgetter("files", "findings")(dataset["audit"])
        itemgetter("published", "warnings")(dataset)
    if not (index.runs or index.trials):
        raise LookupError("it lists no runs")


def _is_as_written(study: Path) -> bool:
    heading, _, body = study.read_text(encoding="utf-8", errors="replace").partition("\n")
    return heading == _heading(body)


def _heading(body: str) -> str:
    return f"# Written by compgen ({stable_hash(body)[:12]}). If you edit it, it is never overwritten."


class ReportFiles:
    """Writes files, and first archives any that it would replace, unless that is as the last report wrote it.

    Args:
        root: the folder to write in.
        new_archive: makes the folder for the copies. It is called at most once.
    """

    def __init__(self, root: Path, new_archive: Callable[[], Path]) -> None:
        self.root = root
        self.edited: list[str] = []  # the files that were copied before being replaced
        self._new_archive = new_archive
        self._written: dict[str, str] = {}
        self._earlier: dict[str, str | None] = {}  # the hash of each file that the last report wrote
        with suppress(InputError):
            self._earlier = upgrade_written_files(read_record(root / WRITTEN, "files"))

    @cached_property
    def archive(self) -> Path:
        return self._new_archive()

    def write(self, name: str, content: str | bytes) -> None:
        """Write the file whose path from the root is `name`."""
        content = content.encode() if isinstance(content, str) else content
        self._written[name] = hashlib.sha256(content).hexdigest()
        path = self.root / name
        if path.is_file() and sha256_of(path) not in (self._written[name], self._earlier.get(name)):
            self._keep(name)
            self.edited.append(name)
        write_file(path, content)

    def finish(self) -> None:
        """Record what was written, and archive the last report's other files, so that none passes for current."""
        present = {f"{kind}/{path.name}" for kind in (TABLES, FIGURES) for path in (self.root / kind).glob("*")}
        for name in sorted((present & self._earlier.keys()) - self._written.keys()):
            self._keep(name)
            (self.root / name).unlink()
        write_record(self.root / WRITTEN, {"files": self._written})

    def _keep(self, name: str) -> None:
        (self.archive / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.root / name, self.archive / name)
