"""Splits as flat tables, with their checksums and a dataset card."""

import csv
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from generator.common.errors import InputError
from generator.common.escaping import escape_markdown, is_formula, refuse_active_cells
from generator.common.storage import CHECKSUMS, FORMAT_VERSION, sha256_of, write_checksums
from generator.digits import columns as hf_layout
from generator.formats import Format
from generator.problem import Problem
from generator.splits import SplitSet, staging_folder
from generator.tasks import Task
from generator.tasks.carries import Carries

SUFFIXES = {"parquet": "parquet", "csv": "csv", "jsonl": "jsonl", "prompt-completion": "jsonl"}
_CARD = "README.md"
_PARQUET_GROUP_ROWS = 100_000
_LIST = "list of "
_ABOUT_TEXT = (
    "Answers are text: in pandas, pass `dtype=str` for CSV and `dtype=False` for JSON Lines to keep leading zeros. "
    "Lists and mappings are stored as JSON text.\n"
)
_ABOUT_THE_CARD = (
    "The layout and labels are those of `thoughtworks/arithmetic-sorl-data`, after Quirke et al. "
    "Token ids are the digits, then `+` 10, `=` 11 and `-` 12.\n"
)
Record = dict[str, Any]
Schema = dict[str, str]  # column to "int64" or "string", or a list of either


def write_files(files: Mapping[str, Iterable[str]], out: Path) -> None:
    """Write text files, given piece by piece, and their checksums. Either all of them appear in `out`, or none."""
    with staging_folder(out) as staging:
        for name, pieces in files.items():
            with (staging / name).open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(pieces)
        write_checksums(staging, {name: sha256_of(staging / name) for name in files})
        _move_without_overwriting([*files, CHECKSUMS], staging, out)


def _move_without_overwriting(names: list[str], staging: Path, out: Path) -> None:
    for name in names:
        if (out / name).exists() and sha256_of(out / name) != sha256_of(staging / name):
            raise InputError(f"{out / name} exists with other content; delete it or choose another --out")
    for name in names:
        os.replace(staging / name, out / name)


def export_splits(splits: SplitSet, out: Path, kind: str, title: str, form: Format, stop: str, task: Task) -> list[str]:
    """Returns any warnings."""

    def rows(name: str) -> Iterator[Record]:
        for _, problem in splits.sample(name):
            if kind == "prompt-completion":
                target = form.target(problem)
                yield {"prompt": form.text(problem).removesuffix(target), "completion": target + stop}
            else:
                yield _flatten(problem)

    carries = task if isinstance(task, Carries) and kind == "parquet" else None
    every_row = (row for name in splits.hashes for row in rows(name))
    schema, formulas = (hf_layout.SCHEMA, 0) if carries else _survey(every_row, integers_may_lack=kind != "csv")
    files = {name: f"{name}.{SUFFIXES[kind]}" for name in splits.hashes}
    write = {"parquet": _write_parquet, "csv": _write_csv}.get(kind, _write_jsonl)
    with staging_folder(out) as staging:
        for name, file in files.items():
            if carries:
                _write_parquet(
                    staging / file, (problem for _, problem in splits.sample(name)), schema, hf_layout.card_table
                )
            else:
                write(staging / file, (_conform(row, schema) for row in rows(name)), schema)
        if carries:
            config = hf_layout.card_config(
                carries.digits, carries.operation, {name: _exported_rows(splits, name) for name in files}
            )
            (staging / hf_layout.CONFIG).write_bytes(json.dumps(config, indent=2).encode() + b"\n")
        names = [*files.values(), *([hf_layout.CONFIG] if carries else [])]
        write_checksums(staging, {name: sha256_of(staging / name) for name in names})
        (staging / _CARD).write_text(_card(splits, files, schema, title), encoding="utf-8", newline="\n")
        _move_without_overwriting([*names, CHECKSUMS, _CARD], staging, out)
    if kind == "csv" and formulas:
        return [
            *splits.warnings(),
            f"{formulas:,} cells are arithmetic that a spreadsheet would work out; open the columns as text",
        ]
    return splits.warnings()


