"""What a report opens with, and the terms that it defines."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from compgen.metrics.slices import ALL
from compgen.metrics.statistics import above_baseline
from compgen.report.names import Names, describe_supervision, listed
from compgen.report.prose.data import contents
from compgen.report.results import StudyResults
from compgen.report.sections.comparisons import ALPHA
from compgen.report.sections.fairness import sweep_choices
from compgen.report.tables import held_out, percent, percent_range, share_solving
from generator.common.errors import excerpt
from generator.problem import TRAIN


@dataclass(frozen=True)
class Opening:
    """The sentences at the top of a report. All are empty if no run has finished.

    Attributes:
        task: what the models had to do.
        headline: the main result.
        qualifications: what must be said with the headline.
        by_split: the highest model on each held-out split.
    """

    task: str = ""
    headline: str = ""
    qualifications: str = ""
    by_split: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Ranking:
    split: str
    best: Any  # a row of the summary, as is `second`
    second: Any
    pair: Any  # their row of the comparisons, or None

    @property
    def is_level(self) -> bool:
        return self.second is not None and percent(self.best.accuracy) == percent(self.second.accuracy)

    @property
    def leaders(self) -> list[str]:
        return [row.model for row in (self.best, self.second) if row is not None]

    @property
    def lead_holds(self) -> bool:
        return self.pair is not None and self.pair.p_corrected < ALPHA


def opening(results: StudyResults, summary: pd.DataFrame, compared: pd.DataFrame, names: Names) -> Opening:
    """Return the report's first sentences. `compared` is tables/comparisons.csv, and may be empty."""
    if not results.finished:
        return Opening()
    rows = held_out(summary[summary["slice"] == ALL])
    # To rank a sweep's settings by their held-out scores would be to choose on them.
    choices = sweep_choices(results)
    if None in choices.values():
        headline = "There is no validation split on which to choose among the sweep's settings, so none is named best."
        return Opening(_task(results, summary, list(rows["split"].unique()), names), headline)
    rows = rows[[choices.get(arm, True) for arm in rows["model"]]]
    firsts = {arm: next(iter(runs.values())) for arm, runs in results.arms.items()}
    rankings = []
    lines = []
    for split in names.ordered("split", rows["split"]):
        own = rows[rows["split"] == split]
        if len({firsts[arm].summary.fingerprints.get(split) for arm in own["model"]}) > 1:
            lines.append(f"On {names.split(split)}, the models were scored on different rows, and so are not ranked.")
        else:
            rankings.append(_rank(split, own, compared))
            lines.append(_line(rankings[-1], len(compared), names))
    task = _task(results, summary, list(rows["split"].unique()), names)
    if not rankings:
        headline = "The models were scored on different rows, and so are not ranked."
        if len(results.index.datasets) > 1:
            headline = "The study has several sets of data, so no model is named best overall."
        return Opening(task, headline, "", tuple(lines))
    headline, named = _headline(rankings, rows, results, names)
    if choices:
        headline += " Each model stands at the sweep's setting that was best on the validation split."
    if len(rankings) < len(lines):
        headline += " This leaves out the splits whose rows differ between models."
    return Opening(task, headline, _qualifications(rankings, named, results, names), tuple(lines))


def _task(results: StudyResults, summary: pd.DataFrame, splits: list[str], names: Names) -> str:
    browsed = next(run.summary.browsed for run in results.finished if splits[0] in run.summary.browsed)
    example = browsed[splits[0]][0]
    problem = f"Each model is given a problem such as {excerpt(example['input'], 80)}"
    sentence = f"{problem} and must answer {excerpt(example['target'], 40)}"
    if len(results.index.datasets) == 1:
        (dataset,) = results.index.datasets.values()
        trains = [run.record.train for run in results.finished]
        is_whole = not any(train.rows or train.split != TRAIN for train in trains)
        if is_whole and TRAIN in dataset["splits"] and (kind := contents(dataset, TRAIN, summary)[:1]):
            sentence += f"; the training problems have {kind[0]}"
    return f"{sentence}."


