"""results.csv: reading it back whole, and keeping the rows that a new report would lose."""

import csv
import io
import math
import shutil
from contextlib import suppress
from pathlib import Path

import pandas as pd

from compgen.report.results import COUNT_COLUMNS, csv_text
from compgen.store.study_folder import REPORT_FILES, RESULTS, TABLES, StudyFolder
from generator.common.errors import InputError
from generator.common.escaping import unescape_csv
from generator.common.textfile import require_file

_SPREADSHEET_ROUNDING = 0.005  # a spreadsheet saves the digits that it shows


def load_results(out: str | Path) -> pd.DataFrame:
    """Read a study's results.csv. A file that has been cut off is refused.

    Args:
        out: the study's output folder, or the path of the file.

    Returns:
        A row for each run, split and slice, with the columns `run`, `model`, `seed`, any swept keys, `split`,
        `slice`, `value`, `n`, `correct` and `accuracy`. Names and slice values stay text, and swept numbers
        become numbers.
    """
    path = Path(out) / RESULTS if Path(out).is_dir() else Path(out)
    require_file(path)
    StudyFolder(path.parent).read_index_if_valid()  # refuses a later format
    try:
        text = path.read_bytes().decode("utf-8-sig")
        header, *rows = _rows(text) or [[]]
        if header[:3] != ["run", "model", "seed"] or header[-len(COUNT_COLUMNS) :] != COUNT_COLUMNS:
            raise ValueError("its columns differ")
        if any(len(row) != len(header) for row in rows):
            raise ValueError("a row is cut off, or has too many cells")
        frame = pd.DataFrame(rows, columns=header).astype({"seed": int, "n": int, "correct": int, "accuracy": float})
        _check_accuracies(frame, text.endswith(("\n", "\r")))
        _check_length(frame, path)
    except (ValueError, TypeError, csv.Error) as error:
        raise InputError(f"{path} is not as compgen wrote it ({error}); `report` rebuilds it") from None
    for swept in header[3 : -len(COUNT_COLUMNS)]:
        values = frame[swept].where(frame[swept] != "")
        numbers = pd.to_numeric(values, errors="coerce")
        frame[swept] = numbers if numbers.count() == values.count() else values
    return frame


def archive_lost_rows(folder: StudyFolder, counts: pd.DataFrame) -> Path | None:
    """If writing `counts` as results.csv would lose a row, copy the earlier report to an archive, and return that."""
    text = csv_text(counts)
    path = folder.path / RESULTS
    earlier = path.read_bytes().decode("utf-8-sig", "replace") if path.is_file() else ""
    archive = None
    # The part after the last line break is empty, or is a row that was cut off.
    if set(earlier.replace("\r\n", "\n").split("\n")[1:-1]) - set(text.replace("\r\n", "\n").split("\n")):
        archive = folder.new_archive()
        for source in filter(Path.exists, (folder.path / name for name in REPORT_FILES)):
            copy = shutil.copytree if source.is_dir() else shutil.copyfile
            copy(source, archive / source.name)
    return archive


def has_results(folder: StudyFolder) -> bool:
    """Whether the folder has a results.csv with any row."""
    path = folder.path / RESULTS
    return path.is_file() and len(path.read_bytes().splitlines()) > 1


def _rows(text: str) -> list[list[str]]:
    return [list(map(unescape_csv, row)) for row in csv.reader(io.StringIO(text, newline="")) if row]


def _check_accuracies(frame: pd.DataFrame, ends_its_line: bool) -> None:
    errors = (frame["accuracy"] - frame["correct"] / frame["n"]).abs().fillna(math.inf)
    if (errors > _SPREADSHEET_ROUNDING).any():
        raise ValueError(f"in row {errors.argmax() + 1}, accuracy is not correct / n")
    if len(frame) and not ends_its_line and errors.iloc[-1] > 1e-12:
        raise ValueError("its last number is cut off")


def _check_length(frame: pd.DataFrame, path: Path) -> None:
    """A cut between two rows leaves a valid file, so the rows are counted against what else is known."""
    expected = 0
    if path.name == RESULTS:
        # The summary has a row for each mean, with the number of rows that went into it.
        with suppress(OSError, ValueError):
            expected = int(pd.read_csv(path.parent / TABLES / "summary.csv", usecols=["seeds"])["seeds"].sum())
    if len(frame) < expected:
        raise ValueError(f"it has {len(frame):,} of its {expected:,} rows")
    if frame.empty:
        return
    arm = list(frame.columns[: -len(COUNT_COLUMNS)].drop(["run", "seed"]))
    seeds = frame[(frame[arm] == frame[arm].iloc[-1]).all(axis=1)].groupby("seed", sort=False)
    *others, last = [rows[["split", "slice", "value"]].to_numpy().tolist() for _, rows in seeds]
    if others and all(len(cells) > len(last) and cells[: len(last)] == last for cells in others):
        raise ValueError("its last run lacks rows that the other seeds have")
