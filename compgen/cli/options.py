"""Arguments that several commands share."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from generator.common.errors import InputError
from generator.common.textfile import decode

Study = Annotated[str, typer.Argument(help="A study file, or the name of a bundled study.")]
OutputFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A study's output folder.")]
Problems = Annotated[
    list[str], typer.Argument(metavar="PROBLEM...", help="Quote each one; - reads one a line from stdin.")
]
Out = Annotated[Path, typer.Option(help="The folder to write to.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting: a dotted key and a YAML value."),
]
Limit = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Use only a fixed sample of N rows of each held-out split.")
]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda|mps", help="Where to compute.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Plugins = Annotated[
    list[str] | None,
    typer.Option("--plugin", metavar="FILE", help="Run this Python file first, to register your own parts."),
]
InputColumn = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN",
        help="The column of inputs: a name, a position from 1 or a dotted path. Give several, as in 1,3, to join them.",
    ),
]
OutputColumn = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column of answers: a name, a position or a dotted path.")
]
BatchSize = Annotated[int, typer.Option(min=1, help="Changes speed and memory, never the answers.")]


def typed_problems(arguments: list[str]) -> list[str]:
    problems = []
    for argument in arguments:
        if argument == "-":
            problems += [line for line in decode(sys.stdin.buffer.read(), "stdin").split("\n") if line.strip()]
        elif argument.startswith("--") and argument[2:3].isalpha():
            raise InputError(f"no such option: {argument}; see --help")
        else:
            problems.append(argument)
    return problems


def tell(message: str) -> None:
    print(message, file=sys.stderr)
