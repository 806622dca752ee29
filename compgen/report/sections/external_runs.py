"""What a report must tell of the models that were not trained here."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from compgen.metrics.diagnostic import Diagnostic
from compgen.store.record import RunRecord
from generator.common.errors import listed
from generator.common.registry import is_built_in

if TYPE_CHECKING:
    from compgen.report.results import FinishedRun


def can_measure(diagnostic: Diagnostic, record: RunRecord) -> bool:
    """Built-in diagnostics measure what they can without their `annotate`. A user's may count on its columns."""
    return is_built_in(type(diagnostic)) or diagnostic.part_name not in record.not_annotated


def external_cautions(runs: Iterable["FinishedRun"]) -> list[str]:
    """Return what each run noted of its own replies, and the diagnostics that could not be run for it."""
    cautions = []
    not_run = defaultdict(list)
    for run in runs:
        cautions += [f"for {run.entry.arm}, seed {run.entry.seed}: {text}" for text in run.record.cautions]
        in_use = [*run.record.annotated_by, *(each.part_name for each in run.summary.diagnostics)]
        for name in run.record.not_annotated:
            if name in in_use:
                not_run[name].append(run.entry.arm)
    for name, models in not_run.items():
        named = listed(dict.fromkeys(models))
        cautions.append(f"the diagnostic {name!r} needs the model itself, so it was not run in full for {named}")
    return cautions
