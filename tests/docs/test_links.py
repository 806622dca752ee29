"""Every relative link in the manual leads to a file, and to a heading if it names one."""

import re

import pytest
from helpers import ROOT

MANUAL = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
PAGES = sorted([*MANUAL, *ROOT.glob("studies/*/*.md"), *ROOT.glob("benchmarks/*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """Return the file and the anchor of each relative link and image."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    targets = re.findall(r'(?:\]\(|src=")([^)"\s]+)', text)
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def anchors(page):
    """Return the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_resolve(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [f"{file.name}#{anchor}" for file, anchor in links(page) if anchor and anchor not in anchors(file)] == []


def test_the_readme_links_every_page_of_the_manual_and_that_links_the_rest():
    readme = ROOT / "README.md"
    assert {page.resolve() for page in MANUAL} - {file for file, _ in links(readme)} == {readme.resolve()}
    assert {page.resolve() for page in PAGES} <= {file for page in MANUAL for file, _ in links(page)}


def test_the_manual_can_be_read_in_a_sitting():
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in MANUAL if page.stem != "CHANGELOG") <= 25_000
