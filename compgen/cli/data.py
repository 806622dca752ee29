"""Commands on data. None of them imports torch."""

import json
from pathlib import Path
from typing import Annotated

import typer

import compgen
from compgen.cli import options
from compgen.text_table import text_table
from generator.common.errors import InputError

_AUDIT_COLUMNS = ("path", "rows", "duplicates", "in_train", "wrong_answers", "median_abs_answer")
_FORMAT_HELP = "A name, or a mapping as in a study.  [default: plain]"
_KIND_HELP = "parquet, csv, jsonl, prompt-completion, tsv, parallel, lm-eval or batch."
_MODEL_HELP = "For batch and lm-eval: the study's model whose prompts to use, or a batch service's name for one."
_SEVERITIES = ("fault", "warning", "note")


def generate(study: options.Study, out: options.Out, changes: options.Set = None) -> None:
    """Write a study's splits and their checksums.

    `generate published` rebuilds the 11 published files in OUT/datasets_v2.
    """
    from generator.splits import MANIFEST, SplitSet

    folder = compgen.generate(study, out, overrides=changes or ())
    if folder == out:
        is_one_task = (folder / MANIFEST).exists()
        for manifest in sorted(folder.glob(MANIFEST if is_one_task else f"*/{MANIFEST}")):
            for warning in SplitSet(manifest.parent).warnings():
                options.tell(f"Warning: {warning}")
    print(folder)


def verify(
    checksums: Annotated[
        Path, typer.Argument(metavar="DIR|FILE", help="A study's folder, or a list of SHA-256 hashes.")
    ] = Path("CHECKSUMS.txt"),
    root: Annotated[Path | None, typer.Option(help="Where the files are.  [default: beside the list]")] = None,
) -> None:
    """Check files against their checksums, and a study's tables against its predictions."""
    checks = compgen.verify(checksums, root)
    matching = sum(check.fault is None for check in checks)
    print(*sorted(checks, key=lambda check: bool(check.fault)), f"{matching} of {len(checks)} files match", sep="\n")
    if matching < len(checks):
        raise typer.Exit(1)


def audit(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="The first is the training split.")],
    as_json: options.Json = False,
    input_column: options.InputColumn = None,
    output_column: options.OutputColumn = None,
    not_arithmetic: Annotated[bool, typer.Option("--not-arithmetic", help="Check no answer as arithmetic.")] = False,
    plugins: options.Plugins = None,
) -> None:
    """Say what is in these splits and what is wrong with them."""
    if plugins:
        from compgen.config.plugins import load_plugins

        load_plugins(plugins)
    result = compgen.audit(files, {"input": input_column, "output": output_column}, arithmetic=not not_arithmetic)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        rows = [["-" if file[key] is None else file[key] for key in _AUDIT_COLUMNS] for file in result["files"]]
        print(text_table(_AUDIT_COLUMNS, rows, right_aligned=range(1, len(_AUDIT_COLUMNS))), end="\n\n")
        for finding in sorted(result["findings"], key=lambda finding: _SEVERITIES.index(finding["severity"])):
            print(f"{finding['severity']}: {finding['file']}: {finding['message']}")
    if any(finding["severity"] == "fault" for finding in result["findings"]):
        raise typer.Exit(1)


def show(
    problems: options.Problems,
    format_name: Annotated[str | None, typer.Option("--format", metavar="NAME", help=_FORMAT_HELP)] = None,
    as_json: options.Json = False,
    plugins: options.Plugins = None,
) -> None:
    """Show a problem's training text or, with --json, its facts."""
    from compgen.config.plugins import load_plugins
    from compgen.config.yaml_reader import parse_yaml
    from generator.solve import describe

    if as_json and format_name:
        raise InputError("give --format or --json, not both")
    load_plugins(plugins or ())
    form = compgen.FORMATS.parse(parse_yaml(format_name or "plain", "--format").values)
    for text in options.typed_problems(problems):
        print(json.dumps(describe(text)) if as_json else form.text(compgen.solve(text)))


def export(
    study: options.Study,
    kind: Annotated[str, typer.Option("--as", metavar="KIND", help=_KIND_HELP)],
    out: options.Out,
    changes: options.Set = None,
    limit: options.Limit = None,
    stop: Annotated[str, typer.Option(metavar="TEXT", help="Put after each completion, as in ###.")] = "",
    model: Annotated[str | None, typer.Option(metavar="NAME", help=_MODEL_HELP)] = None,
) -> None:
    """Write a study's data for other tools."""
    for warning in compgen.export(study, out, kind=kind, overrides=changes or (), limit=limit, stop=stop, model=model):
        options.tell(f"Warning: {warning}")
    print(out)
