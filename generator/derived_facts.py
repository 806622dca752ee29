"""Facts that are worked out when a row is scored. They are not stored, so a split's bytes never depend on them."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from generator.arithmetic import Expression, has_expression_facts, modulus_of, try_parse
from generator.listops import ListExpression, try_listops
from generator.wording import plain_question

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
