"""What a report says of language models' replies, and of splits that were scored only in part."""

from collections import Counter
from collections.abc import Callable, Iterable

from compgen.data.replies import CUT_OFF, FAILED, MISSING, UNREAD_SHOWN, UNREADABLE
from compgen.report.names import listed
from compgen.report.results import FinishedRun, StudyResults
from compgen.report.tables import Mark
from generator.common.errors import excerpt

Naming = Callable[[str], str]
_UNANSWERED_SIGN = "¶"
_SAMPLE_SIGN = "‖"
_NOT_A_MISTAKE = {CUT_OFF: "cut off at the token limit", MISSING: "missing", FAILED: "failed"}
_SPLITS_NAMED = 3


def marks(results: StudyResults, model_name: Naming = str, split_name: Naming = str) -> list[Mark]:
    """Return the footnotes of every model whose score is not that of a whole split's finished answers."""
    models_of: dict[tuple[str, str], list[FinishedRun]] = {}
    for by_seed in results.arms.values():
        runs = list(by_seed.values())
        for sign, text in ((_UNANSWERED_SIGN, _unanswered(runs)), (_SAMPLE_SIGN, _sampled(runs, split_name))):
            if text:
                models_of.setdefault((sign, text), []).append(runs[0])
    found = []
    for (sign, text), runs in models_of.items():
        arms = [model_name(run.entry.arm) for run in runs]
        subject = "Every model" if len(arms) == len(results.arms) > 1 else listed(arms)
        found.append(Mark(sign, {*arms, *(model_name(run.entry.model) for run in runs)}, f"{subject}: {text}."))
    return found


def reading_notes(results: StudyResults, model_name: Naming = str) -> list[str]:
    """Return, for each model that replies in its own words, how its answers were found and the tokens that it used."""
    notes = []
    for arm, by_seed in results.arms.items():
        records = [run.record for run in by_seed.values()]
        found = [f"{how} in {count:,}" for how, count in _added(record.found_by for record in records).most_common()]
        phrases = [f"the answer was {listed(found)} of its replies"] if found else []
        unread = list(dict.fromkeys(excerpt(text) for record in records for text in record.unread))
        if unread:
            count = _reasons(by_seed.values())[UNREADABLE]
            phrases.append(f"no answer could be read in {count:,}, such as {listed(unread[:UNREAD_SHOWN])}")
        tokens = _added(record.tokens for record in records)
        if tokens:
            phrases.append(f"it read {tokens['prompt_tokens']:,} tokens and wrote {tokens['completion_tokens']:,}")
        if phrases:
            notes.append(f"For {model_name(arm)}, {'; '.join(phrases)}.")
    return notes


def _unanswered(runs: list[FinishedRun]) -> str:
    counts = _reasons(runs)
    kinds = [f"{counts[reason]:,} {words}" for reason, words in _NOT_A_MISTAKE.items() if counts[reason]]
    over_seeds = f", over {len(runs)} seeds" if len(runs) > 1 else ""
    return f"replies that count as wrong include {listed(kinds)}{over_seeds}" if kinds else ""


def _sampled(runs: list[FinishedRun], split_name: Naming) -> str:
    parts = {}
    for run in runs:
        for split, (scored, rows) in run.record.sampled.items():
            parts[f"{scored:,} of the {rows:,} rows of {split_name(split)}"] = scored
    if len(parts) > _SPLITS_NAMED:
        return f"scored on at most {max(parts.values()):,} rows of each larger split"
    return f"scored on only {listed(parts)}" if parts else ""


def _reasons(runs: Iterable[FinishedRun]) -> Counter[str]:
    return _added(counts for run in runs for counts in run.record.unanswered.values())


def _added(counts: Iterable[dict[str, int]]) -> Counter[str]:
    return sum(map(Counter, counts), Counter())
