"""Commands on whole studies."""

import shlex
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import compgen
from compgen.cli import options
from compgen.text_table import text_table
from generator.common.errors import InputError, excerpt, suggest

if TYPE_CHECKING:
    from compgen.report.build import Report
    from compgen.study.dry_run import Estimate


class Executor(StrEnum):
    LOCAL = "local"
    INLINE = "inline"
    SLURM = "slurm"


class Missing(StrEnum):
    REFUSE = "refuse"
    WRONG = "wrong"
    SKIP = "skip"


def list_studies(
    paper: Annotated[str | None, typer.Argument(metavar="[PAPER]", help="List the studies of this paper.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every study.")] = False,
) -> None:
    """List the studies to start from, and the papers that have more."""
    from compgen.config.load import bundled_paths, study_groups

    first, titles = study_groups()
    if paper is not None and paper not in titles:
        raise InputError(f"there are no studies under {paper!r}. {suggest(paper, titles)}")
    if paper is None and not everything:
        print("Start with: python -m compgen run NAME")
        print(*(f"  {name:<20} {phrase}" for name, phrase in first.items()), sep="\n")
        print("\nFor more: python -m compgen list PAPER, or list --all")
        print(*(f"  {folder:<20} {title}" for folder, title in titles.items()), sep="\n")
        return
    paths = bundled_paths()
    studies = compgen.list_studies()
    print("A `laptop` study takes minutes on a CPU. A `large` one takes hours, or needs a GPU.")
    for folder in [paper] if paper else titles:
        print(f"\n{titles[folder]}:")
        for study in studies:
            if paths[study.name].parent.name == folder:
                size = "laptop" if study.fits_a_laptop else "large"
                print(f"{study.name:<30} {size:<6}  {study.description} [{study.cost}]")


def init(
    name: Annotated[str, typer.Argument(help="Writes NAME.yaml.")],
    source: Annotated[str | None, typer.Option("--from", metavar="STUDY", help="Start from this study.")] = None,
    all_keys: Annotated[bool, typer.Option("--all", help="Write every setting, with its default.")] = False,
) -> None:
    """Write a short, commented study file to edit."""
    path = compgen.init_study(name, source, all_keys=all_keys)
    print(path)
    options.tell(f"Edit it, then: python -m compgen run {shlex.quote(str(path))}")


def check(
    study: options.Study,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="One of the study's models.")] = None,
    changes: options.Set = None,
    device: options.Device = "cpu",
) -> None:
    """Try one model on a few rows: shapes, padding, causality, and overfitting one batch."""
    result = compgen.check(study, model, overrides=changes or (), device=device)
    for finding in result.findings:
        print(f"{finding.state:<9}  {finding.name:<11}  {finding.detail}")
    if result.samples:
        rows = [[excerpt(row[key]) for key in ("input", "target", "output")] for row in result.samples]
        print("", text_table(["input", "target", "output"], rows), sep="\n")
    if not result.ok:
        raise typer.Exit(1)


def run(
    study: options.Study,
    out: Annotated[Path | None, typer.Option(help="The folder to write to.  [default: results/NAME]")] = None,
    changes: options.Set = None,
    limit: options.Limit = None,
    jobs: Annotated[int | None, typer.Option(help="Worker processes.  [default: one per core, or per GPU]")] = None,
    device: options.Device = "auto",
    executor: Annotated[Executor, typer.Option(help="Where the runs go.", envvar="COMPGEN_EXECUTOR")] = Executor.LOCAL,
    wait: Annotated[bool, typer.Option(help="Whether to wait for runs that Slurm holds.")] = True,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the runs and estimate their time.")] = False,
) -> None:
    """Run a study, from data to report. Run again, it resumes."""
    from compgen.execution.job import Stopped

    if dry_run:
        _print_estimate(compgen.plan_study(study, out, overrides=changes or (), limit=limit, jobs=jobs, device=device))
        return
    try:
        outcome = compgen.run_study(
            study, out, overrides=changes or (), limit=limit, jobs=jobs, device=device, executor=executor, wait=wait
        )
    except Stopped as stop:
        options.tell("Stopped. Progress is saved: run the same command to resume.")
        raise typer.Exit(128 + stop.signal_number) from None
    failed = [run for run, state in outcome.unfinished.items() if state != "queued"]
    if queued := len(outcome.unfinished) - len(failed):
        print(
            f"{queued} runs are with Slurm. See them with `status {outcome.folder}`; run the same command to collect."
        )
    else:
        _print_report(_without_repeated_warnings(outcome))
    if failed:
        options.tell(f"Not finished: {', '.join(failed)}. Run the same command to try again.")
        raise typer.Exit(1)


