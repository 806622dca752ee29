"""Checks on a whole file's rows: damage, stray rows, doubtful columns and rows that are taken by number."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from generator.arithmetic import has_expression_facts, modulus_of, try_parse
from generator.common import limits
from generator.common.errors import InputError, excerpt
from generator.common.textfile import read_text
from generator.derived_facts import plain_question, with_expression_facts
from generator.problem import Problem
from generator.readers.answers import FINAL_ANSWER_MARK, agrees
from generator.readers.columns import is_identifier, option_for
from generator.readers.source import Location, Source, most, numbered_lines, sample
from generator.readers.structured import json_values, lists_in

DAMAGE = "possible spreadsheet damage"  # how each such note starts
ERROR_CODE = re.compile(r"#(?:N/A|NAME\?|VALUE!|REF!|DIV/0!|NUM!|NULL!|SPILL!|CALC!|ERROR!)")

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_YEAR = "(?:19|20)[0-9]{2}"
_DAY = "(?:0?[1-9]|[12][0-9]|3[01])"
_DATES = (
    rf"{_DAY}[-. ]+{_MONTH}(?:[- ][0-9]{{2,4}})?",
    rf"{_MONTH}[- ][0-9]{{1,2}}",
    rf"{_YEAR}-[01][0-9]-[0-3][0-9](?:[ T]00:00:00)?",
    rf"{_DAY}[/.]{_DAY}[/.]{_YEAR}",
)
# Shorter numbers keep all their digits, so scientific notation there is the writer's choice.
_MARKS = re.compile(
    rf"(?P<error>{ERROR_CODE.pattern}|Err:[0-9]{{3}}|#{{5,}})"
    r"|(?P<rounded>-?[0-9](?:[.,][0-9]+)?[eE]\+(?:1[1-9]|[2-9][0-9]|[0-9]{3}))"
    rf"|(?P<date>{'|'.join(_DATES)})"
)
_LONGEST_MARK = 32
_KINDS = {"error": "error codes", "rounded": "numbers rounded to scientific notation", "date": "dates"}


class DamageSurvey:
    """Collects suspect cells, since only a whole column shows whether dates belong in it."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)

    def see(self, number: int, cells: Mapping[str, Any]) -> None:
        """Look at the cells of the row on line `number`."""
        for column, value in cells.items():
            text = str(value) if isinstance(value, float) else value
            if not isinstance(text, str) or text.isdigit() or len(text) > _LONGEST_MARK:
                continue
            if mark := _MARKS.fullmatch(text.strip()):
                self._found[column, str(mark.lastgroup)].append((number, text))

    def report(self, source: Source, rows: int, numeric_columns: set[str]) -> None:
        """Note each kind of damage in each column. Dates fit a column that is mostly dates and need not be numbers."""
        for (column, kind), cells in self._found.items():
            if kind == "date" and 2 * len(cells) > rows and column not in numeric_columns:
                continue
            for number, text in cells:
                source.note(f"{DAMAGE} (save the column as text), {_KINDS[kind]} in {column!r}", number, text)


# Files that can be read, but perhaps not as their user means.


_SENTENCE_WORDS = 5


def hint_at_final_answers(problems: list[Problem], source: Source) -> None:
    """Name the scorer for answers that are working followed by `#### n`."""
    if most(FINAL_ANSWER_MARK in problem.answer.rstrip("#") for problem in problems):
        source.remarks.append(
            f"the answers end in '{FINAL_ANSWER_MARK} n'; `scorer: final-answer` judges that part alone, "
            "whereas a model that is trained here must otherwise match all the working"
        )


def refuse_missing_input(problems: list[Problem], columns: list[str], inputs: list[str], source: Source) -> None:
    """Refuse a file with a column that may be part of the input: it holds sentences, or decides between answers.

    Args:
        problems: the file's rows.
        columns: the names of the file's columns, in order, without the answer's.
        inputs: those that were read as the input.
        source: the file.
    """
    others = [name for name in columns if name not in inputs and not is_identifier(name)]
    if not others:
        return
    rows = sample(problems, lambda problem: problem.input)
    if most(has_expression_facts(problem.facts) for problem in rows):
        return
    for name in others:
        cells = [problem.facts.get(name, "") for problem in rows]
        if not all(isinstance(cell, str) and not cell.startswith("{") for cell in cells):
            continue
        if cells == [problem.input for problem in rows]:
            continue
        if most(len(cell.split()) >= _SENTENCE_WORDS for cell in cells):
            reason = "holds sentences"
        elif _conflicts(rows, None) and not _conflicts(rows, name):
            reason = "tells apart rows that have one input and different answers"
        else:
            continue
        option = option_for(input=[column for column in columns if column in (*inputs, name)])
        raise InputError(
            f"{source.path}: the column {name!r} {reason}, but no model would see it. To add it to the input, give "
            f"{option}. To leave it out, give {option_for(input=inputs)}"
        )


