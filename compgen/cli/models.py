"""Commands on trained runs."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import compgen
from compgen.cli import options
from compgen.text_table import text_table
from generator.common.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from compgen.metrics.slices import SliceCounts

Runs = Annotated[Path, typer.Argument(metavar="DIR", help="A study's output folder, or one folder under its runs/.")]
Weights = Annotated[str | None, typer.Option(metavar="best|last", help="[default: those the run was scored with]")]
Model = Annotated[str | None, typer.Option(metavar="NAME", help="In a study's folder, the run's model.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="In a study's folder, the run's seed.")]
Decoder = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Another decoder, as in beam or '{name: beam, width: 10}'.  [default: its own]"),
]


def evaluate(
    run: Runs,
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Data files, in any format that compgen reads, or names of splits."),
    ],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write each prediction, as JSON Lines.")] = None,
    as_json: options.Json = False,
    models: Annotated[
        list[str] | None, typer.Option("--model", metavar="NAME", help="Score only this model; may be repeated.")
    ] = None,
    seeds: Annotated[
        list[int] | None, typer.Option("--seed", metavar="N", help="Score only this seed; may be repeated.")
    ] = None,
    decoder: Decoder = None,
    input_column: options.InputColumn = None,
    output_column: options.OutputColumn = None,
    batch_size: options.BatchSize = 256,
    weights: Weights = None,
    device: options.Device = "auto",
    plugins: options.Plugins = None,
) -> None:
    """Score a trained run, or every run of a study, on other data."""
    from compgen.metrics.slices import SliceCounts
    from compgen.store.study_folder import StudyFolder
    from compgen.study.stored_runs import select_runs
    from generator.common.storage import write_file

    if out and out.exists():
        raise InputError(f"{out} exists already; choose another --out")
    columns = {"input": input_column, "output": output_column}
    opening: dict[str, Any] = {"device": device, "weights": weights, "plugins": plugins or ()}
    opening["decoder"] = _read_decoder(decoder)
    study = StudyFolder(run)
    entries = select_runs(study, models or (), seeds or ()) if study.has_index() else []
    if len(entries) > 1:
        evaluation = compgen.evaluate_study(
            run, files, models=models or (), seeds=seeds or (), columns=columns, batch_size=batch_size, **opening
        )
        rows = evaluation.predictions.to_dict("records")
        results = _study_results(evaluation.summary, as_json)
    else:
        if entries:
            run = study.run_folder(entries[0].run).path
        elif models or seeds:
            raise InputError(f"--model and --seed choose among a study's runs, but {run} is not a study's folder")
        trained = compgen.load_run(run, **opening)
        frames = [trained.evaluate(file, batch_size, columns) for file in dict.fromkeys(files)]
        rows = [row for frame in frames for row in frame.to_dict("records")]
        results = _run_results(SliceCounts(rows), as_json)
    if out:
        write_file(out, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    print(results)


def _run_results(counts: "SliceCounts", as_json: bool) -> str:
    from compgen.metrics.statistics import wilson

    cells = list(counts.rows())
    for cell in cells:
        cell["low"], cell["high"] = wilson(cell["accuracy"], cell["n"])
    if as_json:
        return "\n".join(map(json.dumps, cells))
    table = [[*(cell[key] for key in ("split", "slice", "value", "n", "correct")), *_scores(cell)] for cell in cells]
    header = ["file", "slice", "value", "n", "correct", "accuracy %", "95% interval", "majority %"]
    return text_table(header, table, right_aligned=range(3, 8))


def _study_results(summary: "pd.DataFrame", as_json: bool) -> str:
    from compgen.report.tables import percent

    cells = summary.astype(object).where(summary.notna(), None).to_dict("records")
    if as_json:
        return "\n".join(map(json.dumps, cells))
    labels = ("model", "split", "slice", "value", "n", "seeds")
    table = [
        [*(cell[key] for key in labels), *_scores(cell), " ".join(map(percent, cell["by_seed"]))] for cell in cells
    ]
    header = ["model", "file", "slice", "value", "n", "seeds", "accuracy %", "95% interval", "majority %", "by seed %"]
    return text_table(header, table, right_aligned=range(4, 9))


def _scores(cell: dict[Any, Any]) -> list[str]:
    from compgen.report.tables import percent, percent_range

    return [percent(cell["accuracy"]), percent_range(cell["low"], cell["high"]), percent(cell["constant"])]


def _read_decoder(text: str | None) -> Any:
    from compgen.config.yaml_reader import parse_yaml

    return None if text is None else parse_yaml(text, "--decoder").values


def predict(
    run: Runs,
    problems: options.Problems,
    model: Model = None,
    seed: Seed = None,
    decoder: Decoder = None,
    batch_size: options.BatchSize = 256,
    weights: Weights = None,
    device: options.Device = "auto",
    plugins: options.Plugins = None,
) -> None:
    """Print a trained run's answer to each problem, one a line. Any working goes to stderr."""
    texts = options.typed_problems(problems)
    trained = compgen.load_run(
        run,
        device=device,
        weights=weights,
        plugins=plugins or (),
        model=model,
        seed=seed,
        decoder=_read_decoder(decoder),
    )
    has_scratchpad = compgen.FORMATS.parts[trained.stored.config["format"]["name"]].has_scratchpad
    for row in trained.explain(texts, batch_size):
        if has_scratchpad:
            options.tell(row["output"])
        for step in row.get("steps", ()):
            options.tell(step)
        print("(unreadable)" if row["prediction"] is None else row["prediction"], flush=has_scratchpad)


def analyze(
    run: Runs,
    model: Model = None,
    seed: Seed = None,
    split: Annotated[str | None, typer.Option(metavar="NAME", help="The study's split to use.  [default: val]")] = None,
    data: Annotated[Path | None, typer.Option(metavar="FILE", help="Use this file's rows instead.")] = None,
    rows: Annotated[int, typer.Option(help="The most rows to use.")] = 450,
    only: Annotated[
        list[str] | None, typer.Option(metavar="probes|attention|ablation|patching", help="[default: all]")
    ] = None,
    problems: Annotated[list[str] | None, typer.Option("--problem", help="Draw attention for this problem.")] = None,
    device: options.Device = "auto",
    plugins: options.Plugins = None,
) -> None:
    """Look inside a trained run: probes, attention maps, head ablation and activation patching."""
    analysis = compgen.analyze(
        run,
        split=split,
        data=data,
        rows=rows,
        only=only or (),
        problems=problems or (),
        device=device,
        plugins=plugins or (),
        model=model,
        seed=seed,
    )
    print(analysis)


def import_checkpoint(
    checkpoint: Annotated[Path, typer.Argument(help="A best_model.pt in the published layout.")], out: options.Out
) -> None:
    """Turn a published checkpoint into a run's folder."""
    print(compgen.import_checkpoint(checkpoint, out))
