"""report.html in Chromium, on a laptop and on a phone."""

import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from helpers import read_jsonl, run_folder, write
from reports import element_text

import compgen
from generator.formats import FORMATS

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")]
LAPTOP = {"width": 1366, "height": 768}
PHONE = {"width": 390, "height": 720}
MARKUP = "<i>$a_b%</i></script>"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a report, and fails if it then raises an error or asks the network for anything."""
    troubles = []
    pages = []

    def open_page(report, viewport=LAPTOP):
        page = browser.new_page(viewport=viewport, offline=True)
        pages.append(page)
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or troubles.append(request.url))
        page.goto(report.html.resolve().as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert troubles == []


@pytest.fixture(scope="module")
def seeded(smoke, tmp_path_factory):
    """`smoke` with a second seed, and the attention of one run."""
    out = shutil.copytree(smoke.folder, tmp_path_factory.mktemp("seeded") / "out")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COMPGEN_EXECUTOR", "inline")
        patch.setattr("compgen.report.plots.style.Chart.render", lambda chart, kind: b"")
        report = compgen.run_study("smoke", out, overrides={"seeds": [0, 1]}, device="cpu", quiet=True)
    compgen.analyze(run_folder(out, "transformer"), only="attention", split="test", rows=8, device="cpu", quiet=True)
    return report


def listed(page, column=1):
    return page.locator(f"#browse-rows td:nth-child({column})").all_text_contents()


def chosen(page):
    return page.evaluate("document.querySelector('tr.chosen').sectionRowIndex")


def test_the_first_screen_has_the_task_the_headline_and_the_main_figure(seeded, visit):
    page = visit(seeded)
    for selector in ("nav", "#task", "#headline", ".opening img", "#main-table table"):
        box = page.locator(selector).bounding_box()
        assert box["y"] + box["height"] <= LAPTOP["height"], selector
    assert "±" in page.inner_text("#main-table")
    assert "faint dots" in page.inner_text(".opening figcaption")


def test_every_figure_and_table_links_to_its_files(seeded, visit):
    page = visit(seeded)
    targets = page.eval_on_selector_all(".files a", "links => links.map(link => link.href)")
    assert [target for target in targets if not Path(unquote(urlparse(target).path)).is_file()] == []
    assert page.locator("figure").count() == page.locator("figure a:text-is('PDF')").count()
    assert any("analysis/figures/attention" in target for target in targets)
    page.click(".opening figure a:text-is('PNG')")
    assert page.url.endswith("figures/accuracy_by_split.png")


def test_the_commands_repeat_the_analysis_too(seeded):
    run = run_folder(seeded.folder, "transformer").name
    assert element_text(seeded, "commands").splitlines() == [
        "python -m compgen run study.yaml --out again/out",
        f"python -m compgen analyze again/out/runs/{run} --only attention --split test --rows 8",
    ]


def test_after_back_the_rows_are_those_of_the_menus(seeded, visit):
    page = visit(seeded)
    page.select_option("#browse-run", label="Transformer, seed 1")
    page.select_option("#browse-split", label="OOD")
    page.click(".opening figure a:text-is('PNG')")
    page.go_back()
    (predictions,) = seeded.folder.glob("runs/transformer-seed1-*/predictions.jsonl")
    rows = [row for row in read_jsonl(predictions) if row["split"] == "ood"][:25]
    assert page.locator(".filters option:checked").all_text_contents()[:2] == ["Transformer, seed 1", "OOD"]
    assert listed(page) == [row["input"] for row in rows]
    assert listed(page, 3) == [row["prediction"] for row in rows]


def test_show_more_and_the_keyboard_keep_the_place(seeded, visit):
    page = visit(seeded)
    page.select_option("#browse-split", label="Train")
    page.click("#browse-rows tr:nth-child(4)")
    page.click("#browse-more")
    assert (chosen(page), len(listed(page))) == (3, 100)
    page.focus("tr.chosen")
    page.keyboard.press("ArrowDown")
    assert chosen(page) == 4
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert chosen(page) == 100


def test_a_laptop_shows_every_column_under_a_fixed_header(seeded, visit):
    page = visit(seeded, {**LAPTOP, "height": 300})
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.eval_on_selector_all(".scroll", "all => all.every(each => each.scrollWidth <= each.clientWidth)")
    table = page.locator("details:has(summary:text-is('Accuracy (%) by operator')) .scroll")
    assert table.evaluate("each => (each.scrollTop = 100, each.scrollTop)") == 100
    assert table.locator("th").first.bounding_box()["y"] == table.bounding_box()["y"]


def cut_cells(page):
    """The texts of the tables' cells that lie partly outside the screen."""
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    page.evaluate("new Promise(done => setTimeout(() => requestAnimationFrame(done), 200))")
    return page.eval_on_selector_all(
        ".scroll td",
        "cells => cells.filter(cell => cell.getBoundingClientRect().right > innerWidth).map(cell => cell.textContent)",
    )


def printed_text(page):
    page.pdf(path="printed.pdf", format="A4")
    return subprocess.run(["pdftotext", "-raw", "printed.pdf", "-"], capture_output=True, text=True, check=True).stdout


