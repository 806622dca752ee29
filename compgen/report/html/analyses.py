"""What `analyze` leaves in a run's folder for the report."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from compgen.report.results import FinishedRun
from compgen.report.tables import Table
from compgen.report.writer import ShownFigure, ShownSection
from compgen.store.run_folder import ANALYSIS, ANALYSIS_RECORD
from generator.common.errors import InputError
from generator.common.storage import NewerFormatError, read_record, write_record


def record_analyses(folder: Path, parts: Mapping[str, ShownSection], weights: str) -> None:
    """`weights` is their SHA-256. Other analyses of the same weights stay."""
    stored = _stored(folder)
    kept = stored["parts"] if stored.get("weights") == weights else {}
    for name, part in parts.items():
        figures = [
            [str(Path(figure.file).with_suffix(".png")), figure.caption, figure.is_wide] for figure in part.figures
        ]
        kept[name] = {
            "title": part.title,
            "notes": part.notes,
            "tables": list(map(asdict, part.tables)),
            "figures": figures,
        }
    write_record(folder / ANALYSIS_RECORD, {"weights": weights, "parts": kept})


def read_analysis(run: FinishedRun) -> list[ShownSection]:
    """Nothing, unless it is of the weights that the run has now."""
    folder = run.path / ANALYSIS
    name = f"{run.entry.arm}, seed {run.entry.seed}"
    stored = _stored(folder)
    if stored.get("weights") not in run.record["files"].values():
        return []
    try:
        return [_shown(folder, name, part) for part in stored["parts"].values()]
    except (OSError, KeyError, TypeError, ValueError, AttributeError):
        return [ShownSection(name, ["Its analysis is damaged or incomplete; run `analyze` again."], [], [])]


def _shown(folder: Path, name: str, part: dict[str, Any]) -> ShownSection:
    figures = []
    for file, caption, is_wide in part["figures"]:
        path = folder / file
        if not path.resolve().is_relative_to(folder.resolve()):  # a folder can come from anyone
            raise ValueError(file)
        figures.append(ShownFigure(f"runs/{folder.parent.name}/{ANALYSIS}/{file}", caption, is_wide, path.read_bytes()))
    return ShownSection(
        f"{name}: {part['title']}", part["notes"], [Table(**table) for table in part["tables"]], figures
    )


def _stored(folder: Path) -> dict[str, Any]:
    try:
        return read_record(folder / ANALYSIS_RECORD, "weights", "parts")
    except NewerFormatError:
        raise
    except InputError:
        return {}