def _rank(split: str, rows: pd.DataFrame, compared: pd.DataFrame) -> _Ranking:
    best, *rest = rows.sort_values("accuracy", ascending=False, kind="stable").itertuples()
    pairs = compared[compared["split"] == split].itertuples() if len(compared) and rest else ()
    pair = next((pair for pair in pairs if {pair.model, pair.against} == {best.model, rest[0].model}), None)
    return _Ranking(split, best, rest[0] if rest else None, pair)


def _headline(
    rankings: list[_Ranking], rows: pd.DataFrame, results: StudyResults, names: Names
) -> tuple[str, list[str]]:
    """The sentence, and the models that it names. It gives the hardest split too, so that it claims no more."""
    easiest = max(rankings, key=lambda ranking: ranking.best.accuracy)
    hardest = min(reversed(rankings), key=lambda ranking: ranking.best.accuracy)

    def score(ranking: _Ranking) -> str:
        return f"{percent(ranking.best.accuracy)}% on {names.split(ranking.split)}"

    def scorer(ranking: _Ranking) -> str:
        return "several models" if ranking.is_level else names.model(ranking.best.model)

    if rows["constant"].notna().all() and not _beats_the_constant(rows, results):
        return (
            "No model is clearly better than the majority baseline, which always gives the commonest training answer. "
            f"The highest score is {score(easiest)}, by {scorer(easiest)}."
        ), []
    ends = [easiest] if easiest is hardest else [easiest, hardest]
    scores = " and ".join(map(score, ends))
    leader = easiest.best.model
    if rows["model"].nunique() == 1:
        span = f"from {score(easiest)} down to {score(hardest)}" if len(rankings) > 2 else scores
        return f"{names.model(leader)} scores {span}.", [leader]
    both = [model for ranking in ends for model in ranking.leaders]
    if len(ends) > 1 and easiest.leaders == hardest.leaders and not (easiest.is_level or hardest.is_level):
        first, second = map(names.model, easiest.leaders)
        return f"{first} leads {second} by {' and by '.join(_gap(ranking, names) for ranking in ends)}.", both
    return " ".join(_lead(ranking, names) for ranking in ends), both


def _lead(ranking: _Ranking, names: Names) -> str:
    first, *others = map(names.model, ranking.leaders)
    score = f"{percent(ranking.best.accuracy)}% on {names.split(ranking.split)}"
    if not others:
        return f"{first} scores {score}."
    if ranking.is_level:
        return f"{first} and {others[0]} are level, at {score}."
    return f"{first} leads {others[0]} by {_gap(ranking, names)}."


def _gap(ranking: _Ranking, names: Names) -> str:
    best = ranking.best.accuracy
    second = ranking.second.accuracy
    return f"{percent(best - second)} points on {names.split(ranking.split)} ({percent(best)}% to {percent(second)}%)"


def _beats_the_constant(rows: pd.DataFrame, results: StudyResults) -> bool:
    """Whether any run does on any of these splits, after Bonferroni's correction."""
    tests = [
        above_baseline([run.summary.against_constant.get(row.split, (1, 0))])
        for row in rows.itertuples()
        for run in results.arms[row.model].values()
    ]
    return min(tests) * len(tests) < ALPHA


def _qualifications(rankings: list[_Ranking], named: list[str], results: StudyResults, names: Names) -> str:
    sentences = []
    tested = [ranking for ranking in rankings if ranking.pair is not None]
    if named and tested:
        held = sum(ranking.lead_holds for ranking in tested)
        where = f" on {held or 'none'} of the {len(tested)} splits" if len(tested) > 1 else ""
        if any(ranking.pair.seeds == 1 for ranking in tested):
            verb = "differ" if held or where else "do not clearly differ"
            sentences.append(f"The two leading runs {verb}{where}. One seed cannot show that the models do.")
        else:
            verb = "is" if held or where else "is not"
            sentences.append(f"The gap between the two leading models {verb} statistically significant{where}.")
    for arm in dict.fromkeys(named):
        runs = results.arms[arm].values()
        if aids := next(iter(runs)).extra_supervision:
            sentences += describe_supervision({names.model(arm): listed(aids)})
        if any(share_solving(ranking.best.by_seed) for ranking in rankings if ranking.best.model == arm):
            sentences.append(f"Some seeds of {names.model(arm)} solve the task, and others fail.")
        if any(run.did_not_fit for run in runs):
            sentences.append(f"{names.model(arm)} is underfit.")
    return " ".join(sentences)