def _conflicts(problems: list[Problem], fact: str | None) -> bool:
    answers = defaultdict(set)
    for problem in problems:
        answers[problem.input, problem.facts.get(fact or "")].add(problem.answer)
    return any(len(given) > 1 for given in answers.values())


# A column named `modulus` makes its rows modular, unless their answers show that it means something else.


def set_aside_other_moduli(problems: list[Problem], source: Source) -> None:
    """Rename the fact `modulus` in place, if more answers are right without it than with it."""
    claimed = [problem for problem in problems if "modulus" in problem.facts]
    rows = sample(claimed, lambda problem: problem.input + problem.answer)
    modular = sum(_is_right(problem, modulus_of(problem.facts)) for problem in rows)
    if modular >= sum(_is_right(problem, None) for problem in rows):
        return
    for problem in claimed:
        problem.facts["modulus_column"] = problem.facts.pop("modulus")
        if expression := try_parse(problem.input):
            problem.facts = with_expression_facts(problem.facts, expression)
    source.remarks.append("the answers are not reduced by the column 'modulus', so it is only the slice modulus_column")


def _is_right(problem: Problem, modulus: int | None) -> bool:
    expression = try_parse(plain_question(problem.input) or "", modulus)
    return expression is not None and agrees(problem.answer, expression.value)


# Rows that are no problems: rules, and in a file of arithmetic, titles, totals and footers.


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


# A split given as row numbers into another file, as the MCD splits of SCAN and CFQ are.


_ROW_NUMBER = re.compile(r"([0-9]{1,12})(?:\.0+)?")


def select_rows(problems: list[Problem], source: Source) -> list[Problem]:
    """Return the problems that the location's file of row numbers lists, in its order."""
    location = source.location
    if dropped := [change for change in PASSED_OVER_ROWS if change in source.changes]:
        raise InputError(f"{source.path} has {dropped[0]}, so its row numbers are ambiguous; fill in those rows")
    first = location.first_row
    selected = []
    for place, text in _entries(Path(str(location.rows)), source):
        if not (match := _ROW_NUMBER.fullmatch(text)):
            raise InputError(f"{place}: {excerpt(text)} is not a row number; mend or remove it")
        if not first <= int(match[1]) < first + len(problems):
            raise InputError(
                f"{place}: there is no row {text}, as those of {source.path} are numbered {first} to "
                f"{first + len(problems) - 1:,}; check the file or, if they count from {1 - first}, "
                f"set first_row: {1 - first}"
            )
        selected.append(problems[int(match[1]) - first])
    if not selected:
        raise InputError(f"{location.rows} lists no rows")
    source.remarks.append(f"{len(selected):,} of {len(problems):,} rows were taken by number, counting from {first}")
    return selected


def _entries(path: Path, source: Source) -> list[tuple[str, str]]:
    """Return the place and text of each entry: in a JSON list, or in text between commas, spaces or line ends."""
    text = read_text(path, limits.DATA_FILE_BYTES)
    if not text.lstrip().startswith(("{", "[")):
        return [
            (f"{path}, line {number}", entry)
            for number, line in numbered_lines(text)
            for entry in re.findall(r"[^\s,;]+", line)
        ]
    documents = [value for _, value in json_values(text, Source(Location.of(path), source.columns))]
    if len(documents) > 1:
        raise InputError(f"{path} holds several JSON values; give one list of row numbers, or one object of lists")
    (listed,) = documents
    if isinstance(listed, dict):
        lists = lists_in(listed)
        key = source.location.key or (next(iter(lists)) if len(lists) == 1 else None)
        if key not in lists:
            choices = " or ".join(f"key: {name}" for name in lists) or "a list to it"
            raise InputError(f"{path}: say which list holds this split's row numbers, by adding {choices}")
        listed = lists[key]
    return [(f"{path}, item {number}", str(entry)) for number, entry in enumerate(listed, 1)]
