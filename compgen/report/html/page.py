"""report.html: one file that needs no network."""

import base64
import hashlib
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from compgen.config.template import annotated
from compgen.report.html.analyses import read_analysis
from compgen.report.html.browser import browser_data
from compgen.report.html.text import methods
from compgen.report.results import FinishedRun, StudyResults
from compgen.report.writer import ShownSection
from compgen.store.study_folder import RESOLVED_STUDY, STUDY

_HERE = Path(__file__).parent


def render_page(
    results: StudyResults, folder: Path, findings: Sequence[str], cautions: Sequence[str], parts: Sequence[ShownSection]
) -> str:
    templates = Environment(loader=FileSystemLoader(_HERE), autoescape=True, undefined=StrictUndefined)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = (_HERE / "browser.js").read_text(encoding="utf-8")
    return templates.get_template("report.html.j2").render(
        index=results.index,
        runs=results.finished,
        findings=findings,
        cautions=cautions,
        parts=parts,
        analyses=[part for run in results.finished for part in read_analysis(run)],
        predictions=browser_data(results),
        script=script,
        script_hash=f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}",
        commands=_commands(list(results.studies), folder),
        machines=dict.fromkeys(map(_machine, results.finished)),
        study_texts=[(study["name"], annotated(study)) for study in results.studies.values()],
        methods=methods(results),
    )


def _commands(studies: list[Path], folder: Path) -> list[str]:
    files = [study / RESOLVED_STUDY if (study / RESOLVED_STUDY).exists() else study / STUDY for study in studies]
    outs = [f"again/{study.resolve().name}" for study in studies]
    outs = outs if len(set(outs)) == len(outs) else [f"{out}-{number}" for number, out in enumerate(outs, 1)]
    commands = [["run", os.path.relpath(file, folder), "--out", out] for file, out in zip(files, outs, strict=True)]
    if studies != [folder]:
        commands.append(["report", *outs, "--out", "again/compared"])
    return [f"python -m compgen {shlex.join(command)}" for command in commands]


def _machine(run: FinishedRun) -> str:
    facts = {**run.record["versions"], **run.record["hardware"]}
    return "; ".join(f"{name}: {value}" for name, value in facts.items())
