"""Facts that are worked out when a row is scored, such as those of a worded question."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from generator.arithmetic import (
    Expression,
    has_expression_facts,
    modulus_of,
    plain_signs,
    read_number,
    try_parse,
)
from generator.common.errors import InputError
from generator.digits.questions import try_question
from generator.listops import ListExpression, try_listops
from generator.operators import OPERATORS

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
        if token in OPERATORS and len(stack) > 1:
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


# Facts that are worked out when a row is scored. They are not stored, so a split's bytes never depend on them.


# These number the rows or restate the input, so each of their slices would be one row.
_NO_SLICES = ("id", "idx", "index", "expression")
_MOST_LEVELS = 4


def with_derived_facts(text: str, facts: dict[str, Any]) -> dict[str, Any]:
    """Return a row's facts with nested objects expanded, and with those of any ListOps or worded arithmetic.

    Args:
        text: the row's input.
        facts: its stored facts, which are not changed. Passing the result again changes nothing.
    """
    if any(map(_is_object, facts.values())):
        facts = _expanded(facts)
    if not has_expression_facts(facts) and (lists := try_listops(text)):
        return with_expression_facts(facts, lists)
    # An input that is plain arithmetic already has the facts that its task wants.
    if has_expression_facts(facts) or not text.strip("0123456789+-*/") or not (question := plain_question(text)):
        return facts
    expression = try_parse(question, modulus_of(facts))
    return with_expression_facts(facts, expression) if expression and not try_parse(text) else facts


def with_expression_facts(facts: Mapping[str, Any], expression: Expression | ListExpression) -> dict[str, Any]:
    """Return the expression's facts and then the others. A user's column named like one of ours gains `_column`."""
    ours = expression.facts()
    if has_expression_facts(facts):
        return {**facts, **ours}
    return ours | {f"{name}_column" if name in ours else name: fact for name, fact in facts.items()}


def _is_object(fact: Any) -> bool:
    return isinstance(fact, str) and fact.startswith('{"')


def _expanded(facts: dict[str, Any]) -> dict[str, Any]:
    expanded = {}
    for name, fact in facts.items():
        try:
            nested = json.loads(fact, parse_int=str, parse_float=str) if _is_object(fact) else None
        except (ValueError, RecursionError):
            nested = None
        if nested is None:
            expanded[name] = fact
            continue
        for key, value in _leaves(nested, 1):
            # A fact named modulus would change how the input is worked out.
            is_taken = key in facts or key in expanded or key == "modulus"
            expanded[f"{name}.{key}" if is_taken else key] = value
    return expanded


def _leaves(nested: dict[str, Any], level: int) -> Iterator[tuple[str, str | list[str]]]:
    for key, value in nested.items():
        name = "_".join(key.casefold().split())
        if name.rpartition("_")[2] in _NO_SLICES or value in (None, ""):
            continue
        if isinstance(value, dict):
            if level < _MOST_LEVELS:
                yield from ((f"{name}.{below}", leaf) for below, leaf in _leaves(value, level + 1))
        else:
            yield name, list(map(_label, value)) if isinstance(value, list) else _label(value)


def _label(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text[:-2] if text.endswith(".0") and text[:-2].removeprefix("-").isdigit() else text
