"""Reports of a finished study, changed without training anything."""

import html
import json
import re

from helpers import write

import compgen


def edit_index(folder, change):
    index = json.loads((folder / "index.json").read_text())
    change(index)
    write(folder / "index.json", json.dumps(index))


def redeclare(folder, **study):
    """The report with other keys of the study."""
    edit_index(folder, lambda index: index["study"].update(study))
    return compgen.build_report(folder)


def element_text(report, identifier):
    """The text of the paragraph or block with this id."""
    found = re.search(rf'<(\w+) id="{identifier}">(.*?)</\1>', report.html.read_text(), re.DOTALL)
    return html.unescape(re.sub(r"<[^>]+>", "", found[2])).strip()


def markdown_rows(path):
    lines = [line for line in path.read_text().splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]