def score(
    study: options.Study,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Each file, or folder of files, is one model's predictions.")
    ],
    out: options.Out,
    extract: Annotated[
        str | None, typer.Option(metavar="RULE", help="first-number, last-number, format or a regex.  [default: auto]")
    ] = None,
    extract_gold: Annotated[bool, typer.Option("--extract-gold", help="Apply it to the true answers too.")] = False,
    missing: Annotated[
        Missing, typer.Option(help="What to do with rows that a file leaves unanswered.")
    ] = Missing.REFUSE,
    limit: options.Limit = None,
    splits: Annotated[list[str] | None, typer.Option("--split", metavar="NAME", help="Score only this split.")] = None,
    input_column: options.InputColumn = None,
    prediction_column: Annotated[
        str | None,
        typer.Option("--prediction-column", "--output-column", metavar="NAME", help="The column of predictions."),
    ] = None,
    changes: options.Set = None,
) -> None:
    """Score predictions that were made elsewhere, and write the usual report. Nothing is trained."""
    outcome = compgen.score(
        study,
        files,
        out,
        extract=extract,
        extract_gold=extract_gold,
        missing=missing.value,
        limit=limit,
        splits=splits,
        columns={"input": input_column, "prediction": prediction_column},
        overrides=changes or (),
    )
    _print_report(outcome)
    if outcome.unfinished:
        raise typer.Exit(1)


def status(folder: options.OutputFolder) -> None:
    """Show where each run stands."""
    found = compgen.study_status(folder)
    rows = [[run.run, run.model, run.state, run.epochs, run.detail] for run in found.runs]
    print(text_table(["run", "model", "state", "epochs", "detail"], rows, right_aligned=[3]))
    if found.in_use:
        print("\nA compgen process is working in this folder.")
    if any(run.state in ("failed", "damaged") for run in found.runs):
        raise typer.Exit(1)


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="A study's output folder, or several.")],
    out: Annotated[Path | None, typer.Option(help="Where a comparison of folders goes.")] = None,
    plugins: options.Plugins = None,
) -> None:
    """Rebuild the tables, figures and report from the finished runs, or compare several studies."""
    if len(folders) > 1 and out is None:
        raise InputError("a comparison of several folders needs a place of its own; give --out")
    if out:
        _print_report(compgen.compare_studies(folders, out, plugins=plugins or ()))
    else:
        _print_report(compgen.build_report(folders[0], plugins=plugins or ()))


def bundle(
    folder: options.OutputFolder,
    out: Annotated[Path, typer.Option(metavar="FILE.zip", help="The file to write.")],
    weights: Annotated[bool, typer.Option("--weights", help="Add the runs' weights.")] = False,
    plugins: options.Plugins = None,
) -> None:
    """Write a finished study as an anonymous supplement, which a reviewer can verify and repeat."""
    for warning in compgen.bundle(folder, out, weights=weights, plugins=plugins or ()):
        options.tell(f"Warning: {warning}")
    print(out)


def _without_repeated_warnings(outcome: "Report") -> "Report":
    """The warnings about a study's settings were shown before its runs began."""
    from compgen.store.study_folder import StudyFolder

    shown = {f"Caution: {warning}." for warning in StudyFolder(outcome.folder).read_index().warnings}
    return replace(outcome, text="\n".join(line for line in outcome.text.split("\n") if line not in shown))


def _print_report(outcome: "Report") -> None:
    print(f"\n{outcome!r}")


def _print_estimate(estimate: "Estimate") -> None:
    from compgen.execution.progress import duration

    for warning in estimate.warnings:
        options.tell(f"Warning: {warning}")
    rows = []
    for run in estimate.runs:
        parameters = "-" if run.parameters is None else f"{run.parameters:,}"
        time = f"{run.requests:,} requests" if run.requests else duration(run.seconds)
        rows.append([run.run, run.model, run.seed, parameters, run.epochs, time, run.state])
    print(
        text_table(["run", "model", "seed", "parameters", "epochs", "time", "state"], rows, right_aligned=range(2, 6))
    )
    print(
        f"\n{len(rows)} runs: about {duration(estimate.seconds)} on {estimate.device}, {estimate.jobs} at a time, "
        "or less if they stop early."
    )
    if requests := sum(run.requests for run in estimate.runs):
        print(f"That leaves out {requests:,} requests to served models. None has been sent.")
