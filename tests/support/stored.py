"""The runs that earlier releases wrote, unpacked beside the projects that made them."""

import re
import shutil
import tarfile
from pathlib import Path

from generator.common.seeding import stable_hash

COMPAT = Path(__file__).parents[1] / "compat"
# The upgrade step of CHANGELOG.md.
RENAMED_HOOKS = {
    "def aids": "def extra_supervision",
    "def fresh_problems": "def resample_train",
    "def adopt": "def normalize_problem",
    "def first_fault": "def classify_error",
    "def own_loss": "def compute_loss",
    "writer.write(prompts, rescore=": "writer.generate(prompts, logits_processor=",
}


def unpack(folder):
    """Fill `folder` with `finished/` and `stopped/` studies of both releases, and their files in `project/`."""
    project = shutil.copytree(COMPAT / "v1-later/project", folder / "project")
    for study in (COMPAT / "v1").glob("*.yaml"):
        shutil.copy(study, project)
    plugin = (COMPAT / "v1/plugin.py").read_text()
    for old, new in RENAMED_HOOKS.items():
        plugin = plugin.replace(old, new)
    (project / "plugin.py").write_text(plugin)
    for release in ("v1", "v1-later"):
        with tarfile.open(COMPAT / release / "runs.tar.xz") as archive:
            archive.extractall(folder, filter="data")
    for name in ("study.yaml", "index.json", "run.json"):
        for path in folder.glob(f"*/*/**/{name}"):
            _point_at(project, path)
    return folder


def _point_at(project, path):
    """Version 1 stored absolute paths. These become what they would be had the runs been made here."""
    text = re.sub(r"/tmp/tmp\w+/(project/)?", f"{project.as_posix()}/", path.read_text())
    heading, _, body = text.partition("\n")
    if heading.startswith("# Written by compgen"):
        text = re.sub(r"\(\w+\)", f"({stable_hash(body)[:12]})", heading) + f"\n{body}"
    path.write_text(text)
