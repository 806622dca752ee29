"""What a model replied, and the rules that find an answer in it."""

import re
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator

from generator.arithmetic import plain_signs
from generator.common.errors import suggest
from generator.formats import Format

# Why a row has no answer. Each counts as wrong.
MISSING = "missing"
FAILED = "failed"
CUT_OFF = "cut off"
UNREADABLE = "unreadable"


class Reply(NamedTuple):
    """One output of a model.

    Attributes:
        text: what the model wrote.
        unanswered: MISSING, FAILED, CUT_OFF or UNREADABLE, if the text is not to be read.
        is_answer: True if the text is the answer itself, which the format need not read.
        fault: the kind of mistake, where the source knows it.
    """

    text: str
    unanswered: str | None = None
    is_answer: bool = False
    fault: str | None = None


def reply_in(choices: Any, form: Format, whole_message: bool, whole_completion: bool = False) -> Reply:
    """Return the reply in the `choices` of a chat completion or a text completion.

    A language model may finish its answer and go on to invent further examples. Its text is
    therefore cut where the format ends an output, unless the last two arguments say otherwise.

    Args:
        choices: that field of the response.
        form: the format that the model was prompted in.
        whole_message: keep all of a chat message.
        whole_completion: keep all of a text completion.
    """
    if not (isinstance(choices, list) and choices and isinstance(choices[0], dict)):
        return Reply("", MISSING)
    choice = choices[0]
    if isinstance(choice.get("message"), dict):
        text = _text_of(choice["message"].get("content")).lstrip()
        is_whole = whole_message
    else:
        text = _text_of(choice.get("text"))
        is_whole = whole_completion
    if not is_whole and (ended := form.up_to_end(text)) is not None:
        return Reply(ended)
    return Reply(text, {"length": CUT_OFF, "content_filter": FAILED}.get(choice.get("finish_reason", "")))


def _text_of(content: Any) -> str:
    """Content is text, null, or a list of parts."""
    if isinstance(content, list):
        return "".join(_text_of(part.get("text")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


# The `extract` rules, which find an answer in free text.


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
