"""The figures of accuracy and of training that every report has."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from compgen.metrics.slices import ALL, LENGTHS, REAL_DIVISION, value_order
from compgen.report.names import listed
from compgen.report.plots.facets import describe_marks, dot_panels, line_panels, set_accuracy_range
from compgen.report.plots.heatmap import heat_map
from compgen.report.plots.style import GREY, Chart, current_look, hue_styles, legend_handle, new_figure
from compgen.report.results import FinishedRun, StudyResults
from compgen.report.tables import held_out, rows_by
from compgen.store.run_folder import WATCHED_COLUMN
from generator.problem import TEST, TRAIN, is_for_training

ACCURACY_AXIS = "Accuracy (%)"
_PLOTTED_SLICES = ("length", "ops", "depth", "operator", "digits", "carries", "cascade_depth")
_MOST_MODELS = 12
_MOST_PANELS = 9
_MOST_MARKS = 48


def build_charts(summary: pd.DataFrame, runs: Sequence[FinishedRun], published: dict[str, Any]) -> Iterator[Chart]:
    """Yield the figures of accuracy and of training. `published` is the study's `published_curves`."""
    overall = summary[summary["slice"] == ALL]
    yield _by_split(overall)
    # The lines of several tasks would cover one another. The diagnostic `tasks` gives each a panel.
    is_one_task = len({run.entry.swept.get("data.kind") for run in runs}) <= 1
    if summary["model"].nunique() <= _MOST_MODELS and is_one_task:
        # Lengths say less than a task's own measures of difficulty, so they are drawn where it has none.
        for name in _PLOTTED_SLICES if summary["slice"].isin(_PLOTTED_SLICES).any() else LENGTHS:
            rows = rows_by(name, summary)
            if rows["value"].nunique() > (name == "operator"):  # one operator alone would repeat the splits' figure
                yield from _by_slice(name, rows, overall, runs)
    grids = dict.fromkeys(grid for run in runs for grid in run.summary.slice_counts.grids)
    yield from filter(None, (heat_map(runs, grid) for grid in grids))
    yield from sweep_charts(overall, runs, published)
    yield from _gap(overall)
    if trained := [run for run in runs if len(run.history)]:
        yield training_curves(trained)


def _by_split(rows: pd.DataFrame) -> Chart:
    caption = f"Accuracy on each split. {describe_marks(rows)}"
    splits = held_out(rows)["split"].unique()
    if rows["model"].nunique() > _MOST_MODELS and len(splits) < _MOST_PANELS:
        names = current_look().names
        rows = rows[rows["split"].isin([TRAIN, *splits])]
        dots = rows.assign(panel=rows["split"].map(names.split) + " (%)", mean=rows["accuracy"], is_share=True)
        dots = dots.sort_values("split", key=lambda own: own.map(partial(names.rank, "split")), kind="stable")
        return Chart("accuracy_by_split", caption, partial(dot_panels, dots), rows, is_main=True)
    marks = rows.assign(mean=rows["accuracy"])
    draw = partial(line_panels, marks, "split", "model", None, ("", ACCURACY_AXIS), width=_width_for(rows))
    return Chart("accuracy_by_split", caption, draw, rows, is_main=True)


def _width_for(rows: pd.DataFrame) -> str:
    splits = rows["split"].nunique()
    return "page" if splits > _MOST_PANELS or splits * rows["model"].nunique() > _MOST_MARKS else "column"


def _by_slice(name: str, all_rows: pd.DataFrame, overall: pd.DataFrame, runs: Sequence[FinishedRun]) -> Iterator[Chart]:
    """Splits are never pooled: they share one axis only if no value occurs in two of them."""
    names = current_look().names
    rows = _with_published(held_out(all_rows), overall)
    is_numeric = name != "operator" and bool(rows["value"].str.isdecimal().all())
    has_panels = rows.groupby("value")["split"].nunique().max() > 1
    if has_panels and rows["split"].nunique() > _MOST_PANELS:
        return
    marks = rows.assign(mean=rows["accuracy"])
    if not is_numeric:
        marks["value"] = pd.Categorical(rows["value"], sorted(set(rows["value"]), key=value_order))
    draw = partial(
        line_panels,
        marks,
        "value",
        "model",
        "split" if has_panels else None,
        (names.title(name), ACCURACY_AXIS),
        joined=is_numeric,
        trained=trained_values(runs, name),
    )
    overlap = " A row counts under every operator that it contains." if name == "operator" else ""
    if (rows["value"] == REAL_DIVISION).any():
        overlap += " A real division has no 0, and no divisor or quotient of 1 or -1."
    caption = f"Accuracy by {names.fact(name)}, on {names.splits(rows['split'])}.{overlap} {describe_marks(rows)}"
    yield Chart(f"accuracy_by_{name}", caption, draw, rows)


