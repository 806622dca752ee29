"""Find the answer in a language model's reply, as a person would. No rule ever sees the true answer's value."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from generator.arithmetic import plain_signs, read_number
from generator.common.errors import suggest

# The values of `extract`, apart from regular expressions.
AUTO = "auto"
FIRST_NUMBER = "first-number"
LAST_NUMBER = "last-number"
FORMAT = "format"
NUMBER_RULES = (FIRST_NUMBER, LAST_NUMBER)

# How `auto` can find an answer.
WHOLE = "the whole reply"
BOXED = "a boxed answer"
STATED = "a stated answer"
LAST = "the last number"
LAST_LINE = "the last line"


class Found(NamedTuple):
    answer: str
    how: str


def _check_rule(rule: str) -> str:
    names = (AUTO, *NUMBER_RULES, FORMAT)
    if rule in names:
        return rule
    # A misspelt rule is a valid regular expression, and would match nothing.
    if re.fullmatch(r"[\w -]*", rule):
        raise ValueError(f"unknown rule {rule!r}. {suggest(rule, names)} Or give a regular expression.")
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
    """Return the first or last number in a text, or else a regular expression's first match or its group."""
    if rule in NUMBER_RULES:
        numbers = _NUMBER.findall(_plain_text(text))
        return _plain_number(numbers[0 if rule == FIRST_NUMBER else -1]) if numbers else None
    match = re.search(rule, text)
    found = match and match[match.re.groups]
    return (found or "").strip() or None


# The part of a reply that is the model's answer to our question.

_REASONING = r"(?:seed:)?(?:think|thinking|thought|reasoning)"
_OPENS_REASONING = re.compile(rf"<{_REASONING}>|\[THINK\]|<\|begin_of_thought\|>|<\|channel\|>analysis", re.IGNORECASE)
_CLOSES_REASONING = re.compile(
    rf"</{_REASONING}>|\[/THINK\]|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>", re.IGNORECASE
)
_END_TOKEN = re.compile(r"<\|(?:endoftext|end_of_text|im_end|im_start|eot_id|end|return)\|>|</s>|<eos>|<end_of_turn>")
_QUESTION_LABEL = re.compile(
    r"(?:^[ #*]*(?:q|question|problem|exercise|example|input|user|human)(?: ?\d+)?\**[:.]|(?<= )(?:q|question):)"
    r"|^\[question\]",
    re.IGNORECASE | re.MULTILINE,
)
_UNLABELLED_QUESTION = re.compile(r"^(?:(?P<sum>[ ($-]*\d[\d ()+*/.-]*=)|.*\d.*\?)", re.MULTILINE)
_SECOND_THOUGHT = r"\b(?:wait|actually|sorry|oops|correction|mistake|no)\b"


def without_reasoning(reply: str) -> str | None:
    """Return a reply without its reasoning blocks, or None if one never closes."""
    *closed, rest = _CLOSES_REASONING.split(reply)
    if _OPENS_REASONING.search(rest):
        return None
    # Some chat templates open the block themselves, so that only its end is in the reply.
    outside = [_OPENS_REASONING.split(part)[0] for part in closed if _OPENS_REASONING.search(part)]
    return rest if rest.strip() else "".join(outside)


def before_next_question(reply: str, question: str) -> str | None:
    """If a reply runs on past its answer to `question`, return the part before that."""
    if reply.removeprefix("-").isdigit():
        return None
    echo = _echo_of(question, reply)
    start = echo.end() if echo else 0
    ends = [token.start() for token in _END_TOKEN.finditer(reply, start) if reply[start : token.start()].strip()][:1]
    own_numbers = sorted(re.findall(r"\d+", question))
    for label in _QUESTION_LABEL.finditer(reply, start):
        asked, *answered = re.split("[?=]", reply[label.end() :], maxsplit=1)
        # A chat model may repeat the question that it was asked.
        is_another = not (own_numbers and answered) or sorted(re.findall(r"\d+", asked)) != own_numbers
        if is_another and re.search(r"\d" if own_numbers else r"\w", reply[start : label.start()]):
            ends.append(label.start())
            break
    for line in _UNLABELLED_QUESTION.finditer(reply, start):
        before = re.sub(r"\A[\s=?]*(?:A:)?", "", reply[start : line.start()])
        if re.search(_SECOND_THOUGHT, reply[line.start() : line.end() + _STATEMENT_LENGTH], re.IGNORECASE):
            continue
        # Working is full of sums, so one counts as a question only straight after a bare answer.
        without_unit = re.sub(r"[ A-Za-z()]{0,20}\Z", "", _plain_text(before).strip(" .\n"))
        if as_number(without_unit) or (not line["sum"] and final_answer(before, is_number=True)):
            ends.append(line.start())
            break
    if not ends:
        return None
    return reply[start : min(ends)].lstrip(" =?\n") if echo else reply[: min(ends)]


