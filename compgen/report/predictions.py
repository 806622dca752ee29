"""`load_predictions`: every prediction of a study, as one table."""

import json
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from compgen.metrics.size_facts import with_size_facts
from compgen.store.run_folder import PREDICTIONS
from compgen.store.study_folder import StudyFolder
from generator.common.errors import DataWarning

_FIRST_COLUMNS = ("split", "input", "target", "prediction", "correct", "output")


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
    facts = []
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
                facts.append(with_size_facts(row, unit))
                del row["facts"]
                rows.append(row | labels)
    first = ["run", "model", "seed", *index.study["sweep"], *_FIRST_COLUMNS]
    columns = list(dict.fromkeys([*first, *(name for row in rows for name in row)]))
    frame = pd.DataFrame(rows, columns=columns)
    frame["prediction"] = pd.Series([row["prediction"] for row in rows], dtype=object)
    for swept in index.study["sweep"]:
        numbers = pd.to_numeric(frame[swept], errors="coerce")
        if numbers.count() == frame[swept].count():
            frame[swept] = numbers
    by_fact = pd.DataFrame(facts).rename(columns=lambda name: f"{name} (fact)" if name in columns else name)
    return pd.concat([frame, by_fact], axis="columns")
