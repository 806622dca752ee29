"""What `analyze` leaves in a run's folder for the report."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from compgen.report.names import Names
from compgen.report.results import FinishedRun
from compgen.report.tables import Table
from compgen.report.writer import ShownFigure, ShownSection, ShownTable, figure_files, table_files
from compgen.store.run_folder import ANALYSIS, ANALYSIS_RECORD
from compgen.store.study_folder import TABLES
from generator.common.errors import InputError
from generator.common.storage import NewerFormatError, read_record, write_record


def record_analyses(folder: Path, parts: Mapping[str, ShownSection], weights: str, options: Sequence[str] = ()) -> None:
    """Record analyses in `folder`, beside any others of the same weights.

    `weights` is their SHA-256, and `options` are those of the command `analyze` that would make them again.
    """
    stored = _stored(folder)
    kept = stored["parts"] if stored.get("weights") == weights else {}
    for name, part in parts.items():
        kept[name] = {
            "title": part.title,
            "notes": part.notes,
            "tables": [asdict(shown.table) for shown in part.tables],
            "figures": [[figure.files["PNG"], figure.caption, figure.is_wide] for figure in part.figures],
            "options": list(options),
        }
    write_record(folder / ANALYSIS_RECORD, {"weights": weights, "parts": kept})


def read_analysis(run: FinishedRun, page_folder: Path, names: Names) -> list[ShownSection]:
    """Return a run's analyses, with links that start from `page_folder`."""
    folder = run.path / ANALYSIS
    name = f"{names.model(run.entry.arm)}, seed {run.entry.seed}"
    try:
        return [_shown(folder, page_folder, name, part) for part in _parts(run).values()]
    except (OSError, KeyError, TypeError, ValueError, AttributeError):
        return [ShownSection(name, ["Its analysis is damaged or incomplete; run `analyze` again."], [], [])]


def analysis_options(run: FinishedRun) -> list[list[str]]:
    """Return the options of each `analyze` command that it takes to make a run's analyses again."""
    by_options: dict[tuple[str, ...], list[str]] = {}
    try:
        for name, part in _parts(run).items():
            by_options.setdefault(tuple(map(str, part.get("options", ()))), []).extend(["--only", name])
    except (TypeError, AttributeError):  # `read_analysis` says that it is damaged
        return []
    return [[*only, *options] for options, only in by_options.items()]


def _parts(run: FinishedRun) -> dict[str, Any]:
    """Nothing, unless they are of the weights that the run has now."""
    stored = _stored(run.path / ANALYSIS)
    return stored["parts"] if stored and stored["weights"] in run.record.files.values() else {}


def _shown(folder: Path, page_folder: Path, name: str, part: dict[str, Any]) -> ShownSection:
    def inside(file: str) -> Path:
        if not (folder / file).resolve().is_relative_to(folder.resolve()):  # a folder can come from anyone
            raise ValueError(file)
        return folder / file

    def links(files: dict[str, str]) -> dict[str, str]:
        paths = {label: inside(file) for label, file in files.items()}
        return {
            label: Path(os.path.relpath(path, page_folder)).as_posix() for label, path in paths.items() if path.exists()
        }

    figures = [
        ShownFigure(links(figure_files(file.removesuffix(".png"))), caption, is_wide, inside(file).read_bytes())
        for file, caption, is_wide in part["figures"]
    ]
    tables = [ShownTable(Table(**table), links(table_files(f"{TABLES}/{table['name']}"))) for table in part["tables"]]
    return ShownSection(f"{name}: {part['title']}", part["notes"], tables, figures)


def _stored(folder: Path) -> dict[str, Any]:
    try:
        return read_record(folder / ANALYSIS_RECORD, "weights", "parts")
    except NewerFormatError:
        raise
    except InputError:
        return {}
