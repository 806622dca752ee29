"""Ten seeds of a tiny model as one stack, beside the same ten one after another. Run it on an idle machine.

Both are whole studies on one worker. The times are those that the runs record: training, validation and checkpoints.
"""

import random
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from measurements import report

import compgen

TRANSFORMER = {"arch": "transformer", "width": 16, "heads": 2, "layers": 1, "dropout": 0.1, "norm": "post"}
LSTM = {"arch": "lstm", "embedding": 16, "hidden": 16, "dropout": 0.2, "attention": False}
EXPRESSIONS = {
    "task": "expressions",
    "splits": {"train": [{"ops": 3, "count": 2000}], "val": [{"ops": 3, "count": 100}]},
}


def two_digit_addition(folder: Path) -> dict[str, Any]:
    lines = [f"{a}+{b}={a + b}\n" for a in range(100) for b in range(100)]
    random.Random(0).shuffle(lines)
    (folder / "addition.txt").write_text("".join(lines[:2100]))
    return {"task": "files", "splits": {"train": str(folder / "addition.txt")}, "validation": 100}


def seconds(data: dict[str, Any], model: dict[str, Any], stack: bool) -> float:
    train = {"epochs": 2, "batch_size": 32, "stack": stack}
    study = {"data": data, "models": {"tiny": model}, "train": train, "seeds": list(range(10))}
    with TemporaryDirectory() as out:
        if unfinished := compgen.run_study(study, out, jobs=1, device="cpu", quiet=True).unfinished:
            raise SystemExit(str(unfinished))
        return sum(pd.read_csv(history)["seconds"].iloc[-1] for history in Path(out).glob("runs/*/history.csv"))


def main() -> None:
    rows = []
    with TemporaryDirectory() as folder:
        addition = two_digit_addition(Path(folder))
        for label, data, model in (
            ("transformer, two-digit addition", addition, TRANSFORMER),
            ("lstm, two-digit addition", addition, LSTM),
            ("transformer, 3 operators", EXPRESSIONS, TRANSFORMER),
        ):
            separate, stacked = (seconds(data, model, stack) for stack in (False, True))
            rows.append(
                {"case": label, "separate_seconds": separate, "stacked_seconds": stacked, "share": stacked / separate}
            )
    report("stacking", rows)


if __name__ == "__main__":
    main()
