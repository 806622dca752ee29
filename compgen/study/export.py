"""`export`: a study's data, as flat tables with a dataset card or as other tools take it."""

import csv
import io
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from compgen.config.load import StudySource, load_study
from compgen.config.overrides import Overrides
from compgen.config.study import Study
from compgen.data.prompts import Prompter
from compgen.decoding.decoders import BeamSearch, Decoder, Greedy, Sample
from compgen.models.architecture import LanguageModel
from compgen.recipe import Recipe
from compgen.sources.base import PlainText, external_run
from compgen.sources.row_index import SPACE_TOKEN, row_id, without_loose_spaces
from compgen.sources.server import ApiConfig
from compgen.store.record import RunSpec
from compgen.store.study_folder import StudyFolder
from compgen.store.training_rows import preamble
from compgen.study.data import common_part, tasks_by_folder
from generator.common.errors import InputError, excerpt, suggest
from generator.common.escaping import escape_markdown, is_formula, refuse_active_cells
from generator.common.storage import CHECKSUMS, FORMAT_VERSION, sha256_of, write_checksums
from generator.digits import columns as hf_layout
from generator.formats import Format
from generator.formats.base import Aligned
from generator.problem import TRAIN, Problem
from generator.splits import SplitSet, staging_folder
from generator.tasks import Task
from generator.tasks.carries import Carries
from generator.tokens import WORDS, answer_unit, input_unit, split_text

_SUFFIXES = {"parquet": "parquet", "csv": "csv", "jsonl": "jsonl", "prompt-completion": "jsonl"}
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


def check_kind(kind: str, further_kinds: Iterable[str] = ()) -> None:
    kinds = [*_SUFFIXES, *further_kinds]
    if kind not in kinds:
        raise InputError(f"cannot export as {kind!r}. {suggest(kind, kinds)}")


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
    files = {name: f"{name}.{_SUFFIXES[kind]}" for name in splits.hashes}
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


# A study's problems as other tools take them. `score` reads what those tools write back.


Files = dict[str, Iterable[str]]  # the text of each file, piece by piece
BATCH_FILE = "requests.jsonl"
_LM_EVAL_TAG = "compgen"
_SPARE_TOKENS = 16
_FREE_TEXT_TOKENS = 256
_BATCH_LIMIT = 50_000  # requests in one file, at OpenAI


def tsv_files(splits: SplitSet, form: Format) -> Files:
    """Return a prompt and a target on each line, with no header, as Yoyodyne reads them."""

    def lines(name: str) -> Iterator[str]:
        for number, pair in enumerate(_one_line_examples(splits, name, form), 1):
            refuse_active_cells(pair, f"split {name}, row {number}")
            line = io.StringIO()
            csv.writer(line, delimiter="\t", lineterminator="\n").writerow(pair)
            yield line.getvalue()

    return {f"{name}.tsv": lines(name) for name in splits.hashes}


def parallel_files(splits: SplitSet, form: Format) -> Files:
    """Return aligned .src and .tgt files whose tokens are parted by spaces, as Joey NMT and fairseq read them."""
    tokens = form.tokens or splits.tokens

    def line(text: str, unit: str) -> str:
        return " ".join(token.replace(" ", SPACE_TOKEN) for token in split_text(text, unit)) + "\n"

    def sources(name: str) -> Iterator[str]:
        unit = input_unit(tokens)
        for prompt, _ in _one_line_examples(splits, name, form):
            yield line(prompt if unit == WORDS else without_loose_spaces(prompt), unit)

    def targets(name: str) -> Iterator[str]:
        for _, target in _one_line_examples(splits, name, form):
            yield line(target, answer_unit(tokens))

    files: Files = {}
    for name in splits.hashes:
        files[f"{name}.src"] = sources(name)
        files[f"{name}.tgt"] = targets(name)
    return files


