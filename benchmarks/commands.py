"""CPU time and peak memory of `audit`, `analyze` and `eval`, beside the first release's on the same files.

Run it in a git clone. Arguments choose among the three, as in `python benchmarks/commands.py audit`.
The release makes the data and trains the models, so both sides can open them.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from measurements import report

CHECKOUT = Path(__file__).resolve().parents[1]
FIRST_RELEASE = "3c181b9ca69b96d9846116345543f646ba141c35"
Command = tuple[str, list[object]]  # a label, and the arguments


def measure(code: Path, *arguments: object) -> tuple[float, float]:
    """Run one command of the compgen in the folder `code`. Return its seconds of CPU time and its megabytes."""
    command = [sys.executable, "-m", "compgen", *map(str, arguments)]
    process = subprocess.Popen(command, cwd=code, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"in {code}, this failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write_study(folder: Path, bucket: str) -> Path:
    """Write a study whose training split is one bucket of expressions, and return its path."""
    study = folder / "rows.yaml"
    study.write_text(f"data: {{task: expressions, splits: {{train: [{{{bucket}}}]}}}}")
    return study


def generate(release: Path, folder: Path, bucket: str) -> Path:
    measure(release, "generate", write_study(folder, bucket), "--out", folder / "rows")
    return folder / "rows" / "train.jsonl"


def train(release: Path, out: Path, study: str, *settings: str) -> list[Path]:
    measure(release, "run", study, "--out", out, "--jobs", 1, *(f"--set={setting}" for setting in settings))
    return sorted((out / "runs").iterdir())


def audits(release: Path, folder: Path) -> Iterator[Command]:
    yield "audit of 100,000 rows", ["audit", generate(release, folder, "ops: 7, count: 100000")]


def analyses(release: Path, folder: Path) -> Iterator[Command]:
    (run,) = train(release, folder / "quick", "quick", "models.lstm=null", "models.rewriting=null", "train.epochs=6")
    yield "analyze of quick's Transformer", ["analyze", run]


def evaluations(release: Path, folder: Path) -> Iterator[Command]:
    rows = generate(release, folder, "ops: 7, count: 20000")
    # How many near ties a model has is a matter of luck. Of the first eight seeds, 4 has the most and 0 the fewest.
    settings = ("models.transformer=null", "train.epochs=1", "train.lr=1e-3", "seeds=[0, 4]")
    few, many = train(release, folder / "smoke", "smoke", *settings)
    yield "eval of 20,000 rows, many near ties", ["eval", many, rows]
    yield "eval of 20,000 rows, few near ties", ["eval", few, rows]


def compare(release: Path, folder: Path, label: str, arguments: list[object]) -> dict[str, Any]:
    """Each side finds the folder as it was made."""
    untouched = shutil.copytree(folder, folder.with_suffix(".copy"))
    release_seconds, release_megabytes = measure(release, *arguments)
    shutil.rmtree(folder)
    untouched.rename(folder)
    seconds, megabytes = measure(CHECKOUT, *arguments)
    return {
        "command": label,
        "release_seconds": release_seconds,
        "release_megabytes": release_megabytes,
        "seconds": seconds,
        "megabytes": megabytes,
        "gain": release_seconds / seconds,
    }


def main() -> None:
    commands = {"audit": audits, "analyze": analyses, "eval": evaluations}
    rows = []
    with TemporaryDirectory() as name:
        release = Path(name, "release")
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", CHECKOUT, release], check=True)
        subprocess.run(["git", "checkout", "--quiet", FIRST_RELEASE], cwd=release, check=True)
        for command in sys.argv[1:] or commands:
            folder = Path(name, command)
            folder.mkdir()
            rows += [compare(release, folder, *each) for each in commands[command](release, folder)]
    report("commands", rows)


if __name__ == "__main__":
    main()
