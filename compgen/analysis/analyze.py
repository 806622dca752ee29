"""`analyze`: look inside one trained run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from compgen.analysis import figures
from compgen.analysis.context import AnalysisContext, NotApplicable
from compgen.analysis.hooks import is_inspectable
from compgen.analysis.interventions import ablate_heads, attention_maps, patch_activations
from compgen.analysis.probing import probe_layers
from compgen.execution.progress import Reporter
from compgen.models.base import SequenceModel
from compgen.report.build import write_report
from compgen.report.html.analyses import record_analyses
from compgen.report.plots.look import callers_style, draw_for_caller, style_look
from compgen.report.plots.style import Chart
from compgen.report.results import StudyResults
from compgen.report.writer import Section, SectionWriter
from compgen.store.run_folder import ANALYSIS, WEIGHTS, is_locked, locked
from compgen.store.study_folder import RUNS, ReportFiles, StudyFolder
from compgen.study.stored_runs import find_run, splits_of
from compgen.study.trained_run import TrainedRun, load_run
from compgen.training.devices import controlled_torch
from generator.common.errors import InputError, suggest
from generator.common.paths import portable_path
from generator.problem import VALIDATION, Problem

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
    _charts: list[Chart] = field(default_factory=list, compare=False)
    _style: dict[str, Any] = field(default_factory=dict, compare=False)

    @property
    def figures(self) -> list[Path]:
        return sorted((self.folder / "figures").glob("*.png"))

    def figure(self, name: str, **style: Any) -> Figure:
        """Draw one of the figures that this call made, such as "probes_linear", as `load_figure` does."""
        with callers_style(style_look({**self._style, **style}), style):
            return draw_for_caller(map(replace, self._charts), name)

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
    model: str | None = None,
    seed: int | None = None,
    quiet: bool = False,
) -> Analysis:
    """Write probes, attention maps, head ablation and patching to the run's folder, and rebuild its study's report.

    Args:
        run: a run's folder, a study's output folder, or a loaded run.
        split: the split of its study to use; by default `val`.
        data: a file to use in place of a split.
        rows: the most rows to use.
        only: some of "probes", "attention", "ablation" and "patching"; by default all.
        problems: the inputs to draw attention for; by default, one of the rows.
        device: auto, cpu, cuda or mps.
        plugins: the files that define the run's own parts, if it has any.
        model: in a study's folder, the name of the run's model.
        seed: in a study's folder, the run's seed.
        quiet: whether to print no progress.

    Returns:
        The analysis: its `folder`, its `tables` by name, and the paths of its `figures`.
    """
    wanted = ([only] if isinstance(only, str) else list(only)) or list(ANALYSES)
    if unknown := [name for name in wanted if name not in ANALYSES]:
        raise InputError(f"unknown analysis {unknown[0]!r}. {suggest(unknown[0], ANALYSES)}")
    if rows < 2 or (split and data):
        raise InputError("--rows must be at least 2" if rows < 2 else "give --split or --data, not both")
    run = run.path if isinstance(run, TrainedRun) else run
    if Path(run).is_file():
        raise InputError(f"{run} is a file; make a run's folder of a published checkpoint with `import`")
    folder = find_run(Path(run), model, seed).path
    trained = load_run(folder, device=device, plugins=plugins)
    offers_states = type(trained.model).layer_states is not SequenceModel.layer_states
    if not (is_inspectable(trained.model) or offers_states):
        arch = trained.stored.config["model"]["arch"]
        raise InputError(
            "`analyze` is for the LSTM, the Transformer and the GPTs, and for a model of your own that defines "
            f"`layer_states`, but {folder} is of `arch: {arch}`"
        )
    study = StudyFolder(folder.resolve().parent.parent)
    stored_path = data and portable_path(str(Path(data).resolve()), study.path, Path(data).name)
    source, found = (Path(data).name, trained.read(data)) if data else _study_rows(folder, split)
    distinct = list({problem.input: problem for problem in found}.values())
    Random(0).shuffle(distinct)
    context = AnalysisContext(trained.predictor_for(distinct[:rows], source), distinct[:rows], source)
    typed = trained.typed(problems)
    trained.predictor_for(typed, "the problems", judged=False)
    style = study.read_index().study.get("style", {}) if study.has_index() else {}
    files = ReportFiles(folder / ANALYSIS, partial(_new_archive, folder, study))
    writer = SectionWriter(files.write, look=style_look(style))
    options = _options(split, stored_path, rows, [problem.input for problem in typed])
    log = Reporter(quiet).log
    with locked(folder / ANALYSIS, _LOCK_WAIT_SECONDS), controlled_torch(next(trained.model.parameters()).device):
        sections = {name: _section(name, context, typed, log) for name in ANALYSES if name in wanted}
        for part in sections.values():
            part.charts = list(part.charts)
        charts = [replace(chart) for part in sections.values() for chart in part.charts]  # not yet drawn
        weights = trained.stored.files[WEIGHTS[context.predictor.run.recipe.train.select]]
        written = {name: writer.write(part) for name, part in sections.items()}
        record_analyses(folder / ANALYSIS, written, weights, options)
    lines = [line for part in sections.values() for line in _text(part)]
    if files.edited:
        lines.append(f"The earlier analysis is kept in {files.archive}.")
    if study.has_index() and not is_locked(study.path):
        log("Rebuilding the report")
        lines.append(f"Report: {write_report(StudyResults.read(study), study).html}")
    tables = {name: frame for part in sections.values() for name, frame in part.numbers.items()}
    return Analysis(folder / ANALYSIS, tables, "\n\n".join(lines), charts, style)


def _new_archive(run: Path, study: StudyFolder) -> Path:
    """A run that lies in no study's folder has a previous/ of its own."""
    if study.has_index():
        return study.new_archive() / RUNS / run.resolve().name / ANALYSIS
    return StudyFolder(run).new_archive() / ANALYSIS


