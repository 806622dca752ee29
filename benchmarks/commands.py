"""CPU time of decoding with barely trained models, whose flat logits give many near ties.

The baseline decodes every row that has a near tie again alone, to its end. Both must give the same outputs.
An argument replaces the number of rows, as in `python benchmarks/near_ties.py 200`.
"""

import sys
import time
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from compgen.decoding.generation import LogitsProcessor, TextGenerator, Written
from compgen.decoding.output import Output
from compgen.evaluation.predictor import BATCH_SIZE
from compgen.models.architecture import MODELS
from compgen.nn.base import SequenceModel
from compgen.nn.batch import PaddedSequences
from compgen.text_table import text_table
from compgen.train_config import TrainConfig
from compgen.training.datasets import Seq2SeqDataset
from compgen.training.trainer import Trainer
from compgen.vocabulary import Vocabulary
from generator.formats import Plain
from generator.problem import Problem
from generator.tasks import TASKS

SETTINGS: list[dict[str, Any]] = [
    {"arch": "lstm", "embedding": 32, "hidden": 64, "source_width": None},
    {"arch": "transformer", "width": 32, "heads": 4, "layers": 2},
    {"arch": "gpt", "width": 32, "heads": 4, "layers": 2, "init": "gpt2"},
]
SEEDS = (0, 1)
TRAINING = TrainConfig(lr=1e-3, warmup_steps=10, batch_size=16)
TRAINING_STEPS = 5
MAX_TOKENS = 18
VOCABULARY = Vocabulary.covering(set(), "characters")


@dataclass
class Baseline(TextGenerator):
    """Leaves its near ties to `in_batches`, which decodes the whole of each such row again."""

    tied_rows: int = 0

    def _generate(self, sources: PaddedSequences, rows: Tensor, processor: LogitsProcessor | None) -> Written:
        tokens, near_ties = zip(*self._steps(sources, rows, processor), strict=True)
        has_tie = torch.stack(near_ties).any(dim=0).tolist()
        if len(rows) > 1:
            self.tied_rows += sum(has_tie)
        return torch.stack(tokens, dim=1).tolist(), has_tie


def barely_trained(settings: dict[str, Any], seed: int, problems: list[Problem]) -> SequenceModel:
    torch.manual_seed(seed)
    model = MODELS.parse(settings).build_for(VOCABULARY)
    trainer = Trainer(model, Seq2SeqDataset.of(problems, Plain(), VOCABULARY, torch.device("cpu")), TRAINING, seed)
    for rows in torch.arange(len(problems)).split(TRAINING.batch_size):
        trainer.train_step(trainer.collate(rows))
    return model


def timed(writer: TextGenerator, prompts: list[str]) -> tuple[float, list[Output]]:
    start = time.process_time()
    outputs = writer.generate(prompts)
    return time.process_time() - start, outputs


def main() -> None:
    torch.set_num_threads(1)
    counts = {"train": TRAINING_STEPS * TRAINING.batch_size, "test": int(sys.argv[1]) if sys.argv[1:] else 1000}
    buckets = {name: [{"ops": 7, "count": count}] for name, count in counts.items()}
    task = TASKS.parse({"task": "expressions", "splits": buckets})
    splits = {split.name: list(split.problems) for split in task.make_splits()}
    prompts = [problem.input for problem in splits["test"]]
    lines = []
    for settings in SETTINGS:
        for seed in SEEDS:
            model = barely_trained(settings, seed, splits["train"])
            baseline = Baseline(model, VOCABULARY, MAX_TOKENS, BATCH_SIZE)
            writer = TextGenerator(model, VOCABULARY, MAX_TOKENS, BATCH_SIZE)
            writer.generate(prompts[:2])  # a model's first call is slow
            before, expected = timed(baseline, prompts)
            after, outputs = timed(writer, prompts)
            if outputs != expected:
                raise SystemExit(f"{settings['arch']}, seed {seed}: the outputs differ from the baseline's")
            times = [f"{before:.2f} s", f"{after:.2f} s", f"{before / after:.1f}"]
            lines.append([settings["arch"], seed, baseline.tied_rows, *times])
    header = ("model", "seed", "rows with a near tie", "baseline", "compgen", "ratio")
    print(text_table(header, lines, right_aligned=range(1, len(header))))


if __name__ == "__main__":
    main()
