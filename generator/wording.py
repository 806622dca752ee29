"""Find the arithmetic in a question that is worded, or written in one of our formats."""

import re

from generator.arithmetic import OPERATORS, plain_signs, read_number, try_parse
from generator.common.errors import InputError
from generator.digits.questions import try_question

# Any other word around a sum, such as "round" or "twice", may change what is asked.
_HARMLESS_WORD = re.compile(
    "a|answer|arithmetic|as|calculate|compute|determine|does|equal|equals|evaluate|expression|final|find|following|"
    "give|how|input|is|much|multiplication|of|only|out|pipeline|please|problem|q|question|result|s|simplify|solve|"
    "state|target|the|this|to|value|what|with|work|your"
)
_AROUND = re.compile(r"(?P<before>[^0-9(+*/-]*+)(?P<body>.*[0-9)+*/-])(?P<after>[^0-9]*)", re.DOTALL)
_HARMLESS_MARKS = re.compile(r"[\s?.:,=$'’]+")
_FUNCTION = re.compile(r"(sin|sqrt)\Z")
_OPERATOR_WORDS = {
    "plus": "+",
    "minus": "-",
    "take away": "-",
    "times": "*",
    "multiplied by": "*",
    "x": "*",
    "divided by": "/",
}
_OPERATOR_WORD = re.compile(rf"(?<![a-z0-9])({'|'.join(_OPERATOR_WORDS)})(?= +-?[0-9(])")
_NUMBER = r"(-?[0-9]+(?:\.[0-9]+)?)"
_PHRASES = [
    (re.compile(rf"\b{words.format(_NUMBER, _NUMBER)}(?=[\s?.=]*\Z)"), spelling)
    for words, spelling in (
        ("(?:add|sum|sum of|total of|add together) {} (?:and|to) {}", r"\1 + \2"),
        ("subtract {} from {}", r"\2 - \1"),
        ("(?:multiply|product of) {} (?:and|by) {}", r"\1 * \2"),
        ("divide {} by {}", r"\1 / \2"),
    )
]
_SPACED = re.compile(r"\S(?: \S)+")


def plain_question(text: str) -> str | None:
    """Return the expression, sine or square root that a question asks for, or None if that is not certain.

    "What is 4 times 5?", "$4*5=", "* 4 5" and "4 5 *" all ask for four times five.
    """
    text = plain_signs(text).lower()
    if not re.search("[0-9]", text):
        return None
    for phrase, spelling in _PHRASES:
        text = phrase.sub(spelling, text)
    parts = _AROUND.fullmatch(text)
    if not parts or parts["before"].endswith("."):
        return None
    before = parts["before"]
    body = parts["body"]
    if function := _FUNCTION.search(before):
        before = before[: function.start()]
        body = function[1] + body.replace(" ", "")
    words = _HARMLESS_MARKS.sub(" ", f"{before} {parts['after']}").split()
    if not all(map(_HARMLESS_WORD.fullmatch, words)):
        return None
    if function:
        return body if try_question(body) else None
    body = _OPERATOR_WORD.sub(lambda word: _OPERATOR_WORDS[word[1]], body)
    unspaced = body.replace(" ", "") if _SPACED.fullmatch(body) else None
    spellings = (_infix(body.split()[::-1], is_prefix=True), body, _infix(body.split(), is_prefix=False), unspaced)
    return next((spelling for spelling in spellings if spelling and _is_a_sum(spelling)), None)


def _infix(tokens: list[str], is_prefix: bool) -> str | None:
    """Return postfix tokens, or prefix ones from last to first, as a bracketed expression."""
    stack: list[str] = []
    for token in tokens:
        if token in tuple(OPERATORS) and len(stack) > 1:
            left, right = stack[-2:][::-1] if is_prefix else stack[-2:]
            stack[-2:] = [f"({left} {token} {right})"]
        elif read_number(token) is not None:
            stack.append(f"({token})" if "/" in token else token)
        else:
            return None
    return stack[0] if len(stack) == 1 else None


def _is_a_sum(text: str) -> bool:
    try:
        expression = try_parse(text)
    except InputError:  # past a limit, which text that is not read as arithmetic may be
        return False
    return bool(expression and expression.steps)
