"""Keep users' text as text in CSV, Markdown and LaTeX."""

import re

# What a spreadsheet would run, after any apostrophes that earlier escaping added.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?![0-9.]*\Z))")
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


def escape_csv(text: str) -> str:
    return f"'{text}" if is_formula(text) else text


def unescape_csv(text: str) -> str:
    return text.removeprefix("'") if is_formula(text) else text


def escape_markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda sign: f"\\{sign[0]}", text).translate(_ENTITIES)


def escape_latex(text: str) -> str:
    return text.translate(_LATEX).replace("--", "-{}-")
