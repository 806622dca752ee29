"""The results that come with compgen, which a report shows beside models that were scored on the same data.

A stored file is a table that a report wrote, so each of its rows has the columns of `provenance`.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from compgen.config.load import bundled_paths
from compgen.report.names import grouped, listed
from compgen.report.plots.style import current_look
from compgen.report.results import StudyResults
from generator.common.seeding import stable_hash
from generator.problem import TRAIN

SUFFIX = ", stored"
_SAME_MODEL = ["display_name", "parameters", "steps"]


def stored_file(study: str, table: str) -> Path:
    """Return where a bundled study's table is kept. setup.cfg lists those that are installed."""
    return bundled_paths()[study].parent / "results" / f"{study}.{table}.csv"


def provenance(results: StudyResults, arm: str, split: str) -> dict[str, Any]:
    """Return what a reader must know of a model's result on a split, and a hash of what that was measured on."""
    runs = list(results.arms[arm].values())
    record = runs[0].record
    steps = max(run.steps or 0 for run in runs) or None
    measured_on = [record.data.get(TRAIN), runs[0].summary.fingerprints.get(split), record.config["scorer"]]
    return {
        "help": ", ".join(runs[0].extra_supervision),
        "did_not_fit": any(run.did_not_fit for run in runs),
        "display_name": current_look().names.model(runs[0].entry.model),
        "parameters": record.parameters,
        "steps": steps,
        "batch_size": steps and runs[0].last_trained.record.train.batch_size,
        "data_hash": stable_hash(measured_on),
    }


def stored_rows(path: Path, own: pd.DataFrame, keys: Sequence[str], labels: Sequence[str]) -> pd.DataFrame:
    """Return the stored rows that were measured on the same data as some of a study's own.

    Args:
        path: the stored table.
        own: the study's table of the same name. A baseline that it has trained itself is not shown twice.
        keys: the columns that must match, beside the hash of the data.
        labels: the columns that are taken from `own`.
    """
    if not (current_look().style.stored_baselines and path.is_file()):
        return own.iloc[:0]
    stored = pd.read_csv(path, dtype={"help": str}, converters={"by_seed": json.loads}).fillna({"help": ""})
    trained = set(own[_SAME_MODEL].dropna().itertuples(index=False))
    stored = stored[[model not in trained for model in stored[_SAME_MODEL].itertuples(index=False)]]
    shared = [*keys, "data_hash"]
    rows = own[[*shared, *labels]].drop_duplicates(shared).merge(stored.drop(columns=list(labels)), on=shared)
    return rows.assign(model=rows["display_name"] + SUFFIX)


def describe_stored(rows: pd.DataFrame, study: str) -> str:
    """Return the sizes, budgets and limits of the models in these stored rows, or nothing if there are none."""
    if rows.empty:
        return ""
    sentences = [
        f"Stored results are those of the study {study}, on the same rows. Its models have "
        f"{_span(rows['parameters'])} parameters, and trained for {_span(rows['steps'])} steps of "
        f"{_span(rows['batch_size'])} rows, on {_span(rows['seeds'])} seeds."
    ]
    helped = rows[rows["help"] != ""].groupby("display_name", sort=False)["help"].first()
    sentences += [f"{models} had extra supervision: {given}." for given, models in grouped(dict(helped)).items()]
    for name, unfit in rows[rows["did_not_fit"]].groupby("display_name", sort=False):
        tasks = f" on {listed(unfit['task'])}" if "task" in unfit else ""
        sentences.append(f"{name} is underfit{tasks}.")
    return " ".join(sentences)


def _span(numbers: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{number:,.0f}" for number in (numbers.min(), numbers.max())))
