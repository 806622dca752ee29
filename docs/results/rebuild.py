"""Rewrite the manual's measured figures, and redraw its images, from the stored results.

    python docs/results/rebuild.py                     rewrite the pages and redraw the images
    python docs/results/rebuild.py tables [PAGE ...]   only rewrite these pages, or all of them
    python docs/results/rebuild.py images [NAME ...]   only redraw these images, or all of them
    python docs/results/rebuild.py add FOLDER [--table seen-steps] [--name STUDY]
    python docs/results/rebuild.py prune STUDY ...

`add` stores FOLDER/results.csv as <study>.csv, and each tables/<table>.csv that is asked for, or was stored before, as
<study>.<table>.csv. A table that `analyze` wrote, such as probes, is gathered from the runs.
A study's files lie in results/ beside it, and any others in docs/results.
`prune` keeps the rows that a page or an image uses, and every row of a whole split.

A comment just before a table says where its cells come from:

    <!-- results
    every: {study: quick}
    rows: [lstm, null, {study: rewriting, model: rewriting}]
    columns: {Seeds: {split: test, show: seeds}, Test: test, 7 operators: {split: ood_ops7, show: range}}
    -->

`rows` has an entry for each row, and `columns` one for each measured heading. A cell's query is `every`, updated by its
column's entry and then by its row's. A bare name is a model in `rows`, and a split in `columns`. A null row and an
unlisted column are left alone. A figure in a sentence has its whole query around it, and must not start a line:

    It gets <!-- result {study: quick, model: lstm, split: test} -->41.7<!-- end -->% right.

The keys of a query are:

    study   reads <study>.csv
    table   reads <study>.<table>.csv instead
    show    mean (the default), interval (with the 95% confidence interval), range (with the lowest and highest
            seed), each (every seed), seeds (their number), rows (the number scored), or a column of shares in the
            file, such as constant, which gives one figure for each row that matches
    minus   changes to the query, such as {model: control}. The cell is then the difference in points, paired by seed,
            and its interval is Student's over the seeds
    decimals  shows a plain number with so many decimals, where the default is a percentage
    others  columns of the file, such as model, split, slice (by default all), value, measure or train.rows. A list
            of values pools their rows, and so does a split with a * in it
"""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
import yaml
from matplotlib.figure import Figure

from compgen.battery.figure import draw_profile
from compgen.config.load import find_study
from compgen.config.schema import Style
from compgen.metrics.statistics import accuracy_interval, mean_interval
from compgen.report.names import Names
from compgen.report.plots.facets import line_panels
from compgen.report.plots.style import Chart, Look, paper_style
from compgen.report.results_file import load_results
from compgen.report.tables import percent, percent_range, signed
from generator.common.errors import InputError

RESULTS = Path(__file__).resolve().parent
ROOT = RESULTS.parents[1]
TABLE = re.compile(r"(^<!-- results\n(.*?)-->\n+)((?:\|[^\n]*\n)*)", re.DOTALL | re.MULTILINE)
INLINE = re.compile(r"(<!-- result (\{.*?\}) -->).*?(<!-- end -->)")
GATHERED = "<!-- The rest is gathered from the papers' pages by rebuild.py. -->\n"
SHOWN = ("mean", "interval", "range", "each", "seeds", "rows")
MODEL_NAMES = {"lstm": "LSTM", "transformer": "Transformer", "rewriting": "Rewriting", "tree": "Tree"}

Query = dict[str, Any]
used_rows: dict[Path, set[int]] = defaultdict(set)  # `select` fills this, for `prune`


# Reading the stored files


def folder_of(study: str) -> Path:
    """Return the folder that holds a study's results, or is to hold them."""
    stored = [path.parent for path in ROOT.glob(f"studies/*/results/{study}.csv")]
    beside = [path.parent / "results" for path in ROOT.glob(f"studies/*/{study}.yaml")]
    return [*stored, *beside, RESULTS][0]


@cache
def read(path: Path) -> pd.DataFrame:
    """Return a stored file, with every cell as text."""
    if not path.is_file():
        raise InputError(f"{path.name} is not stored; `rebuild.py add` stores it")
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def select(query: Query) -> pd.DataFrame:
    """Return the stored rows that a query names. There must be some."""
    if "study" not in query:
        raise InputError(f"{query} names no study")
    name = f"{query['study']}.{query['table']}" if "table" in query else query["study"]
    path = folder_of(query["study"]) / f"{name}.csv"
    rows = read(path)
    filters = {key: value for key, value in query.items() if key not in ("study", "table", "show", "minus", "decimals")}
    if "slice" in rows:
        filters.setdefault("slice", "all")
    for column, wanted in filters.items():
        if column not in rows:
            raise InputError(f"{path.name} has no column {column!r}")
        matches = []
        for value in map(str, wanted if isinstance(wanted, list) else [wanted]):
            found = [
                cell for cell in set(rows[column]) if cell == value or (column == "split" and fnmatchcase(cell, value))
            ]
            if not found:
                raise InputError(f"{path.name} has no row with {column} {value!r} for {query}")
            matches += found
        rows = rows[rows[column].isin(matches)]
    used_rows[path].update(rows.index)
    return rows


