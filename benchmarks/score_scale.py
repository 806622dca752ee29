"""Time and peak memory of `score` on 100,000 predictions, from making the data to the report. Needs an idle machine."""

import csv
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from measurements import report

ROWS = 100_000
MOST_SECONDS = 30
MOST_MEGABYTES = 1024
STUDY = f"""
data:
  task: expressions
  splits:
    train: [{{ops: 3, count: 10000}}]
    test: [{{ops: 4, count: {ROWS}}}]
"""
COMPGEN = [sys.executable, "-m", "compgen"]


def write_predictions(folder: Path) -> None:
    """Shuffled answers of which half are right, as a table and as lm-eval's samples."""
    rng = random.Random(0)
    with (folder / "data/test.jsonl").open() as file:
        rows = [(row["input"], row["output"]) for row in map(json.loads, file)]
    rng.shuffle(rows)
    with (folder / "table.csv").open("w", newline="") as table, (folder / "samples.jsonl").open("w") as samples:
        writer = csv.writer(table)
        writer.writerow(["input", "prediction"])
        for number, (text, gold) in enumerate(rows):
            answer = str(int(gold) + number % 2)
            writer.writerow([text, answer])
            sample = {
                "doc_id": number,
                "doc": {"input": text, "output": gold},
                "target": gold,
                "arguments": {"gen_args_0": {"arg_0": f"{text}=", "arg_1": {"until": ["\n"], "do_sample": False}}},
                "resps": [[answer]],
                "filtered_resps": [answer],
                **dict.fromkeys(("doc_hash", "prompt_hash", "target_hash"), f"{number:064x}"),
            }
            print(json.dumps(sample), file=samples)


def time_scoring(folder: Path, name: str) -> dict[str, Any]:
    """Score one file into a new folder, and return what that took."""
    start = time.perf_counter()
    command = [*COMPGEN, "score", "study.yaml", name, "--out", f"scored-{name}"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status or f",test,all,all,{ROWS},{ROWS // 2}," not in (folder / f"scored-{name}/results.csv").read_text():
        raise SystemExit(f"{name} was not scored as half right")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return {"file": name, "seconds": seconds, "cpu_seconds": cpu_seconds, "megabytes": usage.ru_maxrss / 1024}


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "study.yaml").write_text(STUDY)
        subprocess.run([*COMPGEN, "generate", "study.yaml", "--out", "data"], cwd=folder, check=True)
        write_predictions(folder)
        rows = [time_scoring(folder, file) for file in sys.argv[1:] or ("table.csv", "samples.jsonl")]
    report("score", rows)
    if any(row["seconds"] >= MOST_SECONDS or row["megabytes"] >= MOST_MEGABYTES for row in rows):
        raise SystemExit(f"Over the limit of {MOST_SECONDS} s or {MOST_MEGABYTES} MB")


if __name__ == "__main__":
    main()
