"""The tables and figures of each analysis."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.axes import Axes

from compgen.analysis.attention import AttentionMap
from compgen.analysis.probing import CONTROLS
from compgen.evaluation.hooks import CROSS
from compgen.report.plots.facets import line_panels
from compgen.report.plots.style import Chart, current_look, new_figure
from compgen.report.section import Section
from compgen.report.tables import Table, percent, signed, signed_range
from generator.common.errors import excerpt

_HEADS_ACROSS = 4
_MOST_LABELS = 48
_SHOWN = {" ": "␣", "\n": "↵", "<start>": "▸", "<end>": "◂"}


def probe_section(rows: pd.DataFrame, source: str) -> Section:
    def number(value: float) -> str:
        return "-" if pd.isna(value) else f"{value:.2f}"

    lines = [
        [
            *(row["target"], row["probe"], row["layer"], number(row["score"])),
            f"{number(row['low'])} to {number(row['high'])}",
            *(number(row[control]) for control in CONTROLS),
            "yes" if row["beats_controls"] else "no",
        ]
        for row in rows.to_dict("records")
    ]
    header = ["target", "probe", "layer", "score", "95% interval", *(name.replace("_", " ") for name in CONTROLS)]
    notes = [
        f"Accuracy, or R squared for log size, on whole expressions of {source} that the probe never saw.",
        "A probe beats all if its paired interval is above each control's score, uncorrected for the number of probes.",
    ]
    table = Table("probes", "What can be read from each layer", [*header, "beats all"], lines, 3, notes)
    return Section("Probes", [table], _probe_charts(rows), {"probes": rows})


def _probe_charts(rows: pd.DataFrame) -> Iterator[Chart]:
    for kind, own in rows.groupby("probe", sort=False):
        series = [own.assign(features="trained", mean=own["score"])]
        series += [
            own.assign(features=name.replace("_", " "), mean=own[name], low=None, high=None) for name in CONTROLS
        ]
        drawn = pd.concat(series)[["target", "layer", "features", "mean", "low", "high"]]
        figure = line_panels(
            drawn, "layer", "features", "target", ("", "Score"), width="page", is_share=False, across=3
        )
        figure.axes[0].set_ylim(-0.25, 1.05)
        caption = (
            f"The {kind} probes, with 95% intervals over expressions, and their controls. The scale ends at -0.25."
        )
        yield Chart(f"probes_{kind}", caption, figure, drawn)


def attention_section(examples: Sequence[Sequence[AttentionMap]]) -> Section:
    charts = (
        _attention_chart(f"attention_{number}_{each.kind}", each)
        for number, maps in enumerate(examples, 1)
        for each in maps
    )
    return Section("Attention", charts=charts)


def _attention_chart(name: str, shown: AttentionMap) -> Chart:
    layers, heads, queries, keys = shown.weights.shape
    across = min(heads, _HEADS_ACROSS)
    lines = math.ceil(layers * heads / across)
    page = current_look().style.inches("page")
    side = min((page - 0.9) / across, 0.6 + 0.09 * keys)
    height = max(side * queries / keys, min(0.1 * queries, side))
    figure = new_figure(lines * (height + 0.32) + 0.35, {}, min(across * side + 1.2, page))
    grid = figure.subplots(lines, across, squeeze=False).flatten()
    for index, (axes, weights) in enumerate(zip(grid, shown.weights.flatten(0, 1), strict=False)):
        image = axes.imshow(weights.numpy(), cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        axes.set_title(f"layer {index // heads + 1}, head {index % heads + 1}", fontsize=6.5, pad=2)
        _label_tokens(
            axes, shown.keys if index >= layers * heads - across else [], [] if index % across else shown.queries, side
        )
    for axes in grid[layers * heads :]:
        axes.remove()
    figure.colorbar(image, ax=list(grid[: layers * heads]), label="Weight", aspect=10 + 8 * lines, pad=0.01)
    kind = "Cross-attention" if shown.kind == CROSS else f"The {shown.kind}'s self-attention"
    caption = (
        f"{kind} as the model reads {excerpt(shown.input)} and writes {excerpt(shown.output)}. "
        "Each line is one token looking at those across; ▸ starts the output."
    )
    return Chart(name, caption, figure, shown.frame())


def _label_tokens(axes: Axes, keys: list[str], queries: list[str], inches: float) -> None:
    axes.grid(False)
    size = min(max(80 * inches / min(axes.images[0].get_size()[1], _MOST_LABELS), 3), 6.5)
    for axis, tokens in ((axes.xaxis, keys), (axes.yaxis, queries)):
        step = math.ceil(len(tokens) / _MOST_LABELS) or 1
        labels = [_SHOWN.get(token, token) for token in tokens]
        turn = 90 * (axis is axes.xaxis and any(len(label) > 1 for label in labels))
        axis.set_ticks(range(0, len(tokens), step), labels[::step], fontsize=size, rotation=turn)
    axes.tick_params(length=0, pad=1.5)


def ablation_section(rows: pd.DataFrame, source: str) -> Section:
    lines = [
        [
            *(row.kind, str(row.layer), str(row.head), row.ablation),
            *(signed(row.change, 1, 3), signed_range(row.low, row.high, 1, 3), percent(row.accuracy)),
        ]
        for row in rows.sort_values("change").itertuples()
    ]
    first = rows.iloc[0]
    note = (
        f"On {first['n']} rows of {source}, teacher-forced. Intact, the true target has a log-likelihood of "
        f"{first['intact_log_likelihood']:.3f}, and {percent(first['intact_accuracy'])}% are right. "
        "The intervals cover rows."
    )
    header = ["attention", "layer", "head", "ablation", "change (nats)", "95% interval", "right (%)"]
    table = Table("ablation", "Removing one head, most harmful first", header, lines, 4, [note])
    return Section("Head ablation", [table], _ablation_chart(rows), {"ablation": rows})


def _ablation_chart(rows: pd.DataFrame) -> Iterator[Chart]:
    drawn = rows.assign(mean=rows["change"], site=rows["kind"] + ", layer " + rows["layer"].astype(str))
    labels = "Head", "Change in log-likelihood"
    figure = line_panels(drawn, "head", "ablation", "site", labels, is_share=False, joined=False)
    yield Chart("ablation", "The effect of removing each head, with 95% intervals over rows.", figure, rows)


def patching_section(rows: pd.DataFrame, source: str) -> Section:
    lines = [[row.layer, row.part, signed(row.restored), signed_range(row.low, row.high)] for row in rows.itertuples()]
    note = (
        f"On {rows['n'].iloc[0]} rows of {source}. Altering one operand costs the original target "
        f"{rows['gap'].iloc[0]:.2f} nats; this is the share that the original's activations bring back."
    )
    header = ["layer", "patched", "restored (%)", "95% interval"]
    table = Table("patching", "Patching activations from the original problem", header, lines, 2, [note])
    return Section("Activation patching", [table], _patching_chart(rows), {"patching": rows})


def _patching_chart(rows: pd.DataFrame) -> Iterator[Chart]:
    drawn = rows.assign(mean=100 * rows["restored"], low=100 * rows["low"], high=100 * rows["high"])
    figure = line_panels(drawn, "layer", "part", None, ("Patched at", "Log-likelihood restored (%)"), is_share=False)
    yield Chart(
        "patching", "Where the altered operand's effect is carried, with 95% intervals over rows.", figure, rows
    )