def summarise(rows: pd.DataFrame) -> dict[str, Any]:
    """Return the mean, interval, count and each seed's share, for one model's rows or one row of a stored table."""
    if "correct" not in rows:
        if len(rows) > 1:
            raise InputError(f"{len(rows)} rows of the table match, so name more of its columns")
        row = rows.iloc[0]
        mean = float(next(row[column] for column in ("mean", "accuracy", "score", "share") if column in row))
        shares = json.loads(row["by_seed"].replace("None", "null")) if "by_seed" in row else [mean]
        by_seed = {seed: share for seed, share in enumerate(shares) if share is not None}
        low, high = (float(row.get(column) or "nan") for column in ("low", "high"))
        return {"mean": mean, "low": low, "high": high, "n": int(row.get("n", 0)), "shares": by_seed}
    if rows.groupby("seed")["run"].nunique().max() > 1:
        raise InputError("several runs of one seed match, so name the model and every swept key")
    counts = rows[["seed", "n", "correct"]].astype(int).groupby("seed").sum()
    by_seed = (counts["correct"] / counts["n"]).to_dict()
    n = round(counts["n"].mean())
    low, high = accuracy_interval(list(by_seed.values()), n)
    return {"mean": fmean(by_seed.values()), "low": low, "high": high, "n": n, "shares": by_seed}


# Pages


def cell(query: Query) -> str:
    """Return the text of one measured figure."""
    rows = select(query)
    for column in ("split", "value"):
        if column in rows and column not in query and rows[column].nunique() > 1:
            raise InputError(f"{query} must name a {column}")
    show = query.get("show", "mean")
    if "decimals" in query:
        return plain_number(rows, show, query["decimals"])
    if show in rows and show not in SHOWN:
        return ", ".join(percent(float(share or "nan")) for share in rows[show])
    found = summarise(rows)
    if "minus" in query:
        return difference(found["shares"], summarise(select(query | query["minus"]))["shares"], show)
    mean = percent(found["mean"])
    shares = list(found["shares"].values())
    texts = {
        "mean": mean,
        "interval": f"{mean} ({percent_range(found['low'], found['high'])})",
        "range": f"{mean} ({percent_range(min(shares), max(shares))})" if len(shares) > 1 else mean,
        "each": ", ".join(map(percent, shares)),
        "seeds": str(len(shares)),
        "rows": f"{found['n']:,}",
    }
    if show in texts:
        return texts[show]
    raise InputError(f"show must be one of {', '.join(SHOWN)}, or a column of a stored table, and not {show!r}")


def plain_number(rows: pd.DataFrame, show: str, decimals: int) -> str:
    """Return a figure that is not a share: a mean with its interval, or a column's value in each row."""
    if show == "interval":
        return "{mean:.{decimals}f} ({low:.{decimals}f} to {high:.{decimals}f})".format(
            decimals=decimals, **summarise(rows)
        )
    if show not in rows:
        raise InputError(f"with decimals, show must be interval or a column of the file, and not {show!r}")
    return ", ".join(f"{float(value):,.{decimals}f}" for value in rows[show])


def difference(first: dict[int, float], second: dict[int, float], show: str) -> str:
    """Return the mean difference in points between two shares of each seed."""
    if first.keys() != second.keys():
        raise InputError("the two sides of `minus` have different seeds")
    gains = [first[seed] - second[seed] for seed in first]
    if show == "mean":
        return signed(fmean(gains))
    low, high = mean_interval(gains)
    if show != "interval" or low is None or high is None:
        raise InputError("`minus` can show the mean, or with several seeds the interval")
    return f"{signed(fmean(gains))} ({signed(max(low, -1))} to {signed(min(high, 1))})"


