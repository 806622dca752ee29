"""Display names, the `style:` key, and figures in Python."""

import matplotlib
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from reports import markdown_rows, redeclare

import compgen
from compgen.config.load import load_study
from compgen.config.schema import Style
from compgen.report.names import Names
from compgen.report.plots.style import Chart, paper_style
from compgen.store.study_folder import IndexedRun

STYLE = {
    "models": {"lstm": "Ours"},
    "splits": {"ood": "Longer"},
    "labels": {"ops": "Size"},
    "model_order": ["transformer"],
    "split_order": ["ood"],
}


def names_of(*models, swept=None, **style):
    return Names(Style(**style), [IndexedRun(model, model, "lstm", 0, swept or {}, "data") for model in models])


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.parametrize(
    ("model", "shown"),
    [("lstm", "LSTM"), ("rope-slow", "RoPE-slow"), ("my_model", "My model"), ("myNet", "myNet"), ("a/gpt2", "a/GPT-2")],
)
def test_models_are_respelled(model, shown):
    assert names_of(model).model(model) == shown


@pytest.mark.parametrize(
    ("split", "shown"), [("val", "Validation"), ("ood", "OOD"), ("ood_ops4", "4 operators"), ("digits1", "1 digit")]
)
def test_splits_are_respelled(split, shown):
    assert names_of().split(split) == shown


def test_two_models_never_share_a_display_name():
    names = names_of("lstm", "other", models={"other": "LSTM"})
    assert [names.model("lstm"), names.model("other")] == ["LSTM (lstm)", "LSTM (other)"]


def test_a_swept_model_is_named_after_the_model():
    assert names_of("lstm", swept={"train.lr": "0.1"}).model("lstm, lr=0.1") == "LSTM, lr=0.1"


@pytest.mark.parametrize(
    ("style", "message"),
    [
        ({"venue": "nature"}, "style.venue"),
        ({"accuracy_range": [100, 0]}, "lower end first"),
        ({"models": {"lstm": "A", "transformer": "A"}}, "two are called 'A'"),
        ({"fontsize": 9}, "font_size"),
    ],
)
def test_a_bad_style_is_refused(style, message):
    with pytest.raises(compgen.InputError, match=message):
        load_study("smoke", {"style": style})


def test_a_style_trains_nothing_and_changes_no_csv_file(smoke, smoke_copy, blank_figures):
    report = compgen.run_study("smoke", smoke_copy, overrides={"style": STYLE}, device="cpu", quiet=True)
    for path in [smoke.folder / "results.csv", *smoke.folder.glob("tables/*.csv"), *smoke.folder.glob("figures/*.csv")]:
        assert (smoke_copy / path.relative_to(smoke.folder)).read_bytes() == path.read_bytes(), path.name
    rows = markdown_rows(report.folder / "tables/accuracy_by_ops.md")
    assert rows[0][:3] == ["Split", "Size", "Model"]
    assert [row[:3] for row in rows[1:3]] == [["Longer", "3", "Transformer"], ["Longer", "3", "Ours"]]


def test_a_figure_in_python_has_the_names_sizes_and_numbers(smoke):
    figure = smoke.figure("accuracy_by_split", **STYLE, venue="acl", height=1.8, accuracy_range=[0, 50], font_size=9)
    (axes,) = figure.axes
    assert list(figure.get_size_inches()) == [3.03, 1.8]
    assert axes.get_ylim() == (0, 50)
    assert legend_of(figure)[:2] == ["Transformer", "Ours"]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["Longer", "Train", "Validation", "Test"]
    assert {text.get_fontsize() for text in figure.findobj(Text) if text.get_text()} == {9}
    overall = smoke.summary.query("slice == 'all'").set_index(["model", "split"])
    handles = figure.legends[0].legend_handles
    for model, handle in zip(["transformer", "lstm"], handles, strict=False):
        expected = 100 * overall.loc[model].loc[["ood", "train", "val", "test"], ["accuracy", "low", "high"]]
        (line,) = [line for line in axes.lines if line.get_color() == handle.get_color()]
        bars = {bar[0, 0]: list(bar[:, 1]) for bar in axes.collections[0].get_segments()}
        assert list(line.get_ydata()) == pytest.approx(list(expected["accuracy"]))
        assert [bars[x] for x in line.get_xdata()] == expected[["low", "high"]].to_numpy().tolist()


def test_the_callers_settings_overrule_the_study_but_not_the_arguments(smoke):
    mine = {"font.size": 12, "font.family": "serif", "axes.prop_cycle": matplotlib.cycler(color=["red", "green"])}
    with matplotlib.rc_context(mine):
        before = dict(matplotlib.rcParams)
        figure = compgen.load_figure(smoke.folder, "accuracy_by_ops", font="DejaVu Sans")
        assert dict(matplotlib.rcParams) == before
    (axes,) = figure.axes
    assert axes.get_xticklabels()[0].get_fontsize() == 12
    assert axes.xaxis.label.get_fontfamily()[0] == "DejaVu Sans"
    assert [line.get_color() for line in axes.lines] == ["red", "green"]
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_an_unknown_figure_gets_a_suggestion(smoke):
    assert "accuracy_by_ops" in smoke.figures
    with pytest.raises(compgen.InputError, match="accuracy_by_ops"):
        smoke.figure("acuracy_by_ops")


def test_a_misspelt_model_and_a_missing_font_are_mentioned(smoke_copy, blank_figures):
    report = redeclare(smoke_copy, style={"models": {"lstn": "A"}, "font": "No Such Font"})
    assert "style.models has 'lstn', which this study does not. Did you mean 'lstm'" in report.text
    assert "The font 'No Such Font' is not installed" in report.text
    assert "No Such Font&#39; is not installed" in report.html.read_text()


def test_a_character_that_the_font_lacks_comes_from_another():
    with paper_style():
        figure = Figure()
        figure.text(0, 0, "Լ")  # Armenian, which DejaVu Sans has and STIX lacks
        chart = Chart("name", "caption", figure, None)
        chart.draw()
    assert not chart.missing


def test_a_character_that_no_font_has_gets_a_warning(smoke):
    rare = "\U0002ebe0"  # a Chinese character that hardly any font has
    with pytest.warns(UserWarning, match=f"fonts lack the characters {rare}"):
        smoke.figure("generalization_gap", models={"lstm": rare})


def test_a_notebook_shows_the_headline_the_figure_and_the_table(smoke):
    shown = smoke._repr_html_()
    for part in ("<strong>", "data:image/png;base64,iVBOR", "<table>", "Transformer"):
        assert part in shown