def trained_values(runs: Sequence[FinishedRun], fact: str) -> set[str]:
    """Return the values of a fact that every model was trained on, in any of its stages."""

    def own(run: FinishedRun | None) -> set[str]:
        if run is None:
            return set()
        rows = [row for row in run.counts if row["slice"] == fact and is_for_training(row["split"])]
        return {row["value"] for row in rows} | own(run.origin)

    by_run = [own(run) for run in runs if run.steps] or list(filter(None, map(own, runs)))
    return set.intersection(*by_run) if by_run else set()


def _gap(overall: pd.DataFrame) -> Iterator[Chart]:
    """For the models that were scored on their training rows."""
    train = overall[overall["split"] == TRAIN].set_index("model")
    scored = held_out(overall)
    scored = scored[scored["model"].isin(train.index)]
    if all(map(is_for_training, scored["split"])):
        return
    gaps = scored[["model", "split"]].copy()
    gaps["by_seed"] = [
        [
            None if before is None or after is None else before - after
            for before, after in zip(train.at[row.model, "by_seed"], row.by_seed, strict=True)
        ]
        for row in scored.itertuples()
    ]
    gaps["gap"] = gaps["model"].map(train["accuracy"]) - scored["accuracy"]
    caption = (
        "The generalization gap: accuracy on the training rows minus that on each held-out split. A small gap means "
        f"little if the model is underfit. {describe_marks(scored[['seeds', 'by_seed']])}"
    )
    yield Chart("generalization_gap", caption, partial(_draw_gap, gaps), gaps)


def _draw_gap(gaps: pd.DataFrame) -> Figure:
    marks = gaps.assign(mean=100 * gaps["gap"])
    marks["by_seed"] = [[100 * gap for gap in by_seed if gap is not None] for by_seed in gaps["by_seed"]]
    labels = "", "Train minus held-out (points)"
    figure = line_panels(marks, "split", "model", None, labels, width=_width_for(gaps), is_share=False)
    figure.axes[0].axhline(0, color="black", linewidth=0.6)
    return figure


def _with_published(rows: pd.DataFrame, overall: pd.DataFrame) -> pd.DataFrame:
    """A split's published figure also belongs to any slice that is the whole split."""
    whole = overall[["model", "split", "n", "published"]]
    return rows.drop(columns="published").merge(whole, how="left", on=["model", "split", "n"])


# Accuracy against a swept number, a line per model.


_MOST_SWEEP_PANELS = 4


def sweep_charts(overall: pd.DataFrame, runs: Sequence[FinishedRun], published: dict[str, Any]) -> Iterator[Chart]:
    """Nothing, unless each swept model has one swept number, and all are of one kind."""
    swept = [run for run in runs if run.entry.swept]
    kinds = {key.rpartition(".")[2] for run in swept for key in run.entry.swept}
    if len(kinds) != 1 or any(len(run.entry.swept) > 1 for run in swept):
        return
    arms = pd.DataFrame(
        [(run.entry.arm, run.entry.model, *run.entry.swept.values(), run.record.training_tokens) for run in swept],
        columns=["model", "line", "swept", "tokens"],
    ).drop_duplicates("model")
    arms["swept"] = pd.to_numeric(arms["swept"], errors="coerce")
    rows = held_out(overall).merge(arms, on="model")
    if arms["swept"].isna().any() or arms["swept"].nunique() < 2 or rows["split"].nunique() > _MOST_SWEEP_PANELS:
        return
    kind = kinds.pop()
    if published.get("against") and {key for run in swept for key in run.entry.swept} != {published["against"]}:
        published = {}
    label = current_look().names.title(next(iter(swept[0].entry.swept)))
    yield _chart("accuracy_by_sweep", rows, "swept", label, published)
    if kind == "rows" and (rows := rows.dropna(subset="tokens"))["line"].nunique() > 1:
        yield _chart("accuracy_by_tokens", rows, "tokens", "Tokens in the training set", {})


def _chart(name: str, rows: pd.DataFrame, x: str, label: str, published: dict[str, Any]) -> Chart:
    curves = published.get("accuracy", {}) if TEST in set(rows["split"]) else {}
    theirs = pd.DataFrame(
        [
            (line, TEST, float(value), share)
            for line, curve in curves.items()
            if line in set(rows["line"])
            for value, share in curve.items()
        ],
        columns=["line", "split", x, "published"],
    )
    ours = rows[["line", "split", x, "seeds", "low", "high"]].assign(mean=rows["accuracy"])
    marks = (pd.concat([ours, theirs]) if len(theirs) else ours).rename(columns={"line": "model"})
    labels = label, "Accuracy (%)"
    draw = partial(line_panels, marks, x, "model", "split", labels, may_be_logarithmic=True, across=1)
    source = f" Dashed lines are from {published['source']}." if len(theirs) else ""
    caption = f"Accuracy against {label.lower()}. {describe_marks(ours)}{source}"
    return Chart(name, caption, draw, pd.concat([rows, theirs]) if len(theirs) else rows, is_main=x == "swept")


