"""Commands on one trained run."""

import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import compgen
from compgen.cli import options
from compgen.text_table import text_table
from generator.common.errors import InputError, excerpt

Weights = Annotated[str | None, typer.Option(metavar="best|last", help="[default: those the run was scored with]")]


def evaluate(
    run: options.Run,
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Data files, in any format that compgen reads.")
    ],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write each prediction, as JSON Lines.")] = None,
    as_json: options.Json = False,
    input_column: options.InputColumn = None,
    output_column: options.OutputColumn = None,
    batch_size: options.BatchSize = 256,
    weights: Weights = None,
    device: options.Device = "auto",
    plugins: options.Plugins = None,
) -> None:
    """Score a trained run on other data."""
    from compgen.metrics.intervals import wilson
    from compgen.metrics.slices import SliceCounts
    from compgen.report.tables import percent, percent_range
    from generator.common.storage import write_file

    if out and out.exists():
        raise InputError(f"{out} exists already; choose another --out")
    trained = compgen.load_run(run, device=device, weights=weights, plugins=plugins or ())
    columns = {"input": input_column, "output": output_column}
    with _telling_warnings():
        frames = [trained.evaluate(file, batch_size, columns) for file in dict.fromkeys(files)]
    rows = [row for frame in frames for row in frame.to_dict("records")]
    _mention_spelling(trained.record, (row["input"] for row in rows))
    if out:
        write_file(out, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    cells = list(SliceCounts(rows).rows())
    for cell in cells:
        cell["low"], cell["high"] = wilson(cell["accuracy"], cell["n"])
    if as_json:
        print(*map(json.dumps, cells), sep="\n")
        return
    counts = ["split", "slice", "value", "n", "correct"]
    table = [
        [
            *(cell[key] for key in counts),
            percent(cell["accuracy"]),
            percent_range(cell["low"], cell["high"]),
            percent(cell["constant"]),
        ]
        for cell in cells
    ]
    print(
        text_table(["file", *counts[1:], "accuracy %", "95% interval", "constant %"], table, right_aligned=range(3, 8))
    )


def predict(
    run: options.Run,
    problems: options.Problems,
    batch_size: options.BatchSize = 256,
    weights: Weights = None,
    device: options.Device = "auto",
    plugins: options.Plugins = None,
) -> None:
    """Print a trained run's answer to each problem, one a line. Any working goes to stderr."""
    texts = options.typed_problems(problems)
    trained = compgen.load_run(run, device=device, weights=weights, plugins=plugins or ())
    has_scratchpad = compgen.FORMATS.parse(trained.record["config"]["format"]).has_scratchpad
    for row in trained.explain(texts, batch_size):
        if has_scratchpad:
            options.tell(row["output"])
        print("(unreadable)" if row["prediction"] is None else row["prediction"], flush=has_scratchpad)
    _mention_spelling(trained.record, texts)


def analyze(
    run: options.Run,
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
    with _telling_warnings():
        print(
            compgen.analyze(
                run,
                split=split,
                data=data,
                rows=rows,
                only=only or (),
                problems=problems or (),
                device=device,
                plugins=plugins or (),
            )
        )


def import_checkpoint(
    checkpoint: Annotated[Path, typer.Argument(help="A best_model.pt in the published layout.")], out: options.Out
) -> None:
    """Turn a published checkpoint into a run's folder."""
    print(compgen.import_checkpoint(checkpoint, out))


@contextmanager
def _telling_warnings() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        options.tell(f"Warning: {warning.message}")


def _mention_spelling(record: dict[str, Any], inputs: Iterable[str]) -> None:
    """A model that has seen only `(1 + 2)` fails on `1+2` for reasons that are not arithmetic."""
    from generator.arithmetic import plain_signs, try_parse

    def respelling(text: str) -> str | None:
        expression = try_parse(text)
        return expression.bracketed() if expression and expression.steps else None

    example = record.get("example_input", "")
    if respelling(example) != example or record["config"]["format"]["name"] in ("prefix", "postfix"):
        return
    for text in inputs:
        if (usual := respelling(text)) not in (None, plain_signs(text).strip()):
            options.tell(
                f"Note: inputs go to the model as typed. "
                f"Its training rows would spell {excerpt(text)} as {excerpt(str(usual))}."
            )
            return
