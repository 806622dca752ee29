"""Tables as a paper has them: a cell for each model and split, as mean ± standard deviation."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import fmean, stdev

import pandas as pd

from compgen.metrics.slices import ALL
from compgen.metrics.statistics import SOLVED, solving_seeds
from compgen.report.names import describe_supervision, listed
from compgen.report.plots.style import current_look
from compgen.report.results import StudyResults
from compgen.report.sections.fairness import sweep_choices, unequal_treatment
from compgen.report.tables import Table, held_out, percent
from generator.problem import VALIDATION

MAIN_TABLE = "main_results"
_MAJORITY = "Majority"
_MOST_ACROSS = 6
HELPED = "†"
UNFIT = "‡"
_INCOMPLETE = "§"
_UNFIT_NOTE = f"{UNFIT} Underfit: it gets too few of its training rows right, in at least one seed."


def main_rows(results: StudyResults, summary: pd.DataFrame) -> pd.DataFrame:
    """Return the summary's rows of whole held-out splits, with each model's parameters and its mean steps."""
    rows = held_out(summary[summary["slice"] == ALL])
    parameters = {}
    steps = {}
    for arm, runs in results.arms.items():
        parameters[arm] = next(iter(runs.values())).record.parameters
        steps[arm] = round(fmean(run.steps or 0 for run in runs.values())) or None
    rows = rows.assign(parameters=rows["model"].map(parameters), steps=rows["model"].map(steps))
    rows = rows.astype({"parameters": "Int64", "steps": "Int64"})
    choices = sweep_choices(results)
    return rows.assign(best_on_val=rows["model"].map(choices)) if choices else rows


def main_table(results: StudyResults, summary: pd.DataFrame) -> Table:
    """Return the table of models by held-out splits. With many splits, they go down and the models across."""
    rows = main_rows(results, summary)
    choices = sweep_choices(results)
    shown = rows
    if any(choices.values()) and VALIDATION not in set(rows["split"]):
        shown = pd.concat([summary[(summary["slice"] == ALL) & (summary["split"] == VALIDATION)], rows])
    marks = shown.assign(mean=shown["accuracy"])
    fingerprints = {arm: next(iter(runs.values())).summary.fingerprints for arm, runs in results.arms.items()}
    # Models compete only where they were scored on the same rows.
    marks["contest"] = [(row.split, fingerprints[row.model].get(row.split)) for row in shown.itertuples()]
    marks = with_majority(marks, ["split"])
    is_turned = rows["split"].nunique() > max(_MOST_ACROSS, rows["model"].nunique())
    down, across = ("split", "model") if is_turned else ("model", "split")
    chosen = {arm for arm in choices if choices[arm]} if choices else None
    table = pivot_table(MAIN_TABLE, "Accuracy (%) on held-out splits", marks, [down], across, results, chosen)
    models = current_look().names.ordered("model", rows["model"])
    for column in ("parameters", "steps"):
        counts = rows.dropna(subset=column).drop_duplicates("model").set_index("model")[column]
        if len(counts):
            cells = [f"{counts[model]:,}" if model in counts else "-" for model in models]
            table = _with_line(table, column.capitalize(), cells, is_turned)
    footnotes = [*table.footnotes, *filter(None, [unequal_treatment(results)])]
    return replace(table, footnotes=footnotes, one_column=True)


def with_majority(marks: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Add the majority baseline for each value of `keys`, unless the models have different ones."""
    constants = marks.dropna(subset="constant").drop_duplicates([*keys, "constant"])
    if constants.empty or constants.duplicated(keys).any():
        return marks
    return pd.concat([marks, constants[keys].assign(model=None, mean=constants["constant"], by_seed=None)])


def _with_line(table: Table, heading: str, cells: list[str], is_row: bool) -> Table:
    """Add a row or a column with a cell for each model. The majority baseline comes after them, and has none."""
    if is_row:
        return replace(table, rows=[*table.rows, [heading, *cells, "-"][: len(table.header)]])
    rows = [[*row, cell] for row, cell in zip(table.rows, [*cells, "-"], strict=False)]
    return replace(table, header=[*table.header, heading], rows=rows)


