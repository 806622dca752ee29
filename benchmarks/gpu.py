"""Seconds per epoch of Study 1's published models on a CUDA card, by each path, beside the published loop.

python benchmarks/gpu.py [--all-runs]

With --all-runs, the twelve published runs follow, on the CUDA graph path, into results/.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import baseline
import measurements
import pandas as pd
import torch
from speed import BATCHES, RATES, examples, study1_splits

import compgen

GRAPH = {"train.cuda_graph": True}
RUNS_PER_CARD = 3
# A label, settings, and how many runs share the card.
PATHS: list[tuple[str, dict[str, Any], int]] = [
    ("plain", {}, 1),
    (f"plain, {RUNS_PER_CARD} at once", {}, RUNS_PER_CARD),
    ("graph", GRAPH, 1),
    (f"graph, {RUNS_PER_CARD} at once", GRAPH, RUNS_PER_CARD),
    ("graph, tf32", {**GRAPH, "train.precision": "tf32"}, 1),
    ("graph, bf16", {**GRAPH, "train.precision": "bf16"}, 1),
]
EPOCHS = 4  # few, so that `make gpu` can end within ten minutes
EPOCHS_SHARING = 12


def seconds_per_epoch(arch: str, changes: dict[str, Any], runs: int) -> float:
    """Of a real study, validation and checkpoints included, from the first epoch's end to the last's.

    Workers start at different moments, so the span is that of them all, which errs on the slow side.
    """
    (other,) = set(RATES) - {arch}
    epochs = EPOCHS if runs == 1 else EPOCHS_SHARING
    changes = {**changes, f"models.{other}": None, "train.epochs": epochs, "seeds": list(range(runs))}
    with TemporaryDirectory() as out:
        report = compgen.run_study("study1", out, overrides=changes, jobs=runs, device="cuda", quiet=True)
        if report.unfinished:
            raise SystemExit(str(report.unfinished))
        moments = []
        for history in Path(out).glob("runs/*/history.csv"):
            seconds = pd.read_csv(history)["seconds"]
            ended = history.stat().st_mtime
            moments += [ended, ended - (seconds.max() - seconds.min())]
    return (max(moments) - min(moments)) / (runs * (epochs - 1))


def compare(arch: str) -> list[dict[str, Any]]:
    splits = study1_splits()
    model = baseline.MODELS[arch]().cuda()
    theirs = baseline.seconds_per_epoch(
        model, examples(splits["train"], "cuda"), len(splits["val"]), RATES[arch], BATCHES
    )
    rows = [{"model": arch, "path": "the published loop", "epoch_seconds": theirs, "gain": 1.0}]
    for label, changes, runs in PATHS:
        if arch == "transformer" or "bf16" not in label:
            ours = seconds_per_epoch(arch, changes, runs)
            rows.append({"model": arch, "path": label, "epoch_seconds": ours, "gain": theirs / ours})
    return rows


def mixer_rows() -> list[dict[str, Any]]:
    """Seconds of the last epoch of `arch: causal` with each mixer, on the same rows."""
    train = compgen.ProblemDataset(study1_splits()["train"])
    rows = []
    for mixer in ("attention", "lstm", "gru", "mamba2", "gated-deltanet"):
        model = compgen.build_model({"arch": "causal", "mixer": mixer}, train.vocabulary, device="cuda")
        seconds = compgen.fit(model, train, epochs=2)["seconds"].diff().iloc[-1]
        rows.append({"model": f"causal, {mixer}", "path": "plain", "epoch_seconds": seconds})
    return rows


def main() -> None:
    if not torch.cuda.is_available():
        print("Skipped: the GPU benchmark needs a CUDA card.")
        return
    if torch.cuda.device_count() > 1:
        raise SystemExit("The benchmark times one card; choose it with CUDA_VISIBLE_DEVICES.")
    rows = [*(row for arch in RATES for row in compare(arch)), *mixer_rows()]
    measurements.report("gpu", [{"gpu": torch.cuda.get_device_name(), **row} for row in rows])
    if "--all-runs" in sys.argv:
        for study in ("study1", "study2"):
            # A new folder, so that nothing is resumed.
            out = Path("results", time.strftime(f"gpu-{study}-%Y%m%d-%H%M%S"))
            start = time.perf_counter()
            report = compgen.run_study(study, out, overrides=GRAPH, jobs=RUNS_PER_CARD, device="cuda", quiet=True)
            print(f"{study}: {time.perf_counter() - start:.0f} s, {len(report.unfinished)} unfinished; {report.html}")


if __name__ == "__main__":
    main()
