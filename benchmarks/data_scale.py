"""Time and peak memory of generating, reading and auditing data. Run it on an idle machine.

Two arguments replace the numbers of rows, as in `python benchmarks/data_scale.py 10000 100000`.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory


def measure(label: str, *arguments: object) -> tuple[float, float]:
    """Seconds of CPU time and megabytes of one whole command, start-up included."""
    process = subprocess.Popen([sys.executable, "-m", "compgen", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{label} failed")
    seconds = usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss / 1024
    print(f"{label:<52}{seconds:7.1f} s of CPU{megabytes:7.0f} MB", flush=True)
    return seconds, megabytes


def generate(folder: Path, bucket: str) -> Path:
    study = folder / "study.yaml"
    study.write_text(f"data: {{task: expressions, splits: {{train: [{{{bucket}}}]}}}}")
    out = folder / f"data{len(list(folder.iterdir()))}"
    measure(f"generate {bucket}", "generate", study, "--out", out)
    return out / "train.jsonl"


def main() -> None:
    few, many = map(int, sys.argv[1:] or (100_000, 1_000_000))
    with TemporaryDirectory() as name:
        generate(Path(name), "ops: 50, depth: 12, count: 1000")
        small, large = (
            measure(f"audit {rows:,} rows", "audit", generate(Path(name), f"ops: 7, count: {rows}"))
            for rows in (few, many)
        )
    seconds, megabytes = (after / before for before, after in zip(small, large, strict=True))
    print(f"{many / few:g} times the rows: {seconds:.1f} times the time, {megabytes:.1f} times the memory")


if __name__ == "__main__":
    main()
