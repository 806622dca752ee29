"""What SoRL's abstraction tokens stand for, and what editing them does."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from compgen.metrics.diagnostic import Measures, Row
from compgen.report.aggregate import counts_by_run, measure_table
from compgen.report.plots.heatmap import SHADES, draw_shares
from compgen.report.plots.style import Chart, current_look, new_figure
from compgen.report.results import StudyResults
from compgen.report.tables import Table, held_out, percent
from compgen.report.writer import Section
from generator.digits.columns import Naming, as_column_problem
from generator.tasks.carries import pooled

FAMILY = "abstraction_edits"
_EDIT = "edit"
_FIXED = "errors that some swap fixes"
_EDITS = ("none", "shuffle", "random", "knockout", "no slots")
_AFTER = "label after"
_BEFORE = "label before"
_POSITION = "position"
_FEWEST_SEEN = 10
_PURE = 0.7
_MOST_DRAWN = 4
_LINE_INCHES = 0.13
_RUN = ["model", "seed"]


def measure(split: str, rows: list[Row], measures: Measures, naming: Naming) -> None:
    if "slots" not in rows[0]:
        return
    group = pooled(split)
    for edit in _EDITS:
        measures.share((group, _EDIT, edit), sum(row["edits"][edit] for row in rows), len(rows))
    for row in rows:
        _count_tokens(group, row, measures, naming)
        effect = "broken" if row["edits"]["none"] else "fixed"
        for position, swaps in enumerate(row.get("swaps", ())):
            token = row["slots"][position]
            measures.counts["swaps"].update((position, token, new, effect) for new in swaps)
            if effect == "fixed":
                measures.share((group, _FIXED, str(position)), bool(swaps), int(token is not None))


def _count_tokens(split: str, row: Row, measures: Measures, naming: Naming) -> None:
    """Count how often each token meets each position and label. One run's tokens mean nothing to another."""
    problem = as_column_problem(row["input"], row["target"])
    # The labels go with the slots only if the target is the padded answer and nothing else.
    labels = problem.labels(naming) if problem and len(row["slots"]) == len(problem.answer) else []
    for position, token in enumerate(row["slots"]):
        if token is None:
            continue
        paired = {_POSITION: str(position)}
        if labels:
            paired[_AFTER] = labels[position]
        if labels and position:
            paired[_BEFORE] = labels[position - 1]
        measures.counts["tokens"].update((split, pairing, token, value) for pairing, value in paired.items())


def section(summary: pd.DataFrame, results: StudyResults, diagnostic: str) -> Section:
    part = Section("Abstraction tokens")
    if summary.empty:
        return part
    shown = held_out(summary)
    tokens = counts_by_run(results, diagnostic, "tokens", ["split", "pairing", "token", "value", "count"])
    tokens["seen"] = tokens.groupby([*_RUN, "split", "pairing", "token"])["count"].transform("sum")
    tokens["share"] = tokens["count"] / tokens["seen"]
    swaps = counts_by_run(results, diagnostic, "swaps", ["position", "old", "new", "effect", "rows"])
    common = held_out(tokens[(tokens["seen"] >= _FEWEST_SEEN) & (tokens["pairing"] != _POSITION)])
    purity = _purity(common)
    edits = {(_EDIT, edit): edit for edit in _EDITS}
    fixes = {(_FIXED, place): f"slot {place}" for place in shown[shown["measure"] == _FIXED]["value"]}
    edit_note = (
        "Read in one teacher-forced pass. "
        "Knockout replaces the tokens with a placeholder that the model was never trained to read, "
        "so a drop in accuracy may only mean that the input is unfamiliar."
    )
    swap_note = "On add_C4-C6 and sub_B3-B5. The search knows the answer. Slot 0 stands before the overflow digit."
    tables = [
        measure_table(FAMILY, "Exact match (%) with the slots edited", shown, edits, [edit_note]),
        measure_table("abstraction_swaps", "Errors (%) that some single swap fixes", shown, fixes, [swap_note]),
        _purity_table(purity),
        _by_label(common[common["pairing"] == _AFTER]),
    ]
    part.tables = [table for table in tables if table.rows]
    part.charts = _heat_map(common[common["pairing"] == _AFTER])
    part.numbers = {
        FAMILY: summary,
        "abstraction_tokens": tokens,
        "abstraction_swaps": swaps,
        "abstraction_purity": purity,
    }
    return part


def _purity(tokens: pd.DataFrame) -> pd.DataFrame:
    keys = ["split", *_RUN, "pairing"]
    rows = []
    for key, own in tokens.groupby(keys, sort=False):
        top = own.loc[own.groupby("token")["share"].idxmax()]
        blind = own.groupby("value")["count"].sum().max()
        slots = own["count"].sum()
        rows.append([*key, len(top), (top["share"] >= _PURE).sum(), top["count"].sum() / slots, blind / slots])
    return pd.DataFrame(rows, columns=[*keys, "tokens", "pure_tokens", "purity", "commonest_label"])


def _purity_table(purity: pd.DataFrame) -> Table:
    rows = [
        [*map(str, others), percent(share), percent(blind)] for *others, share, blind in purity.itertuples(index=False)
    ]
    header = ["split", *_RUN, "pairing", "tokens", f"{_PURE:.0%} pure", "purity (%)", "commonest label (%)"]
    note = (
        f"Of tokens seen {_FEWEST_SEEN} times or more. Purity is the share of slots that have their token's top label."
    )
    return Table("abstraction_purity", "How well tokens tell sub-tasks apart", header, rows, 4, [note])


def _by_label(tokens: pd.DataFrame) -> Table:
    keys = ["split", *_RUN, "token", "seen"]
    shares = tokens.pivot_table("share", keys, "value", fill_value=0)
    rows = [[*map(str, key), *map(percent, line)] for key, line in zip(shares.index, shares.to_numpy(), strict=True)]
    return Table("abstraction_tokens", "The label (%) of the digit after each token", [*keys, *shares.columns], rows, 3)


def _heat_map(tokens: pd.DataFrame) -> Iterator[Chart]:
    """Each model's first seed, on its last split."""
    panels = [
        own[(own["seed"] == own["seed"].iloc[0]) & (own["split"] == own["split"].iloc[-1])]
        for _, own in tokens.groupby("model", sort=False)
    ]
    if not 0 < len(panels := [own for own in panels if own["token"].nunique() > 1]) <= _MOST_DRAWN:
        return
    split = current_look().names.split(panels[0]["split"].iloc[0])
    caption = f"The sub-task of the digit that follows each abstraction token, on {split}."
    yield Chart("abstraction_tokens", caption, partial(_draw_tokens, panels), pd.concat(panels))


def _draw_tokens(panels: list[pd.DataFrame]) -> Figure:
    sizes = [own["token"].nunique() + 4 for own in panels]
    figure = new_figure(0.5 + _LINE_INCHES * sum(sizes), {})
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=sizes)[:, 0]
    for axes, own, size in zip(grid, panels, sizes, strict=True):
        shares = own.pivot_table("share", "token", "value", fill_value=0)
        draw_shares(axes, shares, (figure.get_figwidth() - 1, _LINE_INCHES * size))
        model = current_look().names.model(own["model"].iloc[0])
        axes.set(title=f"{model}, seed {own['seed'].iloc[0]}", ylabel="Token", xlabel="Sub-task")
    figure.colorbar(SHADES, ax=list(grid), label="Share of the token's slots (%)", aspect=35)
    return figure
