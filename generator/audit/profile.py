"""One pass over a split, counting what the audit reports."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import accumulate
from random import Random
from typing import Any

from generator.arithmetic import (
    BASIC_OPERATORS,
    Expression,
    Number,
    Step,
    magnitude,
    modulus_of,
    plain_signs,
    problem_key,
    read_number,
    try_parse,
    whole_digits,
)
from generator.common.seeding import shuffled
from generator.digits.questions import try_question
from generator.divergence import BLANK, Parts, divergences
from generator.expressions import has_wiped_subtree, trivial_steps
from generator.formats.base import DigitOrder
from generator.listops import ListExpression, try_listops
from generator.operators import OPERATORS
from generator.problem import ANSWER_BY_RULE, Problem
from generator.readers.answers import USUAL_ORDER, agrees, number_in, question_in
from generator.tokens import answer_unit, input_unit, split_text

# Past either, the divergences are those of a random sample.
_MOST_ROWS = 20_000
_MOST_OPERANDS = 100_000


class Composition:
    """Add a split's expressions, and then ask for its figures. The arguments are as for `Profile`."""

    def __init__(self, train: "Composition | None", is_compared: bool) -> None:
        self.train = train
        self.is_compared = is_compared
        self.rows = 0
        self.steps = 0
        self.trivial_steps = 0
        self.wiped_rows = 0
        self._has_compound = False
        self._kept: list[Parts] = []
        self._rng = Random(0)

    def add(self, expression: Expression) -> None:
        """Count one row."""
        self.rows += 1
        self.steps += len(expression.steps)
        self._has_compound |= len(expression.steps) > 1
        if trivial := sum(trivial_steps(expression)):
            self.trivial_steps += trivial
            # Only a zero wipes anything out.
            self.wiped_rows += 0 in expression.values and has_wiped_subtree(expression)
        if self.is_compared:
            self._offer_to_sample(expression)

    def _offer_to_sample(self, expression: Expression) -> None:
        """Keep a row with the same chance as any other."""
        if len(self._kept) < _MOST_ROWS:
            self._kept.append(Parts.of(expression))
        elif (place := int(self._rng.random() * self.rows)) < _MOST_ROWS:
            self._kept[place] = Parts.of(expression)

    @cached_property
    def sample(self) -> list[Parts]:
        """The rows that the divergences are measured on."""
        rows = shuffled(self._kept, self._rng)
        operands = accumulate(row.skeleton.count(BLANK) for row in rows)
        return [row for row, total in zip(rows, operands, strict=True) if total <= _MOST_OPERANDS]

    @cached_property
    def divergence(self) -> dict[str, float] | None:
        """From the training split. None unless both have an expression of several operators."""
        if self.train is None or not (self._has_compound and self.train._has_compound):
            return None
        found = divergences(self.train.sample, self.sample)
        return found and {name: round(value, 6) for name, value in found.items()}

    def figures(self) -> dict[str, Any]:
        """Return its part of the audit's figures. A count is None where there was no step to look at."""
        counts = {"steps": self.steps, "trivial_steps": self.trivial_steps, "wiped_rows": self.wiped_rows}
        return {**(counts if self.steps else dict.fromkeys(counts)), "divergence": self.divergence}

    def findings(self, train_name: str) -> Iterator[tuple[str, str, int, str]]:
        """Yield the severity, kind, count and message of each finding."""
        if self.trivial_steps:
            share = _share(self.trivial_steps, self.steps)
            message = f"trivial steps, which have a 0, or a factor, divisor or quotient of 1 or -1: {share}"
            yield "note", "trivial_steps", self.trivial_steps, message
        if self.wiped_rows:
            message = f"rows in which a zero wipes out a subtree: {_share(self.wiped_rows, self.rows)}"
            yield "note", "wiped_subtrees", self.wiped_rows, message
        if self.train and (found := self.divergence):
            is_sampled = len(self.sample) + len(self.train.sample) < self.rows + self.train.rows
            message = (
                f"divergence from {train_name}{', on a sample' if is_sampled else ''}, from 0 (alike) to 1: "
                f"{found['atoms']:.3f} in atoms (operators and operands) and {found['compounds']:.3f} in compounds "
                f"(groups of 2 or 3 operators); a random split has {found['random_atoms']:.3f} and "
                f"{found['random_compounds']:.3f}"
            )
            yield "note", "divergence", self.rows, message


