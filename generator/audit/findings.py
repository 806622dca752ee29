"""Turn a split's counts into findings: a fault spoils results, a warning clouds them, a note informs."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from generator.audit.profile import FACTORS, Profile
from generator.common.errors import excerpt
from generator.readers.checks import DAMAGE

Finding = tuple[str, str, int, str]  # severity, kind, rows or operators concerned, message

_NAMED_OOD = re.compile(r"(?<![a-z])ood(?![a-z])|out.?of.?dist", re.IGNORECASE)
_SHIFTED = 0.5  # total variation distance
_MIX_SHIFTED = 0.2
_ENOUGH_OPERATORS = 100
_IF_NOT_ARITHMETIC = ". If this is not ordinary arithmetic, set `data.arithmetic: false`, or give --not-arithmetic"
_FACTOR_NAMES = {"ops": "operator count", "depth": "depth", "shape": "shape"}


def findings_for(
    split: Profile, other_held_out: list[Profile], further_training: list[Profile], notes: list[str]
) -> list[dict[str, Any]]:
    found = [*_within(split), *_unchecked(split), *_operators(split)]
    found += split.composition.findings(split.train.name if split.train else "")
    if split.train:
        found += [
            *_overlap(split, split.train, other_held_out),
            *_leaks(split, further_training),
            *_shift(split, split.train),
            *_novelty(split, split.train),
        ]
    constant = split.constant_answer
    message = f"always answering {excerpt(constant)} scores {_share(split.answers[constant], split.rows)}"
    found.append(("note", "constant_baseline", split.answers[constant], message))
    found += [("warning" if note.startswith(DAMAGE) else "note", "reading", 0, note) for note in notes]
    return [
        {"file": split.name, **dict(zip(("severity", "kind", "count", "message"), row, strict=True))} for row in found
    ]


def _counted(split: Profile, severity: str, key: str, claim: str, kind: str = "") -> Iterator[Finding]:
    if count := split.counts[key]:
        yield (severity, kind or key, count, f"{claim}: {_share(count, split.rows)} (first: {split.examples[key]})")


def _within(split: Profile) -> Iterator[Finding]:
    yield from _counted(split, "fault", "duplicates", "rows that repeat an earlier input", "repeats")
    yield from _counted(split, "fault", "conflicting_answers", "repeats with a different answer")
    if split.checked_answers:
        for severity, kind, count, message in _counted(split, "fault", "wrong_answers", "wrong answers"):
            yield severity, kind, count, message + (_IF_NOT_ARITHMETIC if count > split.rows / 10 else "")
        yield from _counted(split, "note", "exceptions", "deliberate exceptions to arithmetic")
    if count := split.counts["listops_parse"]:
        message = (
            f"ListOps rows whose round brackets show a model the true parse: {_share(count, split.rows)}. "
            "`task: listops` reads the same files without them"
        )
        yield "note", "listops_parse", count, message
    if not split.arithmetic_rows:
        return
    for name in split.false_facts():
        yield from _counted(split, "fault", f"false {name}", f"rows whose recorded {name} is false", "false_facts")
    yield from _counted(split, "warning", "not_arithmetic", "rows that do not parse as arithmetic, or divide by zero")


def _unchecked(split: Profile) -> Iterator[Finding]:
    if not (count := split.rows - split.checked_answers):
        return
    if split.checked_answers:
        share = _share(count, split.rows)
        message = f"answers not checked, as the input is not arithmetic or the answer is no number: {share}"
    elif not split.arithmetic:
        message = "no answer was checked, as the rows are said not to be arithmetic"
    elif split.arithmetic_rows:
        message = "no answer was checked, as none is a number"
    else:
        message = "no answer was checked, as no input was recognised as arithmetic with + - * /"
    yield "note", "not_checked", count, message


def _operators(split: Profile) -> Iterator[Finding]:
    total = split.operators.total()
    divisions = split.operators["/"]
    ones = split.divisors[1]
    minus_ones = split.divisors[-1]
    if trivial := ones + minus_ones:
        extent = "every divisor is" if trivial == divisions else f"{_share(trivial, divisions)} divisors are"
        message = (
            f"{extent} 1 or -1 (divisions by 1: {ones:,}; by -1: {minus_ones:,}). "
            f"Division is {divisions / total:.1%} of the operators"
        )
        yield "fault" if trivial > max(divisions / 2, 10) else "note", "trivial_divisors", trivial, message
    if total >= _ENOUGH_OPERATORS and min(split.operators.values()) < total / len(split.operators) / 2:
        mix = ", ".join(f"{count / total:.1%} are {sign}" for sign, count in split.operators.most_common())
        yield ("warning", "uneven_operators", min(split.operators.values()), f"the operators are uneven: {mix}")


def _overlap(split: Profile, train: Profile, others: list[Profile]) -> Iterator[Finding]:
    yield from _counted(split, "fault", "in_train", f"rows that are also in {train.name}", "overlap")
    if swapped := split.counts["in_train_commuted"] - split.counts["in_train"]:
        message = (
            f"further rows that are in {train.name} up to swapping the sides of + and *: {_share(swapped, split.rows)}"
        )
        yield "warning", "commuted_overlap", swapped, message
    for other in others:
        if shared := len(split.answer_of.keys() & other.answer_of.keys()):
            yield "warning", "held_out_overlap", shared, f"inputs that are also in {other.name}: {shared:,}"


def _leaks(split: Profile, further_training: list[Profile]) -> Iterator[Finding]:
    for other in further_training:
        if shared := len(split.answer_of.keys() & other.answer_of.keys()):
            yield "fault", "overlap", shared, f"inputs that are also in {other.name}: {shared:,}"


def _shift(split: Profile, train: Profile) -> Iterator[Finding]:
    if not (split.arithmetic_rows and train.arithmetic_rows):
        return
    moves = [
        f"{_FACTOR_NAMES[name]} ({_spread(train.factors[name])} -> {_spread(split.factors[name])})"
        for name in FACTORS
        if _distance(train.factors[name], split.factors[name]) >= _SHIFTED
    ]
    if min(train.operators.total(), split.operators.total()) >= _ENOUGH_OPERATORS and (
        _distance(train.operators, split.operators) >= _MIX_SHIFTED
    ):
        moves.append(f"operator mix ({_spread(train.operators)} -> {_spread(split.operators)})")
    elif len(split.operators | train.operators) == len(train.operators) and (
        max(train.factors["ops"]) > 1 and split.counts["unseen_pairs"] >= _SHIFTED * split.rows
    ):
        moves.append(f"operator pairs ({_share(split.counts['unseen_pairs'], split.rows)} rows have an unseen one)")
    # Medians of few heavy-tailed values are noisy, so small splits must differ by more.
    threshold = 1.5 + 5 / math.sqrt(min(split.arithmetic_rows, train.arithmetic_rows))
    for size in split.sizes:
        before = train.median(size) or 0.0
        after = split.median(size) or 0.0
        if (max(before, after) + 1) / (min(before, after) + 1) >= threshold:
            moves.append(f"{size} size (median {before:g} -> {after:g})")
    if len(moves) > 1:
        message = f"these shift together from {train.name}, so a drop cannot be put down to one: {'; '.join(moves)}"
        yield "warning", "confounded_factors", split.rows, message
    elif moves:
        yield "note", "shifted_factor", split.rows, f"one factor shifts from {train.name}: {moves[0]}"
    new = split.counts["out_of_distribution"]
    if _NAMED_OOD.search(Path(split.name).name) and new < split.rows / 2 and not moves:
        deepest = max(train.factors["depth"])
        deeper = sum(count for depth, count in split.factors["depth"].items() if depth > deepest)
        reach = f"{deeper:,} rows are deeper" if deeper else f"it goes no deeper, with no depth-{deepest + 1} row"
        yield (
            "fault",
            "not_out_of_distribution",
            split.rows - new,
            f"named as out of distribution, but only {_share(new, split.rows)} rows have an operator count, depth, "
            f"shape, operand, operator pair or length that {train.name} lacks; {reach} "
            f"(depth {_spread(split.factors['depth'])}; in training {_spread(train.factors['depth'])})",
        )


def _novelty(split: Profile, train: Profile) -> Iterator[Finding]:
    unseen = ", ".join(map(repr, sorted(split.tokens - train.tokens)[:10]))
    yield from _counted(split, "warning", "unseen_tokens", f"rows with tokens that {train.name} lacks ({unseen})")
    for side, lengths in split.lengths.items():
        trained = train.lengths[side]
        ranges = f"{min(lengths)}-{max(lengths)} {split.units[side]}; in training {min(trained)}-{max(trained)}"
        yield from _counted(
            split,
            "note",
            f"unseen_{side}_lengths",
            f"rows with an {side} length that {train.name} lacks ({ranges})",
            "unseen_lengths",
        )
    if split.arithmetic_rows and train.arithmetic_rows:
        count = split.counts["memorised_steps"]
        yield (
            "note",
            "memorised_steps",
            count,
            f"rows whose every step occurs in {train.name}: {_share(count, split.rows)}",
        )


def _distance(first: Counter[Any], second: Counter[Any]) -> float:
    return sum(abs(first[key] / first.total() - second[key] / second.total()) for key in {*first, *second}) / 2


def _spread(counts: Counter[Any]) -> str:
    if len(counts) == 1:
        return f"all {next(iter(counts))}"
    if len(counts) > 4:
        return f"{min(counts)} to {max(counts)}"
    return ", ".join(f"{count / counts.total():.0%} with {key}" for key, count in sorted(counts.items()))


def _share(count: int, total: int) -> str:
    return f"{count:,} of {total:,}"
