"""The tables and figures of each analysis."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import matplotlib
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from compgen.analysis.hooks import CROSS
from compgen.analysis.interventions import AttentionMap
from compgen.analysis.probing import CONTROLS, LOG_SIZE
from compgen.report.plots.facets import line_panels, set_y_range
from compgen.report.plots.style import Chart, characters_in, current_look, new_figure
from compgen.report.tables import Table, percent, signed, signed_range
from compgen.report.writer import Section
from generator.common.errors import excerpt

_HEADS_ACROSS = 4
_CONTROLS_NOTE = (
    "Each control is the same probe, with something taken away. Untrained: on freshly initialised weights. Shuffled: "
    "fitted to labels in a random order. No model: on the token, its position and the prompt's length alone. "
    "Majority: always the commonest label, or the mean."
)
_TARGETS_NOTE = (
    "Depth is the number of open brackets at a token, and position its place. The value is that of the last bracket "
    "closed, or of the whole expression at its last token."
)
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
        f"The score is accuracy, or R² for log size, on whole expressions of {source} that the probe never saw.",
        _TARGETS_NOTE,
        _CONTROLS_NOTE,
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
        caption = (
            f"What {kind} probes read from each layer, with 95% confidence intervals over expressions. "
            f"{_TARGETS_NOTE} {_CONTROLS_NOTE} Scores under -0.25 are off the scale."
        )
        yield Chart(f"probes_{kind}", caption, partial(_draw_probes, drawn), drawn)


def _draw_probes(rows: pd.DataFrame) -> Figure:
    marks = rows.assign(features=rows["features"].str.capitalize(), target=rows["target"].str.capitalize())
    figure = line_panels(marks, "layer", "features", "target", ("Layer", ""), width="page", is_share=False, across=3)
    set_y_range(figure.axes, (-0.25, 1.05))
    for axes, target in zip(figure.axes, rows["target"].unique(), strict=True):
        axes.set_ylabel("R²" if target == LOG_SIZE else "Accuracy")
    return figure


def attention_section(examples: Sequence[Sequence[AttentionMap]]) -> Section:
    charts = (
        _attention_chart(f"attention_{number}_{each.kind}", each)
        for number, maps in enumerate(examples, 1)
        for each in maps
    )
    return Section("Attention", charts=charts)


def _attention_chart(name: str, shown: AttentionMap) -> Chart:
    kind = "Cross-attention" if shown.kind == CROSS else f"The {shown.kind}'s self-attention"
    result = ", which is right" if shown.correct else f", which is wrong: the answer is {excerpt(shown.answer)}"
    result = result if shown.answer else ""
    caption = (
        f"{kind} as the model reads {excerpt(shown.input)} and writes {excerpt(shown.output)}{result}. "
        "Each row shows how much one token attends to each of those across. ▸ starts the output, and ␣ is a space."
    )
    return Chart(name, caption, partial(_draw_attention, shown), shown.frame())


def _draw_attention(shown: AttentionMap) -> Figure:
    """Panels are large enough to label every token, as far as the page allows."""
    layers, heads, queries, keys = shown.weights.shape
    page = current_look().style.inches("page")
    line = matplotlib.rcParams["font.size"] / 72
    room = page - 1.2  # what the labels and the colour bar leave
    is_turned = any(len(_SHOWN.get(token, token)) > 1 for token in shown.keys)
    token_inches = line if is_turned else 1.15 / characters_in(1)
    across = max(min(heads, _HEADS_ACROSS, int(room / (token_inches * keys))), 1)
    lines = math.ceil(layers * heads / across)
    width = min(room / across, 0.6 + token_inches * keys)
    height = max(min(line * queries, 8 / lines - 0.3), 0.6)
    figure = new_figure(lines * (height + 0.3) + 0.6, {}, across * width + 1.2)
    grid = [figure.add_subplot(lines, across, place + 1) for place in range(layers * heads)]
    for place, (axes, weights) in enumerate(zip(grid, shown.weights.flatten(0, 1), strict=True)):
        image = axes.imshow(weights.numpy(), cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        axes.set_title(f"Layer {place // heads + 1}, head {place % heads + 1}", pad=2)
        axes.grid(False)
        axes.tick_params(length=0, pad=1.5)
        axes.tick_params("x", labelrotation=90 * is_turned)
        _label_tokens(axes.xaxis, shown.keys if place >= len(grid) - across else [], width / token_inches)
        _label_tokens(axes.yaxis, [] if place % across else shown.queries, height / line)
    figure.supxlabel("Token attended to (key)", fontsize="medium")
    figure.supylabel("Attending token (query)", fontsize="medium")
    figure.colorbar(image, ax=grid, label="Attention weight", aspect=10 + 8 * lines, pad=0.01)
    return figure


def _label_tokens(axis: Axis, tokens: list[str], fitting: float) -> None:
    step = max(math.ceil(len(tokens) / fitting - 0.01), 1)
    axis.set_ticks(range(0, len(tokens), step), [_SHOWN.get(token, token) for token in tokens[::step]])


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
    draw = partial(line_panels, drawn, "head", "ablation", "site", labels, is_share=False, joined=False)
    yield Chart("ablation", "The effect of removing each head, with 95% intervals over rows.", draw, rows)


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
    labels = "Patched at", "Log-likelihood restored (%)"
    draw = partial(line_panels, drawn, "layer", "part", None, labels, is_share=False)
    yield Chart("patching", "Where the altered operand's effect is carried, with 95% intervals over rows.", draw, rows)