def _flatten(problem: Problem) -> Record:
    """A column whose name is taken by something else keeps its value under another name."""
    row: Record = {"input": problem.input, "output": problem.answer}
    for name, value in (*problem.facts.items(), *problem.fields.items()):
        is_taken = name in row and _as_text(row[name]) != _as_text(value)
        row.setdefault(f"recorded_{name}" if is_taken else name, value)
    return row


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _survey(rows: Iterator[Record], integers_may_lack: bool) -> tuple[Schema, int]:
    """One schema for all splits, as `datasets` requires, and how many cells look like formulas.

    Unless `integers_may_lack`, a column with gaps is text: `datasets` cannot read them in a CSV file's integers.
    """
    schema: Schema = {}
    filled: Counter[str] = Counter()
    formulas = 0
    for row in rows:
        filled.update(column for column, value in row.items() if value is not None)
        for column, value in row.items():
            is_integer = value is None or (type(value) is int and abs(value) < 2**63)
            schema[column] = schema.get(column, "int64") if is_integer else "string"
            formulas += isinstance(value, str) and is_formula(value)
    if not integers_may_lack:
        schema |= {column: "string" for column in schema if filled[column] < filled["input"]}
    return schema, formulas


def _conform(row: Record, schema: Schema) -> Record:
    def cell(value: Any, kind: str) -> Any:
        return value if value is None or kind == "int64" else _as_text(value)

    return {column: cell(row.get(column), kind) for column, kind in schema.items()}


def _write_jsonl(path: Path, rows: Iterator[Record], _: Schema) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _write_csv(path: Path, rows: Iterator[Record], schema: Schema) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(schema), lineterminator="\n")
        refuse_active_cells(schema, f"the header of {path.name}")
        writer.writeheader()
        for number, row in enumerate(rows, 1):
            refuse_active_cells(row.values(), f"split {path.stem}, row {number}")
            writer.writerow(row)


def _write_parquet(path: Path, rows: Iterator[Any], schema: Schema, to_table: Callable[..., Any] | None = None) -> None:
    import pyarrow
    import pyarrow.parquet

    def type_of(kind: str) -> Any:
        return pyarrow.list_(type_of(kind.removeprefix(_LIST))) if _LIST in kind else pyarrow.type_for_alias(kind)

    layout = pyarrow.schema([(column, type_of(kind)) for column, kind in schema.items()])
    with pyarrow.parquet.ParquetWriter(path, layout) as writer:
        while group := list(islice(rows, _PARQUET_GROUP_ROWS)):
            writer.write_table((to_table or pyarrow.Table.from_pylist)(group, layout))


def _exported_rows(splits: SplitSet, name: str) -> int:
    return sum(1 for _ in splits.sample(name)) if splits.limit else splits.manifest["splits"][name]["rows"]


def _card(splits: SplitSet, files: dict[str, str], schema: Schema, title: str) -> str:
    # `datasets` allows only word characters in a split's name, and keeps "all" for itself.
    data_files = [{"split": re.sub(r"\W|(?<=^all)$", "_", name), "path": file} for name, file in files.items()]
    features = [
        {"name": column, "sequence" if _LIST in kind else "dtype": kind.removeprefix(_LIST)}
        for column, kind in schema.items()
    ]
    # Given to the loader itself, which would otherwise guess types and drop leading zeros.
    config: dict[str, Any] = {"config_name": "default", "data_files": data_files, "features": features}
    if data_files[0]["path"].endswith(".csv"):
        config |= {"keep_default_na": False, "na_values": [""]}
    header = {
        "pretty_name": title,
        "configs": [config],
        "compgen_format_version": FORMAT_VERSION,
    }
    lines = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n",
        f"# {escape_markdown(title)}\n",
        "Splits made by compgen. Check them with `sha256sum -c CHECKSUMS.txt`, and load them with",
        "`datasets.load_dataset(FOLDER)` or pandas.",
        _ABOUT_THE_CARD if schema == hf_layout.SCHEMA else _ABOUT_TEXT,
        "| Split | File | Rows |\n|---|---|---:|",
        *(
            f"| {escape_markdown(name)} | {escape_markdown(file)} | {_exported_rows(splits, name):,} |"
            for name, file in files.items()
        ),
        "\n## Source\n",
        "The study's `data` settings:\n",
        *(f"    {line}" for line in yaml.safe_dump(splits.manifest["data"], default_flow_style=None).splitlines()),
    ]
    if splits.limit:
        lines.append(f"\nEach held-out split is a sample of at most {splits.limit:,} of its rows.")
    if published := splits.manifest.get("published"):
        lines.append(f"\nThese are the splits of {escape_markdown(published['source'])}; credit and cite the authors.")
    return "\n".join(lines) + "\n"
