"""Splits as other tools take them. `score` reads what those tools write back."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from compgen.data.prompts import Prompter
from compgen.decoding.decoders import BeamSearch, Decoder, Greedy, Sample
from compgen.models.architecture import LanguageModel
from compgen.recipe import Recipe
from compgen.sources.base import PlainText
from compgen.sources.row_index import SPACE_TOKEN, row_id, without_loose_spaces
from compgen.sources.server import ApiConfig
from compgen.store.record import RunSpec
from compgen.store.training_rows import preamble
from generator.common.errors import InputError, excerpt
from generator.common.escaping import refuse_active_cells
from generator.formats import Format
from generator.problem import TRAIN, Problem
from generator.splits import SplitSet
from generator.tokens import WORDS, answer_unit, input_unit, split_text

Files = dict[str, Iterable[str]]  # the text of each file, piece by piece
BATCH_FILE = "requests.jsonl"
_LM_EVAL_TAG = "compgen"
_SPARE_TOKENS = 16
_FREE_TEXT_TOKENS = 256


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
