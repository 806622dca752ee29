"""The results that come with compgen, which a report shows beside models that were scored on the same data.

A stored file is a table that a report wrote, so each of its rows has the columns of `provenance`.
"""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from compgen.config.load import bundled_paths
from compgen.report.names import describe_supervision, listed
from compgen.report.plots.style import current_look
from compgen.report.results import StudyResults
from generator.common.seeding import stable_hash
from generator.problem import TRAIN

SUFFIX = ", stored"
_SAME_MODEL = ["display_name", "parameters", "steps"]
_TEXTS = ["help", "not_run"]  # columns in which an empty cell is an empty text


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


def with_stored(
    study: str, table: str, own: pd.DataFrame, keys: Sequence[str], labels: Sequence[str]
) -> tuple[pd.DataFrame, str]:
    """Add to a study's own rows the stored ones that were measured on the same data.

    Args:
        study: the bundled study whose results are stored.
        table: the name of its stored table.
        own: the table of that name for the user's study. A baseline that it has trained itself is not shown twice.
        keys: the columns that must match, beside the hash of the data.
        labels: the columns that are taken from `own`.

    Returns:
        All the rows, and sentences on the stored models. These are empty if none was added.
    """
    path = bundled_paths()[study].parent / "results" / f"{study}.{table}.csv"  # setup.cfg installs these
    if own.empty or not (current_look().style.stored_baselines and path.is_file()):
        return own, ""
    stored = pd.read_csv(path, dtype=dict.fromkeys(_TEXTS, str), converters={"by_seed": json.loads})
    stored = stored.fillna(dict.fromkeys(_TEXTS, ""))
    trained = set(own[_SAME_MODEL].dropna().itertuples(index=False))
    stored = stored[[model not in trained for model in stored[_SAME_MODEL].itertuples(index=False)]]
    shared = [*keys, "data_hash"]
    rows = own[[*shared, *labels]].drop_duplicates(shared).merge(stored.drop(columns=list(labels)), on=shared)
    if rows.empty:
        return own, ""
    rows["model"] = rows["display_name"] + SUFFIX
    return pd.concat([own, rows], ignore_index=True), _describe(rows, study)


def _describe(rows: pd.DataFrame, study: str) -> str:
    """Return the sizes, budgets and limits of the models in these stored rows."""
    by_model = rows.groupby("display_name", sort=False)["parameters"]
    sizes = listed(f"{name} ({_span(parameters)})" for name, parameters in by_model)
    sentences = [
        f"Stored results are those of the study {study}, on the same rows. Its models, with their parameters, are "
        f"{sizes}. They trained for {_span(rows['steps'])} steps of {_span(rows['batch_size'])} rows, on "
        f"{_span(rows['seeds'])} seeds, and their learning rates were tuned."
    ]
    sentences += describe_supervision(dict(zip(rows["display_name"], rows["help"], strict=True)))
    for name, unfit in rows[rows["did_not_fit"]].groupby("display_name", sort=False):
        tasks = f" on {listed(unfit['task'])}" if "task" in unfit else ""
        sentences.append(f"{name} is underfit{tasks}.")
    return " ".join(sentences)


def _span(numbers: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{number:,.0f}" for number in (numbers.min(), numbers.max())))
