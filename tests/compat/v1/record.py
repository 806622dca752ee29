"""Record what format version 1 wrote, for the tests in the folder above.

Run it with the Python of a checkout of commit 3c181b9, whose private modules it imports:

    RELEASE/.venv/bin/python record.py runs      # writes runs.tar.xz
    RELEASE/.venv/bin/python record.py studies   # writes studies.json
"""

import json
import shutil
import sys
import tarfile
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from compgen.study.driver import execute
from compgen.study.folder import StudyFolder
from compgen.study.loading import load_study
from compgen.study.prepare import make_plan

import compgen
from generator.splits import SplitSet

HERE = Path(__file__).parent.resolve()
RELEASE = Path(compgen.__file__).parent.parent
STEPS_BEFORE_STOPPING = 4  # one epoch of three steps, and one step more


def stop_each_run_midway(jobs, *_):
    for job in jobs:
        checks = count()
        execute([job], print, lambda checks=checks: next(checks) >= STEPS_BEFORE_STOPPING)


def record_runs(scratch):
    shutil.copytree(RELEASE / "studies", scratch / "studies")
    shutil.copy(HERE / "plugin.py", scratch)
    for file in sorted(HERE.glob("*.yaml")):
        study = shutil.copy(file, scratch)
        report = compgen.run_study(study, scratch / "finished" / file.stem, device="cpu", jobs=1)
        assert not report.unfinished
        with mock.patch("compgen.study.runner.run_in_workers", stop_each_run_midway):
            compgen.run_study(study, scratch / "stopped" / file.stem, device="cpu")
    for folder in scratch.glob("*/*/figures"):
        shutil.rmtree(folder)
    for page in scratch.glob("*/*/report.html"):
        page.unlink()
    with tarfile.open(HERE / "runs.tar.xz", "w:xz") as archive:
        for name in ("studies", "finished", "stopped"):
            archive.add(scratch / name, name)


def record_studies(scratch):
    recorded = {}
    for name, _, _ in compgen.list_studies():
        with mock.patch("compgen.models.architectures.Pretrained.sequence_limit", return_value=None):
            study = load_study(name)
        # The name of a pretrained model's run holds the Hub's commit, which is not ours to pin.
        own_arms = [arm for arm in study.arms if arm.recipe.model.part_name != "pretrained"]
        with TemporaryDirectory(dir=scratch) as staging:
            if own_arms:
                plan = make_plan(replace(study, arms=own_arms), StudyFolder(scratch / "none"), Path(staging), print)
                datasets = list(plan.datasets.values())
                runs = [entry.run for entry, _ in plan.runs]
            else:
                datasets = [SplitSet.write(task, Path(staging)) for task in study.tasks]
                runs = []
        recorded[name] = {
            "models": list(study.outline.models),
            "data": [splits.hashes for splits in datasets],
            "runs": runs,
        }
    (HERE / "studies.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        {"runs": record_runs, "studies": record_studies}[sys.argv[1]](Path(folder))
