"""The `extract` rules, which find an answer in free text."""

import re
from typing import Annotated

from pydantic import AfterValidator

from generator.arithmetic import plain_signs
from generator.common.errors import suggest

FIRST_NUMBER = "first-number"
LAST_NUMBER = "last-number"
FORMAT = "format"
NUMBER_RULES = (FIRST_NUMBER, LAST_NUMBER)

_NUMBER = re.compile(
    r"""
    (?:(?<![\w)\]])-\$?)?                  # a sign, unless it is the minus of 8-3
    (?:
        [0-9]+/[0-9]+                      # a fraction is one number
        | (?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9]) | [0-9]+) (?:\.[0-9]+)?
        | (?<![\w.)\]])\.[0-9]+
    )
    (?:[eE][-+]?[0-9]+)?
    """,
    re.VERBOSE,
)


def _check_rule(rule: str) -> str:
    if rule in (*NUMBER_RULES, FORMAT):
        return rule
    # A misspelt rule is a valid regular expression, and would match nothing.
    if re.fullmatch(r"[\w -]*", rule):
        raise ValueError(
            f"unknown rule {rule!r}. {suggest(rule, (*NUMBER_RULES, FORMAT))} Or give a regular expression."
        )
    try:
        pattern = re.compile(rule)
    except re.error as error:
        raise ValueError(f"{rule!r} is not a valid regular expression ({error}); mend it") from None
    if pattern.groups > 1:
        raise ValueError(
            f"{rule!r} has {pattern.groups} groups; keep one around the answer, and write others as (?:...)"
        )
    return rule


Rule = Annotated[str, AfterValidator(_check_rule)]


def extract_answer(rule: str, text: str) -> str | None:
    """Return what a rule finds in a text, or None.

    A number loses its thousands separators and any zeros that end its decimals. A regular
    expression gives its first match, or that match's group if it has one.
    """
    if rule in NUMBER_RULES:
        numbers = _NUMBER.findall(plain_signs(text))
        if not numbers:
            return None
        return _plain_number(numbers[0] if rule == FIRST_NUMBER else numbers[-1])
    match = re.search(rule, text)
    found = match and match[match.re.groups]
    return (found or "").strip() or None


def is_same_number(answer: str, gold: str) -> bool:
    """Whether `gold` is one number, and `answer` is what a number rule makes of it."""
    return bool(_NUMBER.fullmatch(gold)) and answer == _plain_number(gold)


def _plain_number(text: str) -> str:
    text = text.replace(",", "").replace("$", "")
    if "." in text and "e" not in text.lower():
        whole, _, decimals = text.partition(".")
        if whole in ("", "-"):
            whole += "0"
        text = f"{whole}.{decimals.rstrip('0')}".removesuffix(".")
    return "0" if text == "-0" else text
