"""Record what the last release of format version 1 wrote, for the tests in the folder above.

Run it with the Python of a checkout of commit a7f7bb4, whose private modules it imports:

    RELEASE/.venv/bin/python record.py      # writes runs.tar.xz
"""

import json
import shutil
import sys
import tarfile
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import compgen
from compgen.config.load import load_study
from compgen.execution.pipeline import execute
from generator.splits import SplitSet

HERE = Path(__file__).parent.resolve()
RELEASE = Path(compgen.__file__).parent.parent
STEPS_BEFORE_STOPPING = 4  # one epoch of three steps, and one step more


def stop_each_run_midway(jobs, *_):
    """The first stage of a chain finishes, so that the second can begin."""
    for job in jobs:
        checks = count()
        steps = 1000 if job.record["model"] == "first" else STEPS_BEFORE_STOPPING
        if job.record["model"] != "sampled":
            execute([job], print, lambda checks=checks, steps=steps: next(checks) >= steps)


def record_runs(scratch):
    project = shutil.copytree(HERE / "project", scratch / "project")
    for name in ("files", "stages", "methods"):
        study = project / f"{name}.yaml"
        if name == "files":  # so that the folder has an archive in previous/
            compgen.run_study(study, scratch / "finished" / name, device="cpu", overrides={"train.epochs": 1})
        assert not compgen.run_study(study, scratch / "finished" / name, device="cpu", jobs=1).unfinished
        with mock.patch("compgen.study.run_study.run_in_workers", stop_each_run_midway):
            compgen.run_study(study, scratch / "stopped" / name, device="cpu")


def record_replies(scratch):
    sys.path.append(str(RELEASE / "tests/support"))
    from mock_server import completion, serving

    with serving() as server:
        server.respond = lambda body, number: (200, completion(body, "99"))
        changes = {"models.llm.url": server.url}
        compgen.run_study(scratch / "project/served.yaml", scratch / "finished/served", overrides=changes)


def record_studies(scratch):
    """The settings of every bundled study, and the data hashes of those that the first release lacked."""
    earlier = json.loads((HERE.parent / "v1/studies.json").read_text())
    recorded = {}
    for name, *_ in compgen.list_studies():
        study = load_study(name)
        recorded[name] = {
            "arms": [[arm.model, arm.swept, arm.seeds, arm.recipe.resolved()] for arm in study.arms],
            "tasks": [task.resolved() for task in study.tasks],
        }
        if name not in earlier or study.extra_splits:
            with TemporaryDirectory() as folder:
                sets = [SplitSet.write(task, Path(folder), study.extra_splits_of(task)) for task in study.tasks]
                recorded[name]["data"] = [splits.hashes for splits in sets]
    (scratch / "studies.json").write_text(json.dumps(recorded))


def without_owner(member):
    if "__pycache__" in member.name or member.name.endswith(("/figures", "report.html")):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        record_runs(scratch)
        record_replies(scratch)
        record_studies(scratch)
        (scratch / "root.txt").write_text(folder)  # version 1 stored absolute paths, which start with this
        with tarfile.open(HERE / "runs.tar.xz", "w:xz") as archive:
            for name in ("finished", "stopped", "studies.json", "root.txt"):
                archive.add(scratch / name, name, filter=without_owner)