def rebuilt_table(match: re.Match[str]) -> str:
    """Return a comment and its table, with the measured cells rewritten."""
    comment, source, table = match.groups()
    spec = yaml.safe_load(source)
    if not isinstance(spec, dict) or set(spec) - {"every"} != {"rows", "columns"}:
        raise InputError("a results comment has the keys rows and columns, and may have every")
    lines = table.splitlines()
    if len(lines) != len(spec["rows"]) + 2:
        raise InputError(f"the table under this comment must have {len(spec['rows'])} rows:\n{comment}")
    headings = split_cells(lines[0])
    for place, row in enumerate(spec["rows"], start=2):
        if row is None:
            continue
        cells = split_cells(lines[place])
        if len(cells) != len(headings):
            raise InputError(f"this row must have {len(headings)} cells: {lines[place]}")
        for heading, column in spec["columns"].items():
            if headings.count(str(heading)) != 1:
                raise InputError(f"{heading!r} must be exactly one of the headings {headings}")
            query = spec.get("every", {}) | as_query(column, "split") | as_query(row, "model")
            index = headings.index(str(heading))
            bold = "**" if cells[index].startswith("**") else ""
            cells[index] = bold + cell(query) + bold
        lines[place] = "|" + "".join(f" {text} |" if text else " |" for text in cells)
    return comment + "\n".join(lines) + "\n"


def split_cells(line: str) -> list[str]:
    return [text.strip() for text in re.split(r"(?<!\\)\|", line)[1:-1]]


def as_query(entry: Query | str, key: str) -> Query:
    return entry if isinstance(entry, dict) else {key: entry}


def rebuilt(page: Path) -> str:
    """Return a page's text with every measured figure rewritten."""
    try:
        text = TABLE.sub(rebuilt_table, page.read_text(encoding="utf-8"))
        if GATHERED in text:
            text = text.partition(GATHERED)[0] + GATHERED + verdicts()
        return INLINE.sub(lambda match: match[1] + cell(yaml.safe_load(match[2])) + match[3], text)
    except (InputError, yaml.YAMLError) as error:
        raise InputError(f"{page}: {error}") from None


