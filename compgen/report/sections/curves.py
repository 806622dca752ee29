"""Figures of the runs' histories."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from compgen.report.plots.facets import describe_marks, line_panels, set_accuracy_range
from compgen.report.plots.style import GREY, Chart, current_look, hue_styles, legend_handle, new_figure
from compgen.report.results import FinishedRun, StudyResults
from compgen.store.run_folder import WATCHED_COLUMN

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


def watched_chart(watched: pd.DataFrame) -> Iterator[Chart]:
    """Yield the figure of `watched_splits`, unless it is empty or would be crowded."""
    if 0 < max(watched["split"].nunique(), watched["model"].nunique()) <= _MOST_DRAWN:
        draw = partial(line_panels, watched, "epoch", "model", "split", ("Epoch", "Accuracy (%)"))
        caption = (
            "Held-out accuracy over training, on a sample of each split. Nothing is chosen by it. "
            + describe_marks(watched)
        )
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
    import seaborn as sns

    names = current_look().names
    styles = hue_styles("model", list(numbers["model"]))
    legend = {names.model(model): legend_handle(**style) for model, style in styles.items()}
    legend["Training"] = legend_handle(color=GREY, linestyle="--")
    if "val_loss" in numbers:
        legend["Validation"] = legend_handle(color=GREY)
    figure = new_figure(2.9, legend, "page" if len(styles) > _MOST_IN_A_COLUMN else "column")
    loss_axes, accuracy_axes = figure.subplots(2, 1, sharex=True)
    palette = {model: style["color"] for model, style in styles.items()}
    for axes, measure, scale in ((loss_axes, "loss", 1), (accuracy_axes, "accuracy", 100)):
        columns = [column for column in (f"train_{measure}", f"val_{measure}") if column in numbers]
        points = numbers.melt(["model", "seed", "epoch"], columns).dropna()
        if points.empty:
            continue
        sns.lineplot(
            points.assign(value=scale * points["value"]),
            x="epoch",
            y="value",
            hue="model",
            style="variable",
            units="seed",
            estimator=None,
            palette=palette,
            dashes={f"train_{measure}": (3, 1.5), f"val_{measure}": ""},
            linewidth=0.8,
            legend=False,
            ax=axes,
        )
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
