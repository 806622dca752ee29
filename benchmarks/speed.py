"""Time compgen beside the published loop on Study 1, at the published settings. Run it on an idle machine.

The baseline is one process with a thread per core, as it was run. compgen is timed in two ways: as one run with
`train.threads` set to the number of cores, and as a run on each core, whose times are divided by that number.

A model trained for seconds writes shorter answers than a finished one, so for timing both sides are
made to write the true answers. On a sample they also decode freely, and must agree.
"""

import os
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from math import nan
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import baseline
import torch
from measurements import report

import compgen
from compgen.data.datasets import Seq2SeqDataset
from compgen.data.vocabulary import Vocabulary
from compgen.decoding.generation import TextGenerator
from compgen.evaluation.predictor import BATCH_SIZE, Predictor
from compgen.evaluation.validation import Validation
from compgen.execution.job import worker_environment
from compgen.execution.local import default_jobs
from compgen.store.record import RunSpec
from compgen.train_config import TrainConfig
from compgen.training.trainer import Trainer
from generator.formats import Plain
from generator.published import rebuild
from generator.tasks import TASKS

RATES = {"lstm": 1e-3, "transformer": 3e-4}
BATCHES = 25
DECODED_EVERY = 10  # the baseline decodes a tenth of the test rows
COMPARED_EVERY = 50
VOCABULARY = Vocabulary.covering(set(), "characters")
Splits = dict[str, list[compgen.Problem]]


def study1_splits() -> Splits:
    task = TASKS.parse({"task": "published", "study": "study1"})
    return {split.name: list(split.problems) for split in task.make_splits()}


def examples(problems: list[compgen.Problem], device: str = "cpu") -> Seq2SeqDataset:
    return Seq2SeqDataset.of(problems, Plain(), VOCABULARY, torch.device(device))


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def time_baseline(arch: str, splits: Splits, checkpoint: Path, threads: int) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    model = baseline.MODELS[arch]()
    epoch = baseline.seconds_per_epoch(model, examples(splits["train"]), len(splits["val"]), RATES[arch], BATCHES)
    torch.save({"model_state_dict": model.state_dict()}, checkpoint)
    test = examples(splits["test"])
    start = time.perf_counter()
    baseline.decode_rows(model, test, range(0, len(test), DECODED_EVERY), guided=True)
    decoding = (time.perf_counter() - start) * DECODED_EVERY
    outputs = baseline.decode_rows(model, test, range(0, len(test), COMPARED_EVERY), guided=False)
    return {
        "epoch": epoch,
        "decoding": decoding,
        "memory": peak_megabytes(),
        "outputs": list(map(VOCABULARY.decode, outputs)),
    }


def time_ours(arch: str, splits: Splits, checkpoint: Path, seed: int, threads: int) -> dict[str, Any]:
    """Starts from the baseline's weights, so that both decode the same tokens."""
    torch.set_num_threads(threads)
    imported = compgen.load_run(checkpoint, device="cpu")
    model = imported.model
    train = examples(splits["train"])
    validate = Validation(Predictor(RunSpec.from_record(imported.stored, checkpoint), model), splits["val"])
    trainer = Trainer(
        model, train, TrainConfig(lr=RATES[arch], weight_decay=0, clip=None), seed, checkpoint.with_suffix(f".{seed}")
    )
    validate()  # warms the allocator, as earlier epochs would

    writer = TextGenerator(model, VOCABULARY, 11, BATCH_SIZE)
    prompts = [problem.input for problem in splits["test"]]
    outputs = [output.text for output in writer.generate(prompts[::COMPARED_EVERY])]
    truth = examples(splits["test"]).targets.ids.long()
    start = time.perf_counter()
    writer.generate(prompts, lambda logits, rows, step: logits.scatter(1, truth[rows, step, None], torch.inf))
    decoding = time.perf_counter() - start

    learning = seconds_per_step(trainer, BATCHES) * trainer.steps_per_epoch
    start = time.perf_counter()
    validate()
    trainer.save()
    epoch = learning + time.perf_counter() - start
    return {"epoch": epoch, "decoding": decoding, "memory": peak_megabytes(), "outputs": outputs}


def seconds_per_step(trainer: Trainer, steps: int) -> float:
    trainer.train_step(trainer.next_batch())  # the first step is slow
    start = time.perf_counter()
    for _ in range(steps):
        trainer.train_step(trainer.next_batch())
    return (time.perf_counter() - start) / steps


def generation_row() -> dict[str, Any]:
    start = time.perf_counter()
    rebuild.__wrapped__()
    theirs = time.perf_counter() - start
    rows = 25_000
    with TemporaryDirectory() as folder:
        buckets = [
            {"ops": 3, "count": rows - 4000},
            *({"ops": ops, "shape": "balanced", "count": 1000} for ops in range(4, 8)),
        ]
        start = time.perf_counter()
        compgen.generate({"data": {"task": "expressions", "splits": {"train": buckets}}}, folder)
    return comparison("data", "generating seconds", theirs, time.perf_counter() - start)


def comparison(subject: str, measure: str, published: float, one_run: float, each_core: float = nan) -> dict[str, Any]:
    """Return a row of the table. A gain is the published loop's figure divided by ours."""
    return {
        "subject": subject,
        "measure": measure,
        "published": published,
        "one_run": one_run,
        "each_core": each_core,
        "one_run_gain": published / one_run,
        "each_core_gain": published / each_core,
    }


def in_fresh_processes(function: Any, calls: list[tuple[Any, ...]]) -> list[dict[str, Any]]:
    with ProcessPoolExecutor(len(calls), get_context("spawn")) as pool:
        return [future.result() for future in [pool.submit(function, *call) for call in calls]]


def main() -> None:
    cores = default_jobs("cpu")
    splits = study1_splits()
    rows = []
    with TemporaryDirectory() as folder:
        files = {arch: Path(folder, f"{arch}.pt") for arch in RATES}
        stock = {arch: in_fresh_processes(time_baseline, [(arch, splits, files[arch], cores)])[0] for arch in RATES}
        os.environ.update(worker_environment())
        for arch, theirs in stock.items():
            (one,) = in_fresh_processes(time_ours, [(arch, splits, files[arch], 0, cores)])
            several = in_fresh_processes(time_ours, [(arch, splits, files[arch], seed, 1) for seed in range(cores)])
            if any(ours["outputs"] != theirs["outputs"] for ours in (one, *several)):
                raise SystemExit(f"{arch}: the two sides decoded different text, so their times do not compare")
            for key in ("epoch", "decoding"):
                shared = fmean(worker[key] for worker in several) / cores
                rows.append(comparison(arch, f"{key} seconds", theirs[key], one[key], shared))
            rows.append(comparison(arch, "peak megabytes", theirs["memory"], one["memory"], several[0]["memory"]))
    report("loop", [{"cores": cores, **row} for row in (*rows, generation_row())])


if __name__ == "__main__":
    main()
