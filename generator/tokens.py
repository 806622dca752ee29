"""The units that a model reads and writes: characters, words or chunks."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from generator.arithmetic import has_expression_facts
from generator.listops import try_listops
from generator.problem import Problem

CHARACTERS = "characters"
WORDS = "words"
CHUNKS = "chunks"
Tokens = Literal["characters", "words", "characters-to-words", "words-to-characters"]

# Digits merge as in the tokenizers of large language models. Prose merges only to keep the rows short.
_CHUNK = re.compile(r"[0-9]{1,3}|[A-Za-z ,.:=]+|.", re.DOTALL)


def input_unit(tokens: str) -> str:
    """Return the unit of inputs under a `tokens` setting."""
    return tokens.partition("-to-")[0]


def answer_unit(tokens: str) -> str:
    """Return the unit of answers under a `tokens` setting."""
    return tokens.rpartition("-to-")[2]


def split_text(text: str, unit: str) -> Sequence[str]:
    """Return a text's words, its chunks or its characters."""
    if unit == CHUNKS:
        return _CHUNK.findall(text)
    return text.split() if unit == WORDS else text


def with_single_spaces(problem: Problem, tokens: str) -> Problem:
    """Tidy each side that is read as words, where the amount of space between them means nothing."""
    if input_unit(tokens) == WORDS:
        problem = replace(problem, input=" ".join(problem.input.split()))
    if answer_unit(tokens) == WORDS:
        problem = replace(problem, answer=" ".join(problem.answer.split()))
    return problem


def guess_tokens(problems: Sequence[Problem]) -> str:
    """Words where answers commonly have several; characters for numbers and other single words."""
    if 2 * sum(" ]" in problem.input and bool(try_listops(problem.input)) for problem in problems) > len(problems):
        return WORDS
    phrases = sum(len(problem.answer.split()) > 1 and not has_expression_facts(problem.facts) for problem in problems)
    if 4 * phrases <= len(problems):
        return CHARACTERS
    # If each input were one token, no model could answer an input that it had not seen.
    single_words = sum(len(problem.input.split()) == 1 for problem in problems)
    return "characters-to-words" if 10 * single_words >= 9 * len(problems) else WORDS
