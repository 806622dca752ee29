"""Keep users' text as text in CSV, Markdown and LaTeX."""

import re
from collections.abc import Iterable

from generator.common.errors import InputError, excerpt

# What a spreadsheet would run, after any apostrophes that earlier escaping added.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?![0-9.]*\Z))")
# A function call, a link to another program, sheet or address, or after = and @ any name.
_ACTIVE = re.compile(r"\s*(?:[=@].*?[^\W\d]|[-+=@].*?(?:[^\W\d][\w.]*\s*\(|\w\s*\||[\w']!\$?\w|://))", re.DOTALL)
_MARKDOWN = re.compile(r"[\\`*\[\]|$~#!]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": " ", "\r": " "})
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"`": r"\textasciigrave{}", "−": "$-$", "\n": " ", "\r": " "}
)


def is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text))


def refuse_active_cells(cells: Iterable[object], place: str) -> None:
    """Refuse a row of an export if a spreadsheet would run a function or follow a link in it.

    Escaping such a cell would change the data.
    """
    for cell in cells:
        if isinstance(cell, str) and _ACTIVE.match(cell):
            raise InputError(
                f"{place} has the cell {excerpt(cell)}, which a spreadsheet would run as a function or a link. "
                "An export keeps its text exact, so give --as jsonl for JSON Lines"
            )


def escape_csv(text: str) -> str:
    return f"'{text}" if is_formula(text) else text


def unescape_csv(text: str) -> str:
    return text.removeprefix("'") if is_formula(text) else text


def escape_markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda sign: f"\\{sign[0]}", text).translate(_ENTITIES)


def escape_latex(text: str) -> str:
    return text.translate(_LATEX).replace("--", "-{}-")
