"""CPU time and peak memory of generating and auditing data. Run it on an idle machine.

Two arguments replace the numbers of rows, as in `python benchmarks/data_scale.py 10000 100000`.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from commands import CHECKOUT, measure, write_study
from measurements import report


def measure_bucket(bucket: str, count: int) -> list[dict[str, Any]]:
    """Generate `count` rows of one bucket, audit them, and return a row of the table for each command."""
    rows = []
    with TemporaryDirectory() as folder:
        study = write_study(Path(folder), f"{bucket}, count: {count}")
        out = Path(folder, "data")
        for command, *arguments in (("generate", study, "--out", out), ("audit", out / "train.jsonl")):
            seconds, megabytes, _ = measure(CHECKOUT, command, *arguments)
            rows.append(
                {"command": command, "bucket": bucket, "count": count, "seconds": seconds, "megabytes": megabytes}
            )
    return rows


def main() -> None:
    few, many = map(int, sys.argv[1:] or (100_000, 1_000_000))
    buckets = [("ops: 50, depth: 12", 1000), ("ops: 7", few), ("ops: 7", many)]
    report("data", [row for bucket, count in buckets for row in measure_bucket(bucket, count)])


if __name__ == "__main__":
    main()