def test_a_phone_cuts_no_number_and_enlarges_a_figure(seeded, visit):
    page = visit(seeded, PHONE)
    assert cut_cells(page) == []
    cell = page.locator(".wrapped td.n").first
    assert cell.evaluate("cell => getComputedStyle(cell, '::before').content") not in ("none", '""')
    page.click(".opening .zoom")
    assert page.locator(".opening img").bounding_box()["width"] > 2 * PHONE["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.keyboard.press("Escape")
    assert page.locator(".opening img").bounding_box()["width"] < PHONE["width"]


def test_print_has_every_number_hash_and_command(seeded, visit):
    page = visit(seeded)
    cells = page.eval_on_selector_all(".scroll td.n", "cells => cells.map(cell => cell.textContent)")
    text = printed_text(page)
    assert Counter(word for cell in cells for word in cell.split()) - Counter(text.split()) == Counter()
    hashes = [
        line.split()[0] for line in (seeded.folder / "data/CHECKSUMS.txt").read_text().splitlines() if ".jsonl" in line
    ]
    for wanted in (*hashes, *element_text(seeded, "commands").splitlines()):
        assert "".join(wanted.split()) in "".join(text.split())
    assert page.locator("details:not([open])").count() > 0


def test_a_sweep_with_a_failed_run(visit, no_figures, in_process):
    changes = {"train.epochs": 2, "train.clip": None, "sweep": {"train.lr": [1e-2, 2e-2, 1e30]}}
    report = compgen.run_study("smoke", "out", overrides=changes, device="cpu", quiet=True)
    assert report.unfinished
    page = visit(report, PHONE)
    assert "best on the validation split" in page.inner_text("#headline")
    assert any("diverged" in text for text in page.locator("body > .caution").all_text_contents())
    assert page.locator("#browse-run option").count() == report.results["run"].nunique()
    assert cut_cells(page) == []
    assert "diverged" in printed_text(page)


def test_the_address_keeps_the_filters_and_leads_to_every_row(seeded, visit):
    page = visit(seeded)
    page.select_option("#browse-split", label="OOD")
    page.select_option("#browse-result", label="wrong")
    before = listed(page)
    page.click("nav a:text-is('Methods')")
    page.goto(page.url)
    page.reload()
    assert listed(page) == before
    file = Path(unquote(urlparse(page.evaluate("document.querySelector('#browse-count a').href")).path))
    wrong = [row for row in read_jsonl(file) if row["split"] == "ood" and not row["correct"]]
    assert f"All {len(wrong)} matching rows are listed" in page.inner_text("#browse-count")


def test_a_long_trace_is_whole_and_its_first_mistake_is_marked(stored, visit, no_figures, monkeypatch):
    problem = compgen.Problem("((((87 * 69) * 78) - (96 * 57)) + 1)", "462763")
    *rounds, last_step, _ = FORMATS.parse("rewriting").text(problem).split("\n")
    wrong = last_step.replace("462763", "462764")
    trace = "\n".join([*rounds, wrong, "462764"])
    assert trace.index(wrong) > 600
    out = shutil.copytree(stored / "finished/architectures", Path("out"))
    path = run_folder(out, "rewriter") / "predictions.jsonl"
    rows = read_jsonl(path)
    rows[-1] |= {"input": problem.input, "target": problem.answer, "output": trace, "fault": "solving +"}
    write(path, "".join(json.dumps(row) + "\n" for row in rows))
    monkeypatch.setattr("compgen.store.run_folder.RunFolder.state", lambda *_, **__: ("finished", ""))
    page = visit(compgen.build_report(out))
    page.select_option("#browse-run", label="Rewriter, seed 0")
    page.click("#browse-rows tr:last-child")
    assert page.locator("ol.output li").all_text_contents() == trace.split("\n")
    assert page.locator("mark").all_text_contents() == [wrong]
    assert "Each numbered line is one round" in page.inner_text("#browse-detail")


def test_the_filters_and_a_users_text(smoke, visit, no_figures, in_process):
    rows = [f"((1 + {number}) * -2),{-2 - 2 * number},{MARKUP if number % 2 else '=1'}" for number in range(8)]
    write("odd.csv", "\n".join(["input,output,group", *rows, *(f"{MARKUP}{number},1,x" for number in range(8))]))
    splits = {name: str(smoke.folder / f"data/{name}.jsonl") for name in ("train", "val", "test")}
    changes = {"data": {"task": "files", "splits": {**splits, "odd": "odd.csv"}}, "format.extra_characters": MARKUP}
    changes |= {"name": MARKUP, "models": {MARKUP: {"arch": "lstm", "hidden": 8}}}
    report = compgen.run_study("smoke", "out", overrides=changes, device="cpu", quiet=True)
    test = [row for row in read_jsonl(next(Path("out").glob("runs/*/predictions.jsonl"))) if row["split"] == "test"]
    page = visit(report, PHONE)
    page.click("#browse-more")
    assert listed(page) == [row["input"] for row in test]
    page.select_option("#browse-result", label="right")
    assert listed(page) == [row["input"] for row in test if row["correct"]]
    page.select_option("#browse-result", label="wrong")
    page.select_option("#browse-slice", label="operator: *")
    assert listed(page) == [row["input"] for row in test if not row["correct"] and "*" in row["input"]] != []
    page.select_option("#browse-result", label="all")
    page.select_option("#browse-split", label="Odd")
    page.select_option("#browse-slice", label="all")
    assert listed(page)[-1] == f"{MARKUP}7"
    page.click("#browse-rows tr:nth-child(4)")
    assert page.locator("#browse-detail text").all_text_contents() == ["1", "3", "+ → 4", "-2", "× → -8"]
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.inner_text("h1") == MARKUP
    assert page.locator("i").count() == 0