def _options(split: str | None, data: str | Path | None, rows: int, problems: list[str]) -> list[str]:
    """The options of the command that would do the same."""
    options = ["--split", split] if split else []
    if data:
        options += ["--data", str(data)]
    return [*options, "--rows", str(rows), *(f"--problem={problem}" for problem in problems)]


def _study_rows(folder: Path, split: str | None) -> tuple[str, list[Problem]]:
    splits = splits_of(folder)
    if splits is None:
        raise InputError(f"{folder} is not among a study's current runs, so its data is not known; give --data FILE")
    split = split or (VALIDATION if VALIDATION in splits.hashes else [*splits.held_out, *splits.hashes][0])
    if split not in splits.hashes:
        raise InputError(f"there is no split {split!r}. {suggest(split, splits.hashes)}")
    return f"the split {split}", list(splits.problems(split))


def _section(name: str, context: AnalysisContext, typed: list[Problem], log: Callable[[str], None]) -> Section:
    log(ANALYSES[name])
    try:
        if name == "probes":
            return figures.probe_section(probe_layers(context, log), context.source)
        if not is_inspectable(context.model):
            raise NotApplicable("this model offers only its states, which the probes read")
        if name == "attention":
            by_length = sorted(context.problems, key=lambda problem: len(problem.input))
            examples = typed or [by_length[len(by_length) // 2]]
            return figures.attention_section([attention_maps(context, problem) for problem in examples])
        if name == "ablation":
            return figures.ablation_section(ablate_heads(context), context.source)
        return figures.patching_section(patch_activations(context), context.source)
    except NotApplicable as reason:
        return Section(ANALYSES[name], notes=[f"Not done: {reason}."])


def _text(part: Section) -> list[str]:
    tables = ["\n".join([table.title, "", table.text(), "", *table.notes]) for table in part.tables]
    return [*tables, *(f"{part.title}: {note}" for note in part.notes)]