def _share(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / total:.1%})"


FACTORS = ("ops", "depth", "shape")


class Profile:
    """Add a split's problems, and then ask for its figures.

    Args:
        name: the split's.
        unit: what its lengths and tokens are counted in.
        train: the profile that it is compared with; None for a training split.
        order: of the digits in its text.
        is_compared: False for a training split that no other will be compared with, which saves time and memory.
        arithmetic: False counts every row as plain text.
    """

    def __init__(
        self,
        name: str,
        unit: str,
        train: "Profile | None",
        order: DigitOrder = USUAL_ORDER,
        is_compared: bool = True,
        arithmetic: bool = True,
    ) -> None:
        self.name = name
        self.unit = unit
        self.train = train
        self.order = order
        self.is_compared = is_compared
        self.arithmetic = arithmetic
        self.units = {"input": input_unit(unit), "answer": answer_unit(unit)}
        self._has_usual_order = order == USUAL_ORDER
        self.rows = 0
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, str] = {}  # the first row behind each count
        self.answer_of: dict[str, str] = {}
        self.answers: Counter[str] = Counter()
        self.tokens: set[str] = set()
        self.lengths: dict[str, Counter[int]] = {"input": Counter(), "answer": Counter()}
        self.factors: dict[str, Counter[Any]] = defaultdict(Counter)
        self.sizes: dict[str, Counter[Number]] = {"answer": Counter(), "operand": Counter()}
        self.operators: Counter[str] = Counter()
        self.divisors: Counter[Number] = Counter()
        self.composition: Composition = Composition(train.composition if train else None, is_compared)
        # Kept for the training split alone.
        self.commuted: set[str] = set()
        self.steps: set[Step] = set()
        self.traits: set[Any] = set()

    def add(self, problem: Problem, parsed: Expression | None = None) -> None:
        """Count one row. `parsed` is its input's expression, if the caller has that already."""
        self.rows += 1
        expression, answer = self._arithmetic_in(problem, parsed) if self.arithmetic else (None, None)
        lists = try_listops(problem.input) if self.arithmetic and not expression else None
        key = lists.text if lists else problem_key(problem.input, expression)
        if key in self.answer_of:
            self._count("duplicates", problem)
            if self.answer_of[key] != problem.answer:
                self._count("conflicting_answers", problem)
        self.answer_of.setdefault(key, problem.answer)
        self.answers[problem.answer] += 1
        if self.train and key in self.train.answer_of:
            self._count("in_train", problem)
        is_new = self._add_text(problem)
        if expression:
            self._add_arithmetic(problem, expression)
            if self.is_compared:
                is_new = self._compare_arithmetic(problem, expression) or is_new
            self._check_answer(problem, expression.value, answer)
        else:
            if lists:
                self._add_lists(problem, lists)
            is_function = try_question(question_in(problem.input, self.order) or "")
            self._count("functions" if is_function else "not_arithmetic", problem)
            self.counts["in_train_commuted"] += bool(self.train and key in self.train.answer_of)
        self.counts["out_of_distribution"] += is_new

    @property
    def arithmetic_rows(self) -> int:
        """Zero for a file of bare numbers, as for copying or sorting digits."""
        return self.rows - self.counts["not_arithmetic"] - self.counts["functions"] if self.operators else 0

    @property
    def checked_answers(self) -> int:
        """The rows whose answer could be compared with a true one."""
        return self.counts["checked_answers"] if self.operators or self.counts["listops"] else 0

    @property
    def constant_answer(self) -> str:
        return (self.train or self).answers.most_common(1)[0][0]

    def false_facts(self) -> dict[str, int]:
        return {key.removeprefix("false "): count for key, count in self.counts.items() if key.startswith("false ")}

    def median(self, size: str) -> float | None:
        value = _median(self.sizes[size])
        if value is None:
            return None
        bounded = min(value, 10**300)  # beyond this a float overflows
        return bounded if isinstance(bounded, int) else float(bounded)

    def figures(self) -> dict[str, Any]:
        counts = self.counts
        constant = self.constant_answer
        return {
            "path": self.name,
            "rows": self.rows,
            **{key: counts[key] for key in ("duplicates", "conflicting_answers", "in_train", "in_train_commuted")},
            "wrong_answers": counts["wrong_answers"] if self.checked_answers else None,
            "checked_answers": self.checked_answers,
            "false_facts": self.false_facts(),
            "arithmetic_rows": self.arithmetic_rows,
            **{name: {str(key): count for key, count in sorted(self.factors[name].items())} for name in FACTORS},
            "operators": {operator: self.operators[operator] for operator in (*BASIC_OPERATORS, *self.operators)},
            "trivial_divisors": {"1": self.divisors[1], "-1": self.divisors[-1]},
            **self.composition.figures(),
            "median_abs_answer": self.median("answer"),
            "median_abs_operand": self.median("operand"),
            "tokens": self.unit,
            **{f"{side}_length": [min(lengths), max(lengths)] for side, lengths in self.lengths.items()},
            "unseen_tokens": sorted(self.tokens - self.train.tokens) if self.train else [],
            "unseen_input_lengths": counts["unseen_input_lengths"],
            "unseen_answer_lengths": counts["unseen_answer_lengths"],
            "out_of_distribution": counts["out_of_distribution"],
            "memorised_steps": counts["memorised_steps"] if self.arithmetic_rows else None,
            "constant_baseline": {
                "answer": constant,
                "correct": self.answers[constant],
                "accuracy": self.answers[constant] / self.rows,
            },
        }

    def _arithmetic_in(self, problem: Problem, parsed: Expression | None) -> tuple[Expression | None, str | None]:
        """Return the expression that a row asks for and the number that it answers, however they are spelled."""
        modulus = modulus_of(problem.facts)
        plain = parsed or try_parse(problem.input, modulus)
        if plain and self._has_usual_order and (agrees(problem.answer, plain.value) or not plain.steps):
            return plain, problem.answer
        question = question_in(problem.input, self.order)
        expression = (try_parse(question, modulus) if question else None) or plain
        # A worded question may be answered in words, which is not wrong but cannot be checked.
        return expression, number_in(problem.answer, self.order) or (problem.answer if plain else None)

    def _check_answer(self, problem: Problem, value: Number, answer: str | None) -> None:
        if answer is None:
            return
        self.counts["checked_answers"] += 1
        if agrees(answer, value):
            return
        is_exception = problem.fields.get(ANSWER_BY_RULE) == str(value)
        self._count("exceptions" if is_exception else "wrong_answers", problem, f" is {value}, not {answer}")

    def _add_lists(self, problem: Problem, lists: ListExpression) -> None:
        self.counts["listops"] += 1
        self.factors["ops"][len(lists.operators)] += 1
        self.factors["depth"][lists.depth] += 1
        if "(" in problem.input:
            self.counts["listops_parse"] += 1
        self._check_answer(problem, lists.value, problem.answer)

    def _add_text(self, problem: Problem) -> bool:
        """Returns whether the row has a token or length that training lacks."""
        unseen = []
        has_unseen_token = False
        for side, text in (("input", problem.input), ("answer", problem.answer)):
            pieces = split_text(text, self.units[side])
            self.tokens.update(pieces)
            self.lengths[side][len(pieces)] += 1
            if self.train:
                has_unseen_token |= not self.train.tokens.issuperset(pieces)
                if len(pieces) not in self.train.lengths[side]:
                    unseen.append(f"unseen_{side}_lengths")
        if has_unseen_token:
            unseen.append("unseen_tokens")
        for key in unseen:
            self._count(key, problem)
        return bool(unseen)

    def _add_arithmetic(self, problem: Problem, expression: Expression) -> None:
        self.factors["ops"][len(expression.steps)] += 1
        self.factors["depth"][expression.depth] += 1
        self.factors["shape"][expression.shape] += 1
        self.composition.add(expression)
        self.sizes["answer"][magnitude(expression.value)] += 1
        self.sizes["operand"].update(map(magnitude, expression.operands))
        for _, operator, right in expression.steps:
            self.operators[operator] += 1
            if operator == "/":
                self.divisors[right] += 1
        for name, claim in problem.fields.items():
            if claim != problem.input and not _claim_holds(name, claim, expression):
                self._count(f"false {name}", problem, f" is recorded as {claim}")

    def _compare_arithmetic(self, problem: Problem, expression: Expression) -> bool:
        """Returns whether the row has a structure, operand or pair of operators that training lacks."""
        outline = (len(expression.steps), expression.depth, expression.shape)
        pairs = expression.operator_pairs()
        traits = {outline, *expression.operands, *pairs, *expression.operators}
        commuted = expression.bracketed(sort_sides=True) if expression.steps else problem.input
        if self.train is None:
            self.commuted.add(commuted)
            self.steps.update(expression.steps)
            self.traits |= traits
            return False
        self.counts["in_train_commuted"] += commuted in self.train.commuted
        self.counts["memorised_steps"] += bool(expression.steps) and self.train.steps.issuperset(expression.steps)
        self.counts["unseen_pairs"] += not pairs <= self.train.traits
        return not traits <= self.train.traits

    def _count(self, key: str, problem: Problem, detail: str = "") -> None:
        self.counts[key] += 1
        if key not in self.examples:
            self.examples[key] = f"row {self.rows}, {problem.input[:80]!r}{detail[:120]}"