def lm_eval_files(splits: SplitSet, recipe: Recipe, seed: int, out: Path, prefix: str = "") -> Files:
    """Return the splits, and a task of lm-evaluation-harness for each held-out one. `out` is where they will stand."""
    form = recipe.format
    decoder = recipe.decoder
    assert isinstance(recipe.model, LanguageModel)
    prompter = Prompter(form.target_separator, recipe.model.template, recipe.model.natural_boundary)
    # lm-eval draws examples for each row. Where it cannot draw them as the decoder would, it gets those of one seed.
    has_our_examples = bool(decoder.wrong_shots or decoder.shots_of or decoder.text_characters)
    opening = decoder.preamble
    if has_our_examples:
        opening = preamble(recipe, PlainText.of(prompter), splits, seed).removesuffix(prompter.before_problem)

    def prompt_of(problem: Problem) -> str:
        return prompter.text(prompter.before_problem + form.prompt(problem))

    def documents(name: str) -> Iterator[str]:
        for row, problem in splits.sample(name):
            texts = {"preamble": opening, "prompt": prompt_of(problem), "completion": form.target(problem)}
            yield _json_line({"id": row_id(name, row, problem), "input": problem.input, **texts})

    examples = [TRAIN] if TRAIN in splits.hashes else []
    files: Files = {f"{name}.jsonl": documents(name) for name in (*examples, *splits.held_out)}
    for name in splits.held_out:
        problems = list(splits.problems(name))
        targets = list(map(form.target, problems))
        end = "\n\n" if any("\n" in target for target in targets) else "\n"
        # lm-eval starts a relative path at the working directory. An absolute one would say where the author works.
        folder = Path(os.path.relpath(out))
        data_files = {split: (folder / f"{split}.jsonl").as_posix() for split in examples}
        data_files["test"] = (folder / f"{name}.jsonl").as_posix()
        tokens = max(2 * max(map(len, targets)) + _SPARE_TOKENS, 0 if prompter.wants_one_line else _FREE_TEXT_TOKENS)
        generation = {"until": [end] if prompter.wants_one_line else [], "max_gen_toks": decoder.max_tokens or tokens}
        task: dict[str, Any] = {
            "task": f"{_LM_EVAL_TAG}_{re.sub(r'[^A-Za-z0-9_-]', '_', f'{prefix}_{name}' if prefix else name)}",
            "tag": _LM_EVAL_TAG,
            "dataset_path": "json",
            "dataset_kwargs": {"data_files": data_files},
            "test_split": "test",
            "output_type": "generate_until",
            "description": "{{preamble}}",  # lm-eval would run the text itself as a template
            "doc_to_text": "prompt",
            "doc_to_target": "completion",
            "target_delimiter": prompter.gap(prompt_of(problems[0]), targets[0]),
            "fewshot_delimiter": end,
            "generation_kwargs": generation | _generation_settings(decoder),
            "metric_list": [
                {
                    "metric": "exact_match",
                    "aggregation": "mean",
                    "higher_is_better": True,
                    "regexes_to_ignore": [r"^\s+", r"\s+$"],
                }
            ],
        }
        if examples:
            task["fewshot_split"] = TRAIN
        # lm-eval ignores --num_fewshot for a task that says 0.
        if decoder.shots:
            task["num_fewshot"] = 0 if has_our_examples else decoder.shots
        if isinstance(decoder, Sample) and decoder.votes > 1:
            steps = [{"function": "majority_vote"}, {"function": "take_first"}]
            task |= {"repeats": decoder.votes, "filter_list": [{"name": "majority", "filter": steps}]}
        files[f"{name}.yaml"] = [yaml.safe_dump(task, sort_keys=False)]
    return files


def _generation_settings(decoder: Decoder) -> dict[str, Any]:
    """Return a decoder's settings under the names that lm-eval passes on to transformers."""
    if type(decoder) is Sample:
        return {"do_sample": True, "temperature": decoder.temperature, "top_k": decoder.top_k or 0, "top_p": 1.0}
    if type(decoder) is BeamSearch:
        return {"do_sample": False, "num_beams": decoder.width}
    if type(decoder) is not Greedy:
        raise InputError(f"lm-eval cannot run the decoder {decoder.part_name!r}; give --set decoder=greedy")
    return {"do_sample": False}


def batch_files(splits: SplitSet, run: RunSpec) -> Files:
    """Return the requests that a served model's run would send, as one file for a batch service."""
    model = run.recipe.model
    assert isinstance(model, ApiConfig)
    model.check_run(run)
    if len(run.recipe.decoder.draws(0)) > 1:
        raise InputError("a batch holds one request for each row, so its decoder cannot have `votes`; remove it")
    requests = (
        {
            "custom_id": row_id(name, row, problem),
            "method": "POST",
            "url": f"/v1{model.path}",
            "body": model.request_body(run, problem),
        }
        for name in model.chosen_splits(splits, splits.held_out)
        for row, problem in splits.sample(name)
    )
    return {BATCH_FILE: list(map(_json_line, requests))}


def _one_line_examples(splits: SplitSet, name: str, form: Format) -> Iterator[tuple[str, str]]:
    for row, problem in splits.sample(name):
        pair = form.prompt(problem), form.target(problem)
        for text in pair:
            if re.search(r"[\t\n\r]", text):
                raise InputError(
                    f"split {name}, row {row + 1}: in the format {form.part_name!r}, {excerpt(text)} holds a tab or a "
                    "line break, which these files cannot; export as prompt-completion, or choose another format"
                )
        yield pair


def _json_line(record: dict[str, Any]) -> str:
    return json.dumps(record, ensure_ascii=False) + "\n"


_FOR_PEERS = ("tsv", "parallel", "lm-eval", "batch")
_PLACEHOLDER = "MODEL"