def pivot_table(
    name: str,
    title: str,
    marks: pd.DataFrame,
    down: Sequence[str],
    across: str,
    results: StudyResults,
    chosen: Collection[str] | None = None,
) -> Table:
    """Return a table of accuracies, with display names and the best in bold.

    Args:
        name: names its files.
        title: its caption.
        marks: a row for each cell, with its `mean`, its list `by_seed` and its `contest`. The highest mean of each
            contest is bold. A row whose `model` is missing is the majority baseline. With a column `did_not_fit`,
            the underfit cells are marked, and not their models.
        down: the columns of `marks` that label the table's rows.
        across: the column of `marks` that labels the table's columns.
        results: the study's runs, which say what a reader must know about each model.
        chosen: the arms of a sweep that were best on val. If given, these are bold instead.
    """
    names = current_look().names
    signs, footnotes = model_signs(results, set(marks["model"].dropna()) if "model" in marks else set())
    if "did_not_fit" in marks:
        signs = {model: own.replace(UNFIT, "") for model, own in signs.items()}
        if marks["did_not_fit"].any() and _UNFIT_NOTE not in footnotes:
            footnotes.append(_UNFIT_NOTE)
    cells = marks.to_dict("records")
    for cell in cells:
        if "model" in cell and pd.isna(cell["model"]):
            cell["model"] = ""

    def label(key: str, value: str) -> str:
        if key == "model":
            return names.model(value) + signs.get(value, "") if value else _MAJORITY
        return names.show(key, value) or "not swept"

    def values_of(key: str) -> list[str]:
        ordered = names.ordered(key, (cell[key] for cell in cells))
        return sorted(ordered, key=lambda value: value == "")

    orders = {key: values_of(key) for key in (*down, across)}
    lines = sorted(
        {tuple(cell[key] for key in down) for cell in cells},
        key=lambda line: [orders[key].index(value) for key, value in zip(down, line, strict=True)],
    )
    rows = [[*map(label, down, line), *("-" for _ in orders[across])] for line in lines]
    bold = []
    winners = _winners(cells)
    if chosen is not None:
        winners = {number for number, cell in enumerate(cells) if cell["model"] in chosen}
    split_seeds = []
    for number, cell in enumerate(cells):
        row = lines.index(tuple(cell[key] for key in down))
        column = len(down) + orders[across].index(cell[across])
        seeds = [value for value in cell["by_seed"] or () if value is not None]
        rows[row][column] = percent(cell["mean"]) + (f" ± {100 * stdev(seeds):.1f}" if len(seeds) > 1 else "")
        if seeds and (solving := solving_seeds(seeds)):
            rows[row][column] = f"{percent(cell['mean'])} ({solving}/{len(seeds)})"
            place = ", ".join(label(key, cell[key]).rstrip(HELPED + UNFIT + _INCOMPLETE) for key in (*down, across))
            split_seeds.append(f"{place}: {', '.join(map(percent, seeds))}")
        if cell.get("did_not_fit") is True:
            rows[row][column] += UNFIT
        if number in winners:
            bold.append((row, column))
    headings = [label(across, value) for value in orders[across]]
    if across not in ("model", "split"):
        title = f"{title}. The columns give {names.fact(across)}"
    notes = [_spread_note(cells)]
    if bold and chosen:
        footnotes.append("Bold is each model's setting that was best on the validation split.")
    elif bold:
        notes.append("Bold is the highest mean, which is no test of significance.")
    if "" in orders.get("model", ()):
        notes.append(f"{_MAJORITY} always gives the commonest training answer.")
    if split_seeds:
        footnotes.append(f"(k/n): only k of n seeds reach {SOLVED:.0%}. Each seed of {'; '.join(split_seeds)}.")
    header = [*map(names.title, down), *headings]
    return Table(name, title, header, rows, len(down), notes, bold=bold, footnotes=footnotes)


def _winners(cells: list[dict]) -> set[int]:
    """The cells that show the highest number of their contest. Where all show the same, none wins."""
    contests: dict[object, list[int]] = {}
    for number, cell in enumerate(cells):
        if cell["by_seed"]:
            contests.setdefault(cell["contest"], []).append(number)
    winners = set()
    for numbers in contests.values():
        best = percent(max(cells[number]["mean"] for number in numbers))
        level = [number for number in numbers if percent(cells[number]["mean"]) == best]
        if len(level) < len(numbers):
            winners.update(level)
    return winners


def _spread_note(cells: list[dict]) -> str:
    counts = sorted({sum(value is not None for value in cell["by_seed"]) for cell in cells if cell["by_seed"]})
    if counts[-1:] <= [1]:
        return "One seed, so there is no standard deviation."
    seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
    return f"Mean ± standard deviation over {seeds} seeds."


def model_signs(results: StudyResults, shown: set[str]) -> tuple[dict[str, str], list[str]]:
    """Return the footnote signs of each model that is shown, and the footnotes."""
    signs: dict[str, set[str]] = {}
    aids: dict[str, str] = {}
    for entry in results.index.runs:
        run = results.arms.get(entry.arm, {}).get(entry.seed)
        for name in shown & {entry.arm, entry.model}:
            own = signs.setdefault(name, set())
            if run is None:
                own.add(_INCOMPLETE)
                continue
            if run.extra_supervision:
                own.add(HELPED)
                aids[current_look().names.model(entry.model)] = listed(run.extra_supervision)
            if run.did_not_fit:
                own.add(UNFIT)
    meanings = {
        HELPED: f"{HELPED} {' '.join(describe_supervision(aids))}",
        UNFIT: _UNFIT_NOTE,
        _INCOMPLETE: f"{_INCOMPLETE} Not every seed finished.",
    }
    used = set().union(*signs.values())
    footnotes = [meaning for sign, meaning in meanings.items() if sign in used]
    return {name: "".join(sign for sign in meanings if sign in own) for name, own in signs.items()}, footnotes