def _echo_of(question: str, reply: str) -> re.Match[str] | None:
    """Find the question in a reply that begins with its whole prompt, as transformers' `generate` returns it."""
    words = question.split()
    if not words or words[-1] not in reply or as_number(reply.strip().partition("\n")[0]):
        return None
    asked = r"\s*".join(map(re.escape, words))
    return re.search(rf"^[A-Za-z :]*?{asked}(?= *[=?\n])", reply, re.MULTILINE)


# The answer in that part.

_BOX = re.compile(r"\\(?:boxed|fbox|framebox)\s*\{|<\|begin_of_box\|>")
_STATEMENT = re.compile(
    rf"""
    ^\#{{4}}(?=[ \t]*\S+[ \t]*$) | \#{{4}}(?=[ \t]*[-$\d][\d,./]*[ \t]*$)     # as in GSM8K, but not a heading
    | <answer>
    | (?:answer|final\ (?:result|value|solution))[*_"']*+
      (?:\ ?[:=] | [ \t]*\n | (?:\ (?:to|for|of)\ [^\n]{{1,120}}?)?\ (?:is|(?:would|should|must|will)\ be)\b:?)
    | "result"\ ?: | (?:respuesta|resposta|réponse|antwort|risposta|ответ)\ ?(?::|(?:es|é|est|ist|lautet|è)\b)
    | 答案[是为為]?[:：]? | 答[:：]
    | {_SECOND_THOUGHT}[^\d\n]{{0,40}}?(?:it['’]s|it\ is|should\ be|i\ meant?|make\ that)\b
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_STATEMENT_LENGTH = 300
_BEFORE_A_STATED_NUMBER = re.compile(
    r"""(?:[\s:="'(*≈~]|(?:about|approximately|exactly|indeed|simply|just|therefore|equal to|actually|[a-z] ?=),?)*+""",
    re.IGNORECASE,
)
_NOT_AN_ANSWER = re.compile(r"\s*\n[ *]*1[.)] +\S|\W*[0-9]+[ -]digit")  # a list's first item; "is 2 digits long"
_RETRACTION = re.compile(
    r"\bwait\W+no\b|\b(?:that|this)(?:['’]s| is) (?:wrong|incorrect|not right)|\bmy mistake|\boops\b|\bcorrection\b",
    re.IGNORECASE,
)
_ASIDE = re.compile(  # a check or an explanation that ends a reply
    r"""
    (?: (?<=[.!\n])[\s*(]* (?:check|verification|explanation|to\ (?:check|verify|confirm)
                   |let\ me\ (?:check|verify)|i\ (?:checked|verified))\b
        (?:(?!\b(?:so|thus|therefore|now|then|next|finally)\b|\.\ \w)[^\n]|(?<=[:*])\n)*+
      | (?<![a-z,]),?\ (?:in|after|using)\ [0-9]+\ steps\.?
      | (?<=\w)\ \([^()\n]*[A-Za-z][^()\n]*\)\.?
    )\s*\Z
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SYMBOLIC = re.compile(r"\\(?:pi|pm|mp|infty)\b|[±π]|[0-9][!a-df-z](?![a-z])")
_TEXT_MARKUP = re.compile(r"\\(?:text|textbf|mathrm)\{([^{}]*)\}")


@lru_cache(maxsize=1 << 12)  # most files of predictions repeat a few short replies
def find_answer(reply: str, is_number: bool) -> Found | None:
    """Return the boxed or stated final answer, and otherwise the last number or, if it is text, the last line."""
    found = final_answer(reply, is_number)
    if found:
        return found
    lines = [line.strip() for line in reply.splitlines() if line.strip() and not line.startswith("```")]
    if not lines:
        return None
    if not is_number:
        return Found(lines[-1], WHOLE if len(lines) == 1 else LAST_LINE)
    number = as_number(reply)
    if number:
        return Found(number, WHOLE)
    # Without a word, "3 1" is a list and "19-" is garbled. Neither is its last number.
    if len(lines) == 1 and re.fullmatch(r"[\d\s,.;()+*/-]+", lines[0]):
        return Found(lines[0], WHOLE)
    answering = _ASIDE.sub("", reply)
    last_sentence = re.split(r"\n|(?<=[.!?]) ", answering.strip())[-1]
    stressed = _results(_plain_text(" ; ".join(re.findall(r"\*\*(.+?)(?<!:)\*\*(?!:)", last_sentence))))
    if len(stressed) == 1 and not re.match(r"\W*step", last_sentence, re.IGNORECASE) and "=" not in last_sentence:
        return Found(stressed[0], STATED)
    numbers = _results(_plain_text(answering)) or _results(_plain_text(reply))
    return Found(numbers[-1], LAST) if numbers else None


def final_answer(reply: str, is_number: bool) -> Found | None:
    """Return the last answer that a reply boxes or states, if it does either."""
    places = {start: Found(_in_box(content, is_number), BOXED) for start, content in _boxes(reply)}
    for statement in _STATEMENT.finditer(reply):
        answer = _stated(reply[statement.end() : statement.end() + _STATEMENT_LENGTH], is_number)
        if answer:
            places[statement.start()] = Found(answer, STATED)
    if not places:
        return None
    retraction = _RETRACTION.search(reply, max(places)) if is_number else None
    later = _results(_plain_text(reply[retraction.end() :])) if retraction else []
    return Found(later[-1], LAST) if later else places[max(places)]


def leading_number(text: str) -> str | None:
    """Return the number that a text starts with or, if it starts with a sum, the result that follows."""
    plain = _plain_text(text)
    start = _BEFORE_A_STATED_NUMBER.match(plain)
    line = plain[start.end() if start else 0 :].partition("\n")[0]
    line = re.sub(r"^- (?=\d)", "-", line)
    numbers = _results(line) if re.match(r"[-+(.]*\d", line) else []
    return numbers[0] if numbers else None


def _boxes(reply: str) -> Iterator[tuple[int, str]]:
    for box in _BOX.finditer(reply):
        depth = 1
        for mark in re.finditer(r"[{}]|<\|end_of_box\|>", reply[box.end() :]):
            depth += 1 if mark[0] == "{" else -1
            if not depth:
                content = reply[box.end() : box.end() + mark.start()].strip()
                if content:
                    yield box.start(), content
                break


def _in_box(content: str, is_number: bool) -> str:
    numbers = _results(_plain_text(content.rpartition("=")[2])) if is_number else []
    if _SYMBOLIC.search(_TEXT_MARKUP.sub(" ", content.rpartition("=")[2])):
        return content
    return numbers[0] if len(numbers) == 1 else _TEXT_MARKUP.sub(r"\1", content).strip()


def _stated(text: str, is_number: bool) -> str | None:
    line = text.lstrip(" \n*_:").partition("\n")[0].partition("</answer>")[0]
    line = line.strip().removesuffix(".").strip(" *`\"'").removesuffix(".")
    is_list = re.fullmatch(r"\d+(?: +\d+)+", line) and not as_number(line)  # which is not its first number
    if is_number and not is_list:
        return None if _NOT_AN_ANSWER.match(text) else leading_number(text)
    return line or None


# Numbers, however they are grouped, signed or typeset.

_UNSIGNED = r"""
    (?:
        (?: [0-9]{1,3}(?:,[0-9]{2})*(?:,[0-9]{3})+ | [1-9][0-9]{0,2}(?:\ [0-9]{3})+ )(?![0-9]) (?:\.[0-9]+)?
        | [1-9][0-9]{0,2}(?:\.[0-9]{3}){2,}(?![0-9])
        | (?<![0-9],)[0-9]+,[0-9]{1,2}(?![0-9]|,[0-9])     # a decimal comma, but not a list
        | [0-9]+ (?:\.[0-9]+)?
        | (?<![\w.)\]])\.[0-9]+
    )(?:[eE][-+]?[0-9]{1,3}(?![0-9]))?
"""
# A minus is a sign unless it is that of 8-3. Chinese puts no space before a number.
_SIGNED = rf"(?:(?<![0-9A-Za-z)\]])-)? (?>{_UNSIGNED}) (?:\ ?/\ ?(?>{_UNSIGNED}))?"
_NUMBER = re.compile(_SIGNED, re.VERBOSE)
_OPERATOR = r"[\ )]*+ (?:[-+*/^x]|plus|minus|times|divided\ by) [\ (-]*+"
_NUMBER_OR_SUM = re.compile(rf"(?:√[\ (]*+)? (?>{_SIGNED}) (?:{_OPERATOR} (?>{_SIGNED}))*+", re.VERBOSE)
_PLAIN_SPELLINGS = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"(?<!\S)\S*<unk>\S*", " "),
        (r"(?<=\d)(?:\{,\}|\\text\{,\}|,\\!|\\[,;: ]|\\thinspace ?|[~'’_，٬])(?=\d{3}(?!\d))", ","),
        (r"(?<=\d)\*\*(?=\d)", "^"),
        (r"\\(?:times|cdot)", "*"),
        (r"\\div", "/"),
        (r"\\sqrt", "√"),
        (r"(?<=\d) ?(?=\\[dtc]?frac)", "+"),  # a mixed number
        (r"\\[dtc]?frac ?(\d)(\d)", r"\1/\2"),
        (r"(\\[dtc]?frac\s*\{(?:[^{}]|\{[^{}]*\})*\})\s*(?=\{)", r"\1/"),
        (r"\\approx", "≈"),
        (r"\\[a-zA-Z]+|\\[()\[\]!,;:]|\\?[$€£¥₹]|\*\*|__|`", ""),
        (r"\{", "("),
        (r"\}", ")"),
        (r"(?<=[a-zA-Z])\)?\^\(?[23]\)?", ""),  # of a unit
        (r"\b(?:not|isn't) -?[0-9][0-9,.]*(?<![,.])", " "),
        (
            r"(?<![0-9./])([0-9]+) (?:or -?|remainder |(?=[0-9]+/[0-9]))(?=[0-9]+(?![0-9]|\.[0-9]))",
            r"\1+",
        ),  # no one number
        *(
            (rf"(?<=[0-9]) {word}\b", f"e{3 * power}")
            for power, word in enumerate(("thousand", "million", "billion"), 1)
        ),
        (r"(?<=[0-9])\((?=[0-9])", "*("),
        *[(r"\( ?(-?[0-9][0-9,.]*(?:/[0-9]+)?|[-.]) ?\)", r"\1")] * 2,  # what braces were round, such as \mathbf{5}
        (r"(?<=[0-9]) ?\* ?10\^(?=-?[0-9]{1,3}\b)", "e"),
        (r"(?:(?<![0-9)] )\b(?:[Nn]egative|[Mm]inus) |[负負])(?=[0-9])", "-"),
        (r"(\A|[=:]|\bis)( *)- +(?=[0-9][0-9,./]*[.!]?\s*\Z)", r"\1\2-"),  # elsewhere it may be a dash or a bullet
    )
]


@lru_cache(maxsize=1 << 12)
def as_number(text: str) -> str | None:
    """Return a text that is nothing but one number in plain digits, or None if it is anything else."""
    plain = _plain_text(text).strip().rstrip(".!。").strip(" *\"'%").removeprefix("+")
    return _plain_number(plain) if _NUMBER.fullmatch(plain) else None


def is_same_number(answer: str, gold: str, is_arithmetic: bool) -> bool:
    """Whether two texts are one number.

    Outside arithmetic, leading zeros count. A fraction must be in its lowest terms, or 18/6 would answer itself.
    """
    number = as_number(answer)
    true = read_number(gold)
    if number is None or true is None or _SYMBOLIC.search(answer):
        return False
    if number == as_number(gold):
        return True
    is_value = is_arithmetic or "/" in number + gold
    return is_value and read_number(number) == true and ("/" not in number or number == str(true))


def is_same_text(answer: str, gold: str) -> bool:
    """Whether an answer is the true text, but for spaces, Markdown, a full stop, or the case of a yes or no."""
    if answer.split() == gold.split():
        return True
    bare = answer.removesuffix(".").strip("*`").removesuffix(".")
    if gold.lower() in ("yes", "no", "true", "false"):
        return bare.lower() == gold.lower()
    return bare == gold and gold[-1:].isalnum() and any(map(str.isalpha, gold))


def _plain_text(text: str) -> str:
    text = plain_signs(text)
    if not text.isascii():
        text = re.sub(r"\d", lambda digit: str(unicodedata.digit(digit[0])), text).replace("⁄", "/")
    if text.removeprefix("-").isdecimal():  # as most answers are
        return text
    for pattern, replacement in _PLAIN_SPELLINGS:
        text = pattern.sub(replacement, text)
    return text


def _results(plain: str) -> list[str]:
    """The numbers of a text that are not operands of a sum in it."""
    return [_plain_number(found) for found in _NUMBER_OR_SUM.findall(plain) if _NUMBER.fullmatch(found)]


def _plain_number(text: str) -> str:
    if "/" in text:
        return "/".join(_plain_number(side.strip()) for side in text.split("/"))
    if text.count(".") > 1:
        text = text.replace(".", "")
    text = re.sub(r"^(-?[0-9]+),(?=[0-9]{1,2}(?![0-9,]))", r"\1.", text).replace(",", "").replace(" ", "")
    if "." in text or "e" in text.lower():
        text = f"{Decimal(text):f}"
        text = text.rstrip("0").removesuffix(".") if "." in text else text
    return "0" if text == "-0" else text