def _claim_holds(name: str, claim: Any, expression: Expression) -> bool:
    """Whether a recorded column is true of the expression. Columns that claim nothing hold."""
    match name:
        case "ops" | "num_operations":
            return read_number(str(claim)) == len(expression.steps)
        case "depth":
            return read_number(str(claim)) == expression.depth
        case "answer_digits":
            return read_number(str(claim)) == whole_digits(expression.value)
        case "result":
            return agrees(str(claim), expression.value)
        case "intermediate_max":
            return agrees(str(claim), expression.peak)
        case "shape":
            # Up to two operators, every tree is both balanced and a chain.
            return expression.shape.startswith(claim) or (len(expression.steps) < 3 and claim != "mixed")
        case "operator":
            return _claimed_operators(str(claim), OPERATORS.pattern) == set(expression.operators)
        case "operator_counts":
            counts = expression.operator_counts()
            return claim == counts or _claimed_counts(claim if isinstance(claim, str) else json.dumps(claim)) == counts
        case "expression":
            return (other := try_parse(str(claim), expression.modulus)) is None or other.value == expression.value
    return True


@lru_cache(maxsize=1 << 12)
def _claimed_operators(text: str, symbols: str) -> set[str]:
    """`symbols` is a pattern that matches any operator."""
    return set(re.findall(symbols, plain_signs(text)))


@lru_cache(maxsize=1 << 12)
def _claimed_counts(text: str) -> dict[str, int]:
    """Read a count for each operator from text such as {"+": 2, "*": 1}."""
    claimed = {sign: int(count) for sign, count in re.findall(rf"({OPERATORS.pattern})\W+([0-9]{{1,9}})", text)}
    return dict.fromkeys(BASIC_OPERATORS, 0) | claimed


def _median(counts: Counter[Number]) -> Number | None:
    """The upper of two middle values, so that it is one that occurs."""
    to_pass = counts.total() // 2
    for value in sorted(counts):
        to_pass -= counts[value]
        if to_pass < 0:
            return value
    return None
