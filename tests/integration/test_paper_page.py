"""Figures and tables, typeset as an author would: nothing sticks out, and no text is under 7 points."""

import re
import shutil
import subprocess
from pathlib import Path
from random import Random

import pytest
from guides import follow
from helpers import ROOT, write
from matplotlib.image import imread

import compgen
from compgen.config.load import load_study
from compgen.config.schema import Style

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftohtml")), reason="needs LaTeX and Poppler"),
]
# The page of ACL's style, which has the narrowest columns; and LaTeX's own font, which is wider than Times.
PAGES = {
    "acl": r"\documentclass[11pt,a4paper,twocolumn]{article}\usepackage[margin=2.5cm,columnsep=0.6cm]{geometry}"
    r"\usepackage{times}",
    None: r"\documentclass[twocolumn]{article}\usepackage[textwidth=6.9in,textheight=9in,columnsep=0.3in]{geometry}",
}
TINY = {"width": 8, "heads": 2, "layers": 1, "feedforward": 8, "hidden": 8, "embedding": 8}


def typeset(venue, figures, tables):
    """Put each file where its width or its comment says. Returns LaTeX's complaints, and the sizes of all text."""
    if venue and not subprocess.run(["kpsewhich", "ptmr7t.tfm"], capture_output=True).stdout:
        pytest.skip("needs Times, from texlive-fonts-recommended")
    body = []
    narrow = []
    wide = []
    for path in figures:
        is_wide = imread(path.with_suffix(".png")).shape[1] > 300 * Style(venue=venue).inches("column") + 1
        kind = "figure*" if is_wide else "figure"
        body.append(rf"\begin{{{kind}}}\centering\includegraphics{{{path}}}\caption{{A figure.}}\end{{{kind}}}")
    for path in tables:
        advice = path.read_text().splitlines()[1]
        if kind := re.search("`(table\\*?)`", advice):
            body.append(rf"\begin{{{kind[1]}}}\centering\input{{{path}}}\caption{{A table.}}\end{{{kind[1]}}}")
        else:
            (wide if "onecolumn" in advice else narrow).append(rf"\input{{{path}}}")
    document = [PAGES[venue], r"\usepackage{booktabs,graphicx}\extrafloats{100}\begin{document}", "Text.", *body]
    write("paper.tex", "\n\n".join([*document, r"\clearpage", *narrow, r"\onecolumn", *wide, r"\end{document}"]))
    result = subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"], capture_output=True)
    log = Path("paper.log").read_text(errors="replace")
    assert result.returncode == 0, log
    # It gives whole numbers, so the page is enlarged.
    command = ["pdftohtml", "-xml", "-i", "-stdout", "-zoom", "3", "paper.pdf"]
    sizes = re.findall(r'<fontspec id="\d+" size="(\d+)"', subprocess.check_output(command, text=True))
    return re.findall(r"Overfull.*|Float too large.*|Missing character.*", log), {int(size) / 3 for size in sizes}


def shrunk(name):
    """The study's own splits, models and names, with two seeds, few rows and one step of training."""
    study = load_study(name).resolved
    if study["data"]["task"] == "published":
        sizes = {"train": 3, "val": 3, "test": 3, **{f"ood_ops{ops}": ops for ops in range(4, 8)}}
        splits = {split: [{"ops": ops, "count": 12}] for split, ops in sizes.items()}
        study["data"] = {"task": "expressions", "operands": [1, 9], "splits": splits}
    for buckets in study["data"]["splits"].values():
        for bucket in buckets:
            bucket["count"] = min(bucket["count"], 12)
    study["train"] |= {"epochs": 2, "epoch_steps": 1, "watched_rows": 2, "scored_rows": 12}
    for model in study["models"].values():
        model.pop("train", None)
        model |= {key: size for key, size in TINY.items() if key in model}
    return {**study, "seeds": [0, 1]}


@pytest.mark.parametrize(("name", "venue"), [("quick", "acl"), ("battery", None)])
def test_a_studys_figures_and_tables_fit_two_columns(name, venue, in_process):
    report = compgen.run_study(shrunk(name), "out", overrides={"style.venue": venue}, device="cpu", quiet=True)
    tables = sorted(report.folder.glob("tables/*.tex"))
    complaints, sizes = typeset(venue, sorted(report.folder.glob("figures/*.pdf")), tables)
    assert complaints == []
    assert min(sizes) >= 7
    assert "It fits one column" in (report.folder / "tables/main_results.tex").read_text()


@pytest.mark.parametrize("venue", PAGES)
def test_tables_of_any_shape_fit(venue):
    random = Random(0)
    names = ["LSTM", "Transformer†‡", "MMMM-WWWW", "A model with a rather long name, lr=0.001", "4 operators", "n"]
    cells = ["100.0 ± 10.0", ">99.9", "-12.5 to +40.0", "3.5-66.5", "4.8 4.9 100.0", "-", "12.5 (3.0)*"]
    for number in range(40):
        labels = random.randint(1, 2)
        columns = [random.choice(cells) for _ in range(random.randint(1, 12))]
        rows = [[*random.choices(names, k=labels), *columns] for _ in range(random.choice([1, 3, 8, 70]))]
        bold = [(0, labels + column) for column, cell in enumerate(columns) if "±" in cell]
        header = random.choices(names, k=len(rows[0]))
        table = compgen.Table("t", "T", header, rows, labels, bold=bold, one_column=labels == 1 and number % 2)
        write(f"table{number}.tex", table.latex([], Style(venue=venue)))
    complaints, sizes = typeset(venue, [], sorted(Path().glob("table*.tex")))
    assert complaints == []
    assert min(sizes) >= 7


def test_the_manuals_page_works_as_written(in_process):
    follow("docs/results.md")
    assert Path("longer.pdf").exists()
    assert Path("results/paper/figures/by_operator.svg").exists()
    preamble, body = re.search(r"```latex\n(.*?)```", (ROOT / "docs/results.md").read_text(), re.DOTALL)[1].split(
        "...\n"
    )
    write("paper.tex", rf"{PAGES[None]}{preamble}\begin{{document}}{body}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"], check=True)
    assert "Overfull" not in Path("paper.log").read_text()
