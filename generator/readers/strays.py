"""Rows that are no problems: rules, and in a file of arithmetic, titles, totals and footers."""

import re

from generator.arithmetic import has_expression_facts
from generator.common.errors import excerpt
from generator.problem import Problem
from generator.readers.damage import DAMAGE
from generator.readers.source import Source
from generator.wording import plain_question

EMPTY_ROWS = "empty rows passed over"
_RULES = "rows of dashes passed over"
PASSED_OVER_ROWS = (EMPTY_ROWS, _RULES)

_TITLE = re.compile(r"[^\W\d]{3,}[\s,:].*")
_RULE = re.compile(r":?-{3,}:?")
_FEW = 3

Numbered = list[tuple[int, Problem]]  # each with its line


def without_strays(rows: Numbered, source: Source) -> list[Problem]:
    """Pass over rules, and titles above arithmetic. Refuse any other row of words alone among arithmetic.

    Where such rows are more than a few, the file is a mixture on purpose.
    """
    rows = _without_rules(rows, source)
    problems = [problem for _, problem in rows]
    _note_bare_numbers(rows, source)
    others = [index for index, problem in enumerate(problems) if not has_expression_facts(problem.facts)]
    if len(others) > max(_FEW, len(problems) / 50) or 2 * len(others) >= len(problems):
        return problems
    titles = 0
    for index in others:
        number = rows[index][0]
        text = problems[index].input
        has_digits = any(map(str.isdigit, text))
        if index == titles and (not has_digits or _TITLE.fullmatch(text)) and not _is_worded_sum(problems[index]):
            source.note("title lines passed over", number, text)
            titles += 1
        elif not has_digits:
            raise source.error(number, f"{excerpt(text)} looks like a total or a remark among sums; remove the row")
    return problems[titles:]


def _is_worded_sum(problem: Problem) -> bool:
    return plain_question(problem.input) is not None


def _without_rules(rows: Numbered, source: Source) -> Numbered:
    """A row of dashes is a problem only if other problems are spelled with dashes too."""
    rules = {number for number, problem in rows if _RULE.fullmatch(problem.input) and _RULE.fullmatch(problem.answer)}
    if not rules:
        return rows
    others = [row for row in rows if not (_RULE.fullmatch(row[1].input) and _RULE.fullmatch(row[1].answer))]
    are_data = not others or any("-" in each.input and not has_expression_facts(each.facts) for _, each in others)
    for number in sorted(rules):
        source.note("rows of dashes kept as problems" if are_data else _RULES, number, "---")
    return rows if are_data else others


def _note_bare_numbers(rows: Numbered, source: Source) -> None:
    """A spreadsheet takes -3+5 for a formula, and saves its value."""
    bare = [(number, problem) for number, problem in rows if problem.facts.get("ops") == 0]
    if bare and len(bare) <= sum(has_expression_facts(problem.facts) for _, problem in rows) / 2:
        for number, problem in bare:
            source.note(f"{DAMAGE} (save the column as text), bare numbers among sums", number, problem.input)
