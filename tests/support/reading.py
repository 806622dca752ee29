"""Conveniences for the tests of readers."""

import re
import shlex

from helpers import cli_here, read_jsonl, write

import compgen
from generator.readers import read_problems
from generator.readers.columns import Columns


def pairs_of(path, **columns):
    return [(problem.input, problem.answer) for problem in read_problems(path, Columns(**columns)).problems]


def notes_on(name, content):
    return "\n".join(read_problems(write(name, content)).notes)


def generated(splits, task="files", split="train", **settings):
    """The stored rows of one split."""
    settings = {"validation": 0, **settings} if task == "files" else settings
    folder = compgen.generate({"data": {"task": task, "splits": splits, **settings}}, "data")
    return read_jsonl(folder / f"{split}.jsonl")


def suggested_flags(path):
    """The first column options that the refusal of a file prints."""
    result = cli_here("audit", path)
    assert result.returncode == 2
    return shlex.split(re.search(r"give (--.*?) \(in a study", result.stderr)[1])


def suggested_columns(path):
    flags = suggested_flags(path)
    return {flag[2:].removesuffix("-column"): value for flag, value in zip(flags[::2], flags[1::2], strict=True)}