def export(
    study: StudySource,
    out: str | Path,
    *,
    kind: str,
    overrides: Overrides = (),
    limit: int | None = None,
    stop: str = "",
    model: str | None = None,
) -> list[str]:
    """Write a study's splits for other tools.

    Args:
        study: a path, a bundled name or a mapping.
        out: the folder to write to. No file in it is overwritten. A sweep over `data.kind` gets a subfolder for each.
        kind: "parquet", "csv" or "jsonl", which hold the facts too; or, with the text of the study's
            format, "prompt-completion", "tsv", "parallel", "lm-eval" or "batch".
        overrides: changes to the study, as for `run_study`.
        limit: write only this many rows of each held-out split. Give `score` the same.
        stop: for "prompt-completion", the text that ends each completion.
        model: for "batch" and "lm-eval", the study's model whose prompts and decoder to use. For "batch", it may
            instead be the service's name for a model.

    Returns:
        Any warnings.
    """
    check_kind(kind, _FOR_PEERS)
    StudyFolder(out).require_outside_archives()
    if stop and kind != "prompt-completion":
        raise InputError("--stop ends a completion, so it needs --as prompt-completion")
    if model and kind not in ("batch", "lm-eval"):
        raise InputError("--model says how a model is prompted, so it needs --as batch or --as lm-eval")
    loaded = load_study(study, overrides, limit)
    out = Path(out)
    warnings = []
    form = common_part(loaded, "format")
    if kind in ("batch", "lm-eval"):
        recipe, seed = _prompted_model(loaded, model, kind)
        if kind == "batch" and getattr(recipe.model, "model", None) == _PLACEHOLDER:
            warnings.append(f"the requests ask for the model {_PLACEHOLDER!r}; give its real name with --model")
        if kind == "batch" and recipe.format != form:
            raise InputError(
                f"the requests would be in the format {recipe.format.part_name!r}, but `score` reads the study's; "
                "make it the study's `format`, or give the same --set format=NAME to both commands"
            )
    elif kind in ("prompt-completion", *_FOR_PEERS):
        form = _single_format(loaded)
    with tasks_by_folder(loaded) as tasks:
        for name, task in tasks.items():
            with TemporaryDirectory() as staging:
                splits = SplitSet.write(task, Path(staging), loaded.extra_splits_of(task))
                splits.limit = loaded.config.limit
                if kind not in _FOR_PEERS:
                    warnings += export_splits(splits, out / name, kind, loaded.config.name, form, stop, task)
                    continue
                if kind in ("lm-eval", "batch") and not splits.held_out:
                    raise InputError("the data has no held-out split to ask; add one, such as test")
                if kind == "lm-eval":
                    files = lm_eval_files(splits, recipe, seed, out / name, name)
                elif kind == "batch":
                    files = batch_files(splits, external_run("batch", recipe, seed, splits))
                else:
                    files = (tsv_files if kind == "tsv" else parallel_files)(splits, form)
                if len(list(files.get(BATCH_FILE, ()))) > _BATCH_LIMIT:
                    warnings.append(
                        f"OpenAI takes at most {_BATCH_LIMIT:,} requests in one file; split it, or use --limit"
                    )
                write_files(files, out / name)
                warnings += splits.warnings()
    return warnings


def _single_format(study: Study) -> Format:
    formats = [arm.recipe.format for arm in study.arms if not isinstance(arm.recipe.format, Aligned)]
    formats = formats or [common_part(study, "format")]
    if several := [form.part_name for form in formats if form.has_own_examples]:
        raise InputError(
            f"the format {several[0]!r} has no single prompt and completion for a row; "
            "leave out the model that uses it, with --set models.NAME=null"
        )
    if any(form != formats[0] for form in formats):
        raise InputError("the study's models use different formats; choose one with --set format=NAME")
    return formats[0]


def _prompted_model(study: Study, name: str | None, kind: str) -> tuple[Recipe, int]:
    """The recipe whose prompts are exported, and the seed that draws its examples."""
    wanted = ApiConfig if kind == "batch" else LanguageModel
    prompted = [arm for arm in study.arms if isinstance(arm.recipe.model, wanted) and arm.recipe.train.trains_nothing]
    chosen = [arm for arm in prompted if name in (None, arm.model) and arm.task == study.tasks[0]]
    hint = suggest(name or "", dict.fromkeys(arm.model for arm in prompted))
    if kind == "lm-eval":
        if name and not chosen:
            raise InputError(f"the study has no prompted model {name!r}. {hint}")
        # Models that are asked alike share a task.
        asked = {
            repr([arm.recipe.format, arm.recipe.decoder, getattr(arm.recipe.model, "template", "")]) for arm in chosen
        }
        chosen = chosen[: len(asked)]
    if len(chosen) > 1:
        raise InputError(f"this export is of one model; name it with --model, and drop any sweep. {hint}")
    if chosen:
        return chosen[0].recipe, chosen[0].seeds[0]
    config = {role: common_part(study, role).resolved() for role in ("format", "decoder", "scorer")}
    if kind == "lm-eval":
        config["format"] = _single_format(study).resolved()
    # An export holds no address.
    config["model"] = {"arch": "api", "url": "http://localhost/v1", "model": name or _PLACEHOLDER}
    return Recipe.parse(config), study.config.seeds[0]
