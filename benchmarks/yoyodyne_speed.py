"""A training step of the published Transformer beside Yoyodyne's of the same size, each on every core.

Install Yoyodyne in an environment of its own, and run this on an idle machine:

    python benchmarks/yoyodyne_speed.py ENV/bin/yoyodyne

Both train on shuffled batches of 64 of Study 1's rows. Yoyodyne's time is from Lightning's profiler, and leaves out
start-up, loading and validation.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import yaml
from measurements import report
from speed import RATES, VOCABULARY, examples, in_fresh_processes, seconds_per_step, study1_splits

import compgen
from compgen.execution.job import worker_environment
from compgen.execution.local import default_jobs
from compgen.models.architecture import MODELS
from compgen.train_config import TrainConfig
from compgen.training.trainer import Trainer

STEPS = 40
PUBLISHED = {"arch": "transformer", "width": 256, "heads": 8, "layers": 3, "dropout": 0.1, "norm": "post"}
ENCODER = {"embedding_size": 256, "hidden_size": 1024, "layers": 3, "attention_heads": 8, "dropout": 0.1}
MODEL = {
    "source_encoder": {"class_path": "yoyodyne.models.modules.TransformerEncoder", "init_args": ENCODER},
    "embedding_size": 256,
    "decoder_hidden_size": 1024,
    "decoder_layers": 3,
    "decoder_attention_heads": 8,
    "decoder_dropout": 0.1,
    "optimizer": {"class_path": "torch.optim.Adam", "init_args": {"lr": RATES["transformer"]}},
}


def time_yoyodyne(program: str, folder: Path, threads: int) -> float:
    compgen.export("study1", folder / "data", kind="tsv")
    profiler = {"class_path": "SimpleProfiler", "init_args": {"dirpath": str(folder), "filename": "profile"}}
    config = {
        "seed_everything": 0,
        "trainer": {
            "accelerator": "cpu",
            "max_epochs": 1,
            "limit_train_batches": STEPS,
            "limit_val_batches": 1,
            "num_sanity_val_steps": 0,
            "profiler": profiler,
        },
        "data": {
            "model_dir": "model",
            "train": "data/train.tsv",
            "val": "data/val.tsv",
            "batch_size": 64,
            "max_target_length": 12,
        },
        "model": {"class_path": "yoyodyne.models.TransformerModel", "init_args": MODEL},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    subprocess.run([program, "fit", "--config", "config.yaml"], cwd=folder, env=environment, check=True)
    profile = (folder / "fit-profile.txt").read_text()
    return float(re.findall(r"run_training_batch\s*\|\s*(\S+)", profile)[0])


def time_ours(problems: list[compgen.Problem], threads: int) -> dict[str, float]:
    torch.set_num_threads(threads)
    model = MODELS.parse(PUBLISHED).build_for(VOCABULARY)
    trainer = Trainer(
        model, examples(problems), TrainConfig(lr=RATES["transformer"], weight_decay=0, clip=None), seed=0
    )
    return {"step": seconds_per_step(trainer, STEPS)}


def main() -> None:
    program = shutil.which(sys.argv[1]) if len(sys.argv) == 2 else None
    if program is None:
        raise SystemExit(__doc__)
    cores = default_jobs("cpu")
    with TemporaryDirectory() as folder:
        theirs = time_yoyodyne(os.path.abspath(program), Path(folder), cores)
    os.environ.update(worker_environment())
    ours = in_fresh_processes(time_ours, [(study1_splits()["train"], cores)])[0]["step"]
    report("yoyodyne", [{"cores": cores, "yoyodyne_seconds": theirs, "seconds": ours, "gain": theirs / ours}])


if __name__ == "__main__":
    main()
