"""Time whole commands, beside the same commands of an earlier commit. Run it in a git clone, on an idle machine.

    python benchmarks/commands.py [quick] [rates] [smoke] [dry-run] [score] [audit]

The earlier commit also needs beautifulsoup4.
"""

import csv
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from measurements import report

CHECKOUT = Path(__file__).resolve().parents[1]
BASELINE = "a7f7bb4d5a40db66b1db9a67e0120c7c2cec42c0"
ROWS = 100_000
# Every setting whose default differs between the two commits is stated.
RATES = """
data: {task: published, study: study1}
models: {model: %s}
train: {epochs: 2, epoch_steps: 150, warmup_steps: 30, weight_decay: 0.1, clip: 1, watched_rows: 0, scored_rows: 100}
sweep: {train.lr: [1e-4, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 1e-2, 2e-2]}
seeds: [0]
"""
NARROW_MODELS = {
    "LSTM": "{arch: lstm, embedding: 32, hidden: 32, dropout: 0.1, source_width: null, attention: true}",
    "GPT": "{arch: gpt, width: 32, heads: 4, layers: 2, dropout: 0, positions: rope}",
}  # the earlier commit has no `arch: causal`
Timings = Iterator[tuple[str, float]]  # a label, and seconds


class Usage(NamedTuple):
    cpu_seconds: float
    megabytes: float
    seconds: float


def measure(code: Path, *arguments: object) -> Usage:
    """Run one command of the compgen in the folder `code`."""
    command = [sys.executable, "-m", "compgen", *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=code, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"in {code}, this failed: {' '.join(command)}")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, time.perf_counter() - start)


def write_study(folder: Path, bucket: str, others: str = "") -> Path:
    """Write a study whose training split is one bucket of expressions, and return its path."""
    study = folder / "rows.yaml"
    study.write_text(f"data: {{task: expressions, splits: {{train: [{{{bucket}}}], {others}}}}}")
    return study


def last_epochs(out: Path, runs: str) -> list[dict[str, str]]:
    """Return the last row of the history of each run whose name fits a pattern."""
    histories = out.glob(f"runs/{runs}/history.csv")
    return [list(csv.DictReader(path.read_text().splitlines()))[-1] for path in histories]


def quick(code: Path, folder: Path) -> Timings:
    yield "run quick, by the clock", measure(code, "run", "quick", "--out", folder / "out").seconds
    (last,) = last_epochs(folder / "out", "transformer-*")
    yield "a step of quick's Transformer, with its share of validation", float(last["seconds"]) / int(last["step"])


def rates(code: Path, folder: Path) -> Timings:
    for name, model in NARROW_MODELS.items():
        (folder / "rates.yaml").write_text(RATES % model)
        measure(code, "run", folder / "rates.yaml", "--out", folder / name, "--jobs", 1)
        seconds = sum(float(last["seconds"]) for last in last_epochs(folder / name, "*"))
        yield f"training eight learning rates of one {name} of width 32", seconds


def smoke(code: Path, folder: Path) -> Timings:
    yield "run smoke", measure(code, "run", "smoke", "--out", folder / "out").cpu_seconds


def dry_run(code: Path, folder: Path) -> Timings:
    yield "run battery --dry-run", measure(code, "run", "battery", "--dry-run", "--out", folder / "out").cpu_seconds


def score(code: Path, folder: Path) -> Timings:
    study = write_study(folder, "ops: 3, count: 10000", f"test: [{{ops: 4, count: {ROWS}}}]")
    measure(code, "generate", study, "--out", folder / "data")
    with (folder / "data/test.jsonl").open() as rows, (folder / "half.csv").open("w") as table:
        print("input,prediction", file=table)
        for number, row in enumerate(map(json.loads, rows)):
            print(f"{row['input']},{int(row['output']) + number % 2}", file=table)
    usage = measure(code, "score", study, folder / "half.csv", "--out", folder / "out")
    if f",test,all,all,{ROWS},{ROWS // 2}," not in (folder / "out/results.csv").read_text():
        raise SystemExit("the file was not scored as half right")
    yield f"score of {ROWS:,} rows", usage.cpu_seconds


def audit(code: Path, folder: Path) -> Timings:
    measure(code, "generate", write_study(folder, f"ops: 7, count: {ROWS}"), "--out", folder / "data")
    yield f"audit of {ROWS:,} rows", measure(code, "audit", folder / "data/train.jsonl").cpu_seconds


def timed(work: Callable[[Path, Path], Timings], code: Path) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        return dict(work(code, Path(folder)))


def main() -> None:
    works = {"quick": quick, "rates": rates, "smoke": smoke, "dry-run": dry_run, "score": score, "audit": audit}
    rows = []
    with TemporaryDirectory() as name:
        baseline = Path(name)
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", CHECKOUT, baseline], check=True)
        subprocess.run(["git", "checkout", "--quiet", BASELINE], cwd=baseline, check=True)
        for work in sys.argv[1:] or works:
            theirs = timed(works[work], baseline)
            for label, seconds in timed(works[work], CHECKOUT).items():
                gain = theirs[label] / seconds
                rows.append({"command": label, "baseline_seconds": theirs[label], "seconds": seconds, "gain": gain})
            report("commands", rows)  # after each, since the whole takes a quarter of an hour


if __name__ == "__main__":
    main()
