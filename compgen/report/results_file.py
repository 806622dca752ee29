"""Read a study's results.csv and its predictions back, and keep the rows that a new report would lose."""

import csv
import io
import json
import shutil
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from compgen.metrics.slices import predictions_frame
from compgen.migrate import upgrade_prediction
from compgen.report.results import COUNT_COLUMNS, csv_text
from compgen.store.run_folder import PREDICTIONS
from compgen.store.study_folder import REPORT_FILES, RESULTS, StudyFolder
from generator.common.errors import DataWarning, InputError
from generator.common.escaping import unescape_csv
from generator.common.textfile import require_file


def load_results(out: str | Path) -> pd.DataFrame:
    """Read a study's results.csv.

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
        if ((frame["accuracy"] * frame["n"]).round() != frame["correct"]).any():
            raise ValueError("an accuracy does not match its counts")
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


def load_predictions(out: str | Path) -> pd.DataFrame:
    """Return a row for each prediction of each finished run of a study.

    Args:
        out: the study's output folder. A run that has not finished is left out, with a warning.

    Returns:
        The columns `run`, `model`, `seed`, any swept keys, `split`, `input`, `target`, `prediction`,
        `correct` and `output`; any others of predictions.jsonl; and one for each fact. Answers are
        text, and `prediction` is None where there was none. A fact that shares its name with another
        column is called `NAME (fact)`.
    """
    folder = StudyFolder(out)
    index = folder.read_index()
    rows: list[dict[str, Any]] = []
    for entry in index.runs:
        run = folder.run_folder(entry.run)
        state, reason = run.state(index.hashes(entry), needed=(PREDICTIONS,))
        if state != "finished":
            because = f": {reason}" if reason else ""
            warnings.warn(f"{entry.run} is left out; it is {state}{because}", DataWarning, stacklevel=2)
            continue
        unit = index.datasets[entry.dataset]["audit"]["files"][0]["tokens"]
        labels = {"run": entry.run, "model": entry.model, "seed": entry.seed, **entry.swept}
        with (run.path / PREDICTIONS).open(encoding="utf-8", newline="\n") as file:
            for row in map(json.loads, file):
                rows.append(upgrade_prediction(row, unit) | labels)
    frame = predictions_frame(rows, ["run", "model", "seed", *index.study["sweep"], "split"])
    for swept in index.study["sweep"]:
        numbers = pd.to_numeric(frame[swept], errors="coerce")
        if numbers.count() == frame[swept].count():
            frame[swept] = numbers
    return frame
