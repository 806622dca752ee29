"""How near training comes to the rate of one large matrix product, on one core. Run it on an idle machine.

Only the products that a model needs are counted: those of its weights with real tokens. Batches are shuffled.
"""

import os
import time
from typing import Any

import torch
from measurements import report
from speed import VOCABULARY, examples, in_fresh_processes, seconds_per_step, study1_splits

import compgen
from compgen.config.load import find_study
from compgen.config.yaml_reader import read_yaml
from compgen.data.datasets import Seq2SeqDataset
from compgen.execution.job import worker_environment
from compgen.models.architecture import MODELS
from compgen.train_config import TrainConfig
from compgen.training.devices import controlled_torch
from compgen.training.trainer import Trainer

QUICK = read_yaml(find_study("quick")).values["models"]["transformer"]
PUBLISHED = read_yaml(find_study("study1")).values["models"]
# The model's settings, and the steps to time.
TIMED = {
    "the published LSTM": (PUBLISHED["lstm"], 20),
    "the published Transformer": (PUBLISHED["transformer"], 20),
    "quick's Transformer": (QUICK, 100),
}


def needed_operations(model: torch.nn.Module, train: Seq2SeqDataset) -> float:
    """Of a training pass: six per weight for each token that the weight's matrix must meet."""
    width = getattr(model, "source_width", None)  # the published LSTM's padding is part of the model
    source_tokens = width * len(train) if width else int(train.sources.lengths.sum())
    total = 0
    for name, weight in model.named_parameters():
        if weight.dim() == 2 and "embedding" not in name:
            reads_source = name.startswith("encoder") or "cross_attention.key_value" in name
            total += 6 * weight.numel() * (source_tokens if reads_source else int(train.targets.lengths.sum()))
    return total


def matrix_product_rate() -> float:
    matrix = torch.randn(2048, 2048)
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        torch.mm(matrix, matrix)
        seconds.append(time.perf_counter() - start)
    return 2 * len(matrix) ** 3 / min(seconds)


def time_training(settings: dict[str, Any], steps: int, problems: list[compgen.Problem]) -> dict[str, Any]:
    recipe = settings.pop("train", {})
    train = examples(problems)
    with controlled_torch(train.device):
        model = MODELS.parse(settings).build_for(VOCABULARY)
        trainer = Trainer(model, train, TrainConfig(**recipe), seed=0)
        step = seconds_per_step(trainer, steps)
        rate = needed_operations(model, train) / (step * trainer.steps_per_epoch)
        return {"step": step, "rate": rate, "peak": matrix_product_rate()}


def main() -> None:
    os.environ.update(worker_environment())
    problems = study1_splits()["train"]
    rows = []
    for name, (settings, steps) in TIMED.items():
        (timed,) = in_fresh_processes(time_training, [(settings, steps, problems)])
        rows.append(
            {
                "model": name,
                "step_ms": 1000 * timed["step"],
                "gflops": timed["rate"] / 1e9,
                "large_product_gflops": timed["peak"] / 1e9,
                "share": timed["rate"] / timed["peak"],
            }
        )
    report("products", rows)


if __name__ == "__main__":
    main()
