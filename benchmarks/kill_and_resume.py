"""SIGKILL a study at random moments, and compare what it ends with to an unbroken run.

python benchmarks/kill_and_resume.py [KILLS]
"""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

RUN = [sys.executable, "-m", "compgen", "run", "smoke", "--device=cpu", "--set=train.epochs=60", "--set=seeds=[0, 1]"]
COMPARED = ("runs/*/best.safetensors", "runs/*/last.safetensors", "runs/*/predictions.jsonl", "results.csv")


def start(out: Path) -> subprocess.Popen[bytes]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([*RUN, f"--out={out}"], start_new_session=True, **quiet)


def outputs(out: Path) -> dict[Path, bytes]:
    return {path.relative_to(out): path.read_bytes() for pattern in COMPARED for path in out.glob(pattern)}


def main(kills: int) -> None:
    moments = random.Random(0)
    with TemporaryDirectory() as name:
        began = time.perf_counter()
        if start(Path(name, "unbroken")).wait():
            raise SystemExit("the unbroken run failed")
        length = time.perf_counter() - began
        expected = outputs(Path(name, "unbroken"))
        killed = studies = 0
        while killed < kills:
            out = Path(name, str(studies))
            studies = studies + 1
            while True:
                process = start(out)
                try:
                    status = process.wait(moments.uniform(0, length * 0.7) if killed < kills else None)
                    break
                except subprocess.TimeoutExpired:
                    # Sometimes the command alone, which leaves its workers to notice.
                    moments.choice([os.killpg, os.killpg, os.kill])(process.pid, signal.SIGKILL)
                    process.wait()
                    killed += 1
            if status or outputs(out) != expected:
                raise SystemExit(f"study {studies} differs from the unbroken run (exit status {status})")
    print(f"{killed} kills over {studies} studies: all {len(expected)} files identical to the unbroken run's each time")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