# Figures of the runs' histories.


_MOST_DRAWN = 9
_MOST_IN_A_COLUMN = 12


def over_epochs(results: StudyResults, prefix: str, name: str) -> pd.DataFrame:
    """A row per arm, epoch and column that starts with `prefix`; the rest of its heading goes under `name`."""
    rows = [
        (run.entry.arm, column.removeprefix(prefix), *point)
        for run in results.finished
        for column in run.history
        if column.startswith(prefix)
        for point in zip(run.history["epoch"], run.history["step"], run.history[column], strict=True)
    ]
    points = pd.DataFrame(rows, columns=["model", name, "epoch", "step", "mean"]).dropna()
    groups = points.groupby(["model", name, "epoch", "step"], sort=False, as_index=False)
    return groups.agg(seeds=("mean", "size"), mean=("mean", "mean"))


def watched_splits(results: StudyResults) -> pd.DataFrame:
    """Return the accuracy on each held-out split after each epoch, as means over seeds."""
    return over_epochs(results, WATCHED_COLUMN, "split")


def watched_chart(watched: pd.DataFrame, models: Iterable[str]) -> Iterator[Chart]:
    """Yield the figure of `watched_splits`, unless it is empty or would be crowded."""
    if 0 < max(watched["split"].nunique(), watched["model"].nunique()) <= _MOST_DRAWN:
        draw = partial(line_panels, watched, "epoch", "model", "split", ("Epoch", "Accuracy (%)"))
        caption = (
            "Held-out accuracy over training, on a sample of each split. Nothing is chosen by it. "
            + describe_marks(watched)
        )
        if absent := [model for model in models if model not in set(watched["model"])]:
            caption += f" Not scored during training: {listed(map(current_look().names.model, absent))}."
        yield Chart("held_out_over_training", caption, draw, watched)


def training_curves(runs: Sequence[FinishedRun]) -> Chart:
    """Return the figure of loss and accuracy by epoch, for runs that have a history."""
    numbers = pd.concat([run.history.assign(model=run.entry.arm, seed=run.entry.seed) for run in runs])
    has_seeds = len(runs) > numbers["model"].nunique()
    has_dropout = any(run.record.config["model"].get("dropout") for run in runs)
    caption = f"Training curves{', with a line for each seed' if has_seeds else ''}."
    if "val_loss" in numbers:
        caption += " The mark is the checkpoint that was scored."
    caption += f" Training values are teacher-forced means over each epoch{', with dropout on' if has_dropout else ''}."
    return Chart("training_curves", caption, partial(_draw_training, runs, numbers), numbers)


def _draw_training(runs: Sequence[FinishedRun], numbers: pd.DataFrame) -> Figure:
    names = current_look().names
    styles = hue_styles("model", list(numbers["model"]))
    legend = {names.model(model): legend_handle(**style) for model, style in styles.items()}
    legend["Training"] = legend_handle(color=GREY, linestyle="--")
    if "val_loss" in numbers:
        legend["Validation"] = legend_handle(color=GREY)
    figure = new_figure(2.9, legend, "page" if len(styles) > _MOST_IN_A_COLUMN else "column")
    loss_axes, accuracy_axes = figure.subplots(2, 1, sharex=True)
    for axes, measure, scale in ((loss_axes, "loss", 1), (accuracy_axes, "accuracy", 100)):
        for (model, _), own in numbers.groupby(["model", "seed"], sort=False):
            for column, line in ((f"train_{measure}", (0, (3, 1.5))), (f"val_{measure}", "-")):
                if column in own and own[column].notna().any():
                    colour = styles[model]["color"]
                    axes.plot(own["epoch"], scale * own[column], color=colour, linestyle=line, linewidth=0.8)
        for run in runs:
            if f"val_{measure}" in run.history:
                is_best = run.record.train.select == "best"
                scored = run.history.iloc[(run.record.best_epoch or 0) - 1 if is_best else -1]
                axes.plot(scored["epoch"], scale * scored[f"val_{measure}"], **styles[run.entry.arm])
    loss_axes.set(xlabel="", ylabel="Loss", ylim=(0, None))
    accuracy_axes.set(xlabel="Epoch", ylabel="Accuracy (%)")
    set_accuracy_range([accuracy_axes], accuracy_axes.dataLim.y1)
    accuracy_axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    figure.align_ylabels()
    return figure