def _line(ranking: _Ranking, comparisons: int, names: Names) -> str:
    best = ranking.best
    verb = "scores" if ranking.second is None else "is highest, at"
    line = (
        f"On {names.split(ranking.split)}, {names.model(best.model)} {verb} {percent(best.accuracy)}% ({_spread(best)})"
    )
    line += "." if pd.isna(best.constant) else f"; the majority baseline scores {percent(best.constant)}%."
    if ranking.second is None:
        return line
    second = names.model(ranking.second.model)
    if ranking.is_level and not ranking.lead_holds:
        return f"{line} It is level with {second}."
    if ranking.pair is None:
        return line
    corrected = f", after correcting for {comparisons} comparisons" if comparisons > 1 else ""
    second += f" ({percent(ranking.second.accuracy)}%)"
    if ranking.pair.seeds == 1:
        verb = "differs" if ranking.lead_holds else "does not clearly differ"
        return f"{line} This run {verb} from that of {second}{corrected}."
    return f"{line} Its lead over {second} {'is' if ranking.lead_holds else 'is not'} significant{corrected}."


def _spread(row: Any) -> str:
    solving = share_solving(row.by_seed)
    return f"{solving}: {', '.join(map(percent, row.by_seed))}" if solving else percent_range(row.low, row.high)


# The terms that a report uses, so that it can define those that occur in it.


_TERMS = {
    "held-out split": "Problems that played no part in training a model or in choosing its checkpoint.",
    "OOD": "Out of distribution: problems that differ from the training data in some chosen way.",
    "n": "The number of problems that a number is based on, for each seed.",
    "95% interval": (
        "A 95% confidence interval. It covers the choice of problems and, with several seeds, the variation between "
        "training runs."
    ),
    "seeds": "Each training run has its own random seed. In a table of accuracy, this column has every run's score.",
    "majority": "The majority baseline, which always gives the commonest answer in the training data.",
    "underfit": "The model gets too few of its own training problems right to say much about generalization.",
    "published": "The score that the study's source reports for its own, full-size model.",
    "slice": "The problems of a split that share one value of a fact, such as those with three operators.",
    "depth": "The number of operators on the longest path from the root of an expression's tree to a number.",
    "shape": "Whether an expression's tree is balanced, a chain to the left or to the right, or mixed.",
    "points": "Percentage points: one accuracy minus another.",
    "teacher-forced": "The model predicts each token from the true tokens before it, not from its own.",
    "extra supervision": "Anything that a model had beyond the training problems and their answers.",
    "step labels": "The model was trained on the intermediate steps of each solution, not just on the answer.",
    "with working": "Those steps include long arithmetic, such as a product written as a sum of smaller products.",
    "digit places": "The model is told each digit's place in its number: units, tens and so on.",
    "ten's complement": "A negative number is held as a large positive one, so that -25 is 99975.",
    "hand-written loop": "A program, not the model, calls the model again and again and pastes its results together.",
    "fresh rows": "New training problems were drawn for each epoch.",
}


def terms_in(texts: Iterable[str]) -> dict[str, str]:
    """Return the definition of each term that occurs in these texts."""
    text = "\n".join(texts)
    return {
        term: meaning
        for term, meaning in _TERMS.items()
        if re.search(rf"(?<![\w-]){re.escape(term)}s?(?![\w-])", text, re.IGNORECASE)
    }