def verdicts() -> str:
    """Return each claim and verdict of the papers' pages, the founding paper's first."""
    lines = []
    for page in sorted(
        ROOT.glob("studies/*/README.md"), key=lambda page: (page.parent.name != "partial-competence", page)
    ):
        text = page.read_text(encoding="utf-8")
        table = re.search(r"^\| Claim \| Verdict .*\n.*\n((?:\|.*\n)+)", text, re.MULTILINE)
        if table:
            title = text.partition("\n")[0].removeprefix("# ")
            lines += ["", f"## [{title}](../{page.relative_to(ROOT).as_posix()})", ""]
            for claim, verdict, *_ in map(split_cells, table[1].splitlines()):
                if claim and verdict:
                    line = f"- {claim}: {verdict.replace(' at our scale', '')}."
                    lines.append(re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", line))
    return "\n".join(lines) + "\n"


def pages() -> list[Path]:
    return [
        ROOT / "README.md",
        *sorted((ROOT / "docs").rglob("*.md")),
        *sorted(ROOT.glob("studies/*/*.md")),
        *ROOT.glob("benchmarks/*.md"),
    ]


# Images


def curve(query: Query, x: str = "value") -> pd.DataFrame:
    """Return a mark for each model and each value of the column `x`, as `line_panels` takes them."""
    marks = []
    for (model, place), rows in select(query).groupby(["model", x], sort=False):
        found = summarise(rows)
        marks.append({"model": model, "x": int(place), "by_seed": list(found.pop("shares").values()), **found})
    return pd.DataFrame(marks)


def draw_grid() -> Figure:
    marks = curve({"study": "grid", "slice": "ops", "split": ["test", "ood"]})
    return line_panels(marks, "x", "model", None, ("Operator count", "Accuracy (%)"), trained=[2, 3, 4])


def draw_long_addition() -> Figure:
    marks = curve({"study": "long-addition-small", "slice": "digits", "split": "grid"})
    labels = ("Digits in the longer operand", "Accuracy (%)")
    return line_panels(marks, "x", "model", None, labels, trained=range(1, 11))


def draw_formats() -> Figure:
    ours = curve({"study": "formats-small", "split": "test"}, "train.rows")
    curves = yaml.safe_load(find_study("formats-small").read_text(encoding="utf-8"))["published_curves"]["accuracy"]
    theirs = [{"model": model, "x": x, "published": share} for model in curves for x, share in curves[model].items()]
    marks = pd.concat([ours, pd.DataFrame(theirs).assign(by_seed=[[]] * len(theirs))])
    return line_panels(marks, "x", "model", None, ("Training rows", "Accuracy (%)"), may_be_logarithmic=True)


def draw_battery() -> Figure:
    rows = select({"study": "battery-reference", "table": "profile", "measure": "accuracy"}).copy()
    rows = rows[~rows["test"].isin(["localism", "commutativity"])].assign(model=rows["display_name"])
    for column in ("mean", "low", "high", "floor"):
        rows[column] = pd.to_numeric(rows[column])
    rows["did_not_fit"] = rows["did_not_fit"] == "True"
    return draw_profile(rows)


IMAGES: dict[str, Callable[[], Figure]] = {
    "grid": draw_grid,
    "long-addition": draw_long_addition,
    "formats": draw_formats,
    "battery": draw_battery,
}


# Commands


def write_pages(chosen: list[Path]) -> None:
    for page in chosen:
        text = rebuilt(page)
        if text != page.read_text(encoding="utf-8"):
            page.write_text(text, encoding="utf-8")
            print(f"rewrote {page}; check that its sentences still hold")


def write_images(names: list[str]) -> None:
    style = Style.from_values({"model_order": list(MODEL_NAMES)}, ("style",))  # so that a model keeps its colour
    for name in names:
        if name not in IMAGES:
            raise InputError(f"there is no image {name!r}; choose from {', '.join(IMAGES)}")
        with paper_style(Look(style, ModelNames(style))):
            image = Chart(name, "", IMAGES[name], pd.DataFrame()).render("png")
        (ROOT / "docs/images" / f"{name}.png").write_bytes(image)


class ModelNames(Names):
    """Display names for models, without the runs that a study's own `Names` is made from."""

    def show(self, column: str | None, value: str) -> str:
        return MODEL_NAMES.get(value, value) if column == "model" else super().show(column, value)


def add(folder: Path, study: str, tables: list[str]) -> None:
    """Store a study's results, with these tables and those that were stored before, so that none is left stale."""
    runs = load_results(folder)[["run", "model", "seed"]].drop_duplicates()  # refuses a file that is cut off
    earlier = [path.stem.removeprefix(f"{study}.") for path in folder_of(study).glob(f"{study}.*.csv")]
    contents = {f"{study}.csv": (folder / "results.csv").read_bytes()}
    contents |= {f"{study}.{table}.csv": table_of(folder, runs, table) for table in [*tables, *earlier]}
    home = folder_of(study)
    home.mkdir(exist_ok=True)
    for name, content in contents.items():
        (home / name).write_bytes(content)
        print(f"stored {name}")


def table_of(folder: Path, runs: pd.DataFrame, table: str) -> bytes:
    """Return a table of the study's report, or else of its runs' analyses, with their models and seeds."""
    source = folder / "tables" / f"{table}.csv"
    if source.is_file():
        return source.read_bytes()
    analysed = []
    for run, model, seed in runs.itertuples(index=False):
        for path in (folder / "runs" / run / "analysis/tables").glob(f"{table}.csv"):
            analysed.append(read(path).assign(model=model, seed=seed))
    if not analysed:
        raise InputError(f"{source} does not exist, and no run's analysis has the table {table!r}")
    return pd.concat(analysed).to_csv(index=False, lineterminator="\n").encode()


def prune(studies: list[str]) -> None:
    """Drop the slices of these studies that no page or image uses."""
    for page in pages():
        rebuilt(page)
    for draw in IMAGES.values():
        draw()
    for study in studies:
        paths = [*folder_of(study).glob(f"{study}.csv"), *folder_of(study).glob(f"{study}.*.csv")]
        if not paths:
            raise InputError(f"no file of {study!r} is stored")
        for path in paths:
            rows = read(path)
            if "slice" in rows:
                kept = rows[(rows["slice"] == "all") | rows.index.isin(used_rows[path])]
                kept.to_csv(path, index=False, lineterminator="\n")
                print(f"{path.name}: kept {len(kept):,} of {len(rows):,} rows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command")
    commands.add_parser("tables").add_argument("pages", nargs="*", type=Path)
    commands.add_parser("images").add_argument("names", nargs="*")
    commands.add_parser("prune").add_argument("studies", nargs="+")
    adding = commands.add_parser("add")
    adding.add_argument("folder", type=Path)
    adding.add_argument("--table", action="append", default=[], help="also store tables/TABLE.csv; may be repeated")
    adding.add_argument("--name", help="the study's name; by default, the folder's")
    args = parser.parse_args()
    try:
        if args.command == "add":
            add(args.folder, args.name or args.folder.resolve().name, args.table)
        elif args.command == "prune":
            prune(args.studies)
        elif args.command == "tables":
            write_pages(args.pages or pages())
        elif args.command == "images":
            write_images(args.names or list(IMAGES))
        else:
            write_pages(pages())
            write_images(list(IMAGES))
    except (InputError, OSError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
