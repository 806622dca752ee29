"""A row's lengths, the sizes of its numbers and its trivial steps. They are worked out when needed, and not stored."""

from functools import lru_cache
from typing import Any

from compgen.metrics.measures import Row
from compgen.metrics.slices import DIVISION, REAL_DIVISION
from generator.arithmetic import Number, has_expression_facts, modulus_of, try_parse
from generator.derived_facts import with_derived_facts
from generator.expressions.trivial_steps import trivial_steps
from generator.tokens import answer_unit, input_unit, split_text
from generator.wording import plain_question

LENGTHS = ("input_length", "answer_length")


def with_size_facts(row: Row, unit: str) -> dict[str, Any]:
    """Return a prediction's stored facts, with its lengths and sizes. A stored fact keeps its name.

    Args:
        row: a line of predictions.jsonl.
        unit: the data's `tokens` setting, which says whether lengths count characters or words.
    """
    facts = with_derived_facts(row["input"], row["facts"])
    derived: dict[str, Any] = {
        "input_length": len(split_text(row["input"], input_unit(unit))),
        "answer_length": len(split_text(row["target"], answer_unit(unit))),
    }
    if has_expression_facts(facts):
        derived |= _sizes(row["input"], modulus_of(facts))
    elif isinstance(facts.get("digits"), int):  # one operation, whose sizes its task gives
        derived |= {name: fact for name, fact in _sizes(row["input"], None).items() if name == "trivial_steps"}
    return facts | {name: value for name, value in derived.items() if name not in facts}


@lru_cache(maxsize=1 << 16)  # every run of a study has the same rows
def _sizes(text: str, modulus: int | None) -> dict[str, Any]:
    expression = try_parse(text, modulus) or try_parse(plain_question(text) or "", modulus)
    if expression is None:
        return {}
    operands = [item for item in expression.postfix if not isinstance(item, str)]
    facts: dict[str, Any] = {
        "operand_digits": max(map(_digits, operands)),
        "intermediate_digits": _digits(expression.peak),
    }
    trivial = trivial_steps(expression)
    facts["trivial_steps"] = "some" if any(trivial) else "none"
    divisions = [is_trivial for is_trivial, sign in zip(trivial, expression.operators, strict=True) if sign == "/"]
    if divisions:
        facts[DIVISION] = "trivial /" if all(divisions) else REAL_DIVISION
    return facts


def _digits(number: Number) -> int:
    return len(str(abs(int(number))))
