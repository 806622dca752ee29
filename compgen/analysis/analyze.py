"""`analyze`: look inside one trained run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from random import Random

import pandas as pd

from compgen.analysis import views
from compgen.analysis.ablation import ablate_heads
from compgen.analysis.attention import attention_maps
from compgen.analysis.patching import patch_activations
from compgen.analysis.probing import probe_layers
from compgen.analysis.subject import NotApplicable, Subject
from compgen.evaluation.trained import TrainedRun, find_run, load_run
from compgen.models.lstm import LSTMModel
from compgen.models.recording import has_heads
from compgen.report.analyses import record_analyses
from compgen.report.build import build_report
from compgen.report.files import SectionWriter
from compgen.report.section import Section
from compgen.study.folder import StudyFolder
from compgen.study.progress import Reporter
from compgen.study.run import ANALYSIS, WEIGHTS, is_locked, locked
from compgen.training.devices import controlled_torch
from generator.errors import InputError, suggest
from generator.problem import VALIDATION, Problem
from generator.splits import SplitSet

ANALYSES = {
    "probes": "Probes",
    "attention": "Attention",
    "ablation": "Head ablation",
    "patching": "Activation patching",
}
_LOCK_WAIT_SECONDS = 1


@dataclass(frozen=True, repr=False)
class Analysis:
    folder: Path
    tables: dict[str, pd.DataFrame]  # as the CSV files: probes, ablation and patching
    text: str

    @property
    def figures(self) -> list[Path]:
        return sorted((self.folder / "figures").glob("*.png"))

    def __repr__(self) -> str:
        return f"{self.text}\n\nAnalysis: {self.folder}"


def analyze(
    run: str | Path | TrainedRun,
    *,
    split: str | None = None,
    data: str | Path | None = None,
    rows: int = 450,
    only: str | Iterable[str] = (),
    problems: str | Iterable[str] = (),
    device: str = "auto",
    plugins: Iterable[str] = (),
    quiet: bool = False,
) -> Analysis:
    """Write probes, attention maps, head ablation and patching to the run's folder, and rebuild its study's report.

    They use up to `rows` rows of a `split` of its study (`val` by default), or of a `data` file.
    Attention is drawn for `problems`, or else for one of those rows.
    """
    wanted = ([only] if isinstance(only, str) else list(only)) or list(ANALYSES)
    if unknown := [name for name in wanted if name not in ANALYSES]:
        raise InputError(f"unknown analysis {unknown[0]!r}. {suggest(unknown[0], ANALYSES)}")
    if rows < 2 or (split and data):
        raise InputError("--rows must be at least 2" if rows < 2 else "give --split or --data, not both")
    run = run.path if isinstance(run, TrainedRun) else run
    if Path(run).is_file():
        raise InputError(f"{run} is a file; make a run's folder of a published checkpoint with `import`")
    folder, trained = find_run(Path(run)).path, load_run(run, device=device, plugins=plugins)
    if not (has_heads(trained.model) or isinstance(trained.model, LSTMModel)):
        arch = trained.record["config"]["model"]["arch"]
        raise InputError(f"`analyze` is for the LSTM, the Transformer and the GPTs, but {folder} is of `arch: {arch}`")
    study = StudyFolder(folder.resolve().parent.parent)
    source, found = (str(data), trained.read(data)) if data else _study_rows(study, folder, split)
    distinct = list({problem.input: problem for problem in found}.values())
    Random(0).shuffle(distinct)
    subject, typed = (
        Subject(trained.predictor_for(distinct[:rows], source), distinct[:rows], source),
        trained.typed(problems),
    )
    trained.predictor_for(typed, "the problems", judged=False)
    writer, say = SectionWriter(folder / ANALYSIS), Reporter(quiet).say
    with locked(folder / ANALYSIS, _LOCK_WAIT_SECONDS), controlled_torch(next(trained.model.parameters()).device):
        sections = {name: _section(name, subject, typed, say) for name in ANALYSES if name in wanted}
        weights = trained.record["files"][WEIGHTS[subject.predictor.run.recipe.train.select]]
        record_analyses(folder / ANALYSIS, {name: writer.write(part) for name, part in sections.items()}, weights)
    lines = [line for part in sections.values() for line in _text(part)]
    if study.has_index() and not is_locked(study.path):
        say("Rebuilding the report")
        lines.append(f"Report: {build_report(study.path).html}")
    tables = {name: frame for part in sections.values() for name, frame in part.numbers.items()}
    return Analysis(folder / ANALYSIS, tables, "\n\n".join(lines))


def _study_rows(study: StudyFolder, folder: Path, split: str | None) -> tuple[str, list[Problem]]:
    entries = (
        [entry for entry in study.read_index().runs if entry.run == folder.resolve().name] if study.has_index() else []
    )
    if not entries:
        raise InputError(f"{folder} is not among a study's current runs, so its data is not known; give --data FILE")
    splits = SplitSet(study.path / entries[0].dataset)
    split = split or (VALIDATION if VALIDATION in splits.hashes else [*splits.held_out, *splits.hashes][0])
    if split not in splits.hashes:
        raise InputError(f"there is no split {split!r}. {suggest(split, splits.hashes)}")
    return f"the split {split}", list(splits.problems(split))


def _section(name: str, subject: Subject, typed: list[Problem], say: Callable[[str], None]) -> Section:
    say(ANALYSES[name])
    try:
        if name == "probes":
            return views.probe_section(probe_layers(subject, say), subject.source)
        if name == "attention":
            by_length = sorted(subject.problems, key=lambda problem: len(problem.input))
            examples = typed or [by_length[len(by_length) // 2]]
            return views.attention_section([attention_maps(subject, problem) for problem in examples])
        if name == "ablation":
            return views.ablation_section(ablate_heads(subject), subject.source)
        return views.patching_section(patch_activations(subject), subject.source)
    except NotApplicable as reason:
        return Section(ANALYSES[name], notes=[f"Not done: {reason}."])


def _text(part: Section) -> list[str]:
    tables = ["\n".join([table.title, "", table.text(), "", *table.notes]) for table in part.tables]
    return [*tables, *(f"{part.title}: {note}" for note in part.notes)]
