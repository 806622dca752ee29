"""A tiny study, and its plan, for tests that need no training."""

from pathlib import Path
from tempfile import TemporaryDirectory

from compgen.config.load import load_study
from compgen.execution.job import Job
from compgen.store.record import RunRecord
from compgen.store.study_folder import StudyFolder
from compgen.study.plan import make_plan

TINY = {
    "data": {
        "task": "expressions",
        "operators": "+",
        "splits": {
            "train": [{"ops": 1, "count": 40}],
            "val": [{"ops": 1, "count": 5}],
            "test": [{"ops": 1, "count": 5}],
        },
    },
    "models": {"m": {"arch": "gpt", "width": 8, "heads": 1, "layers": 1}},
    "seeds": [0],
}


def plan_of(study=TINY, overrides=(), out="out"):
    with TemporaryDirectory() as staging:
        return make_plan(load_study(study, overrides), StudyFolder(out), Path(staging), lambda _: None)


def run_names(study=TINY, overrides=(), out="out"):
    return [entry.run for entry, _ in plan_of(study, overrides, out).runs]


def job_of(name, model=None, device="cpu", **train):
    """A job with only what the executors look at."""
    record = RunRecord.model_construct(run=name, config={"model": model or {}, "train": train})
    return Job(record, "", "", device, [])
