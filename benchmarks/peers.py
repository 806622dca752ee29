"""Send a small study through another tool, and check that compgen gives the accuracy that the tool does.

Install each tool in an environment of its own, and give its program:

    python benchmarks/peers.py yoyodyne ENV/bin/yoyodyne --out DIR
    python benchmarks/peers.py lm-eval ENV/bin/lm_eval --out DIR
    python benchmarks/peers.py serve ENV/bin/transformers --out DIR

`serve` starts `transformers serve` on this machine, and reports its model beside an LSTM, a prompted
T5 and any predictions that the other two have left in DIR.
"""

import argparse
import contextlib
import json
import math
import socket
import subprocess
import time
from pathlib import Path

import pandas as pd
import yaml

import compgen

LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
YOYODYNE_PREDICTIONS = "yoyodyne.test.txt"
STUDY = {
    "name": "peers",
    "data": {
        "task": "expressions",
        "operands": [1, 15],
        "operators": ["+", "-"],
        "splits": {
            "train": [{"ops": 1, "count": 220}],
            "val": [{"ops": 1, "count": 20}],
            "test": [{"ops": 1, "count": 30}],
        },
    },
    "seeds": [0],
}


def accuracy_on_test(predictions: Path, out: Path) -> float:
    results = compgen.score(STUDY, predictions, out).results
    return results.query("split == 'test' and slice == 'all'")["accuracy"].item()


def require_agreement(tool: str, theirs: float, ours: float) -> None:
    print(f"{tool} reports {theirs:.4f}, and compgen {ours:.4f}")
    if not math.isclose(theirs, ours, abs_tol=1e-6):
        raise SystemExit("They differ")
    if ours in (0, 1):
        raise SystemExit("Agreeing on all or nothing shows little; change the study")


def through_yoyodyne(program: str, out: Path) -> None:
    data = out / "tsv"
    compgen.export(STUDY, data, kind="tsv")
    files = {name: str(data / f"{name}.tsv") for name in ("train", "val", "test")}
    sizes = {"embedding_size": 32, "hidden_size": 48, "dropout": 0.0}
    config = {
        "seed_everything": 0,
        "trainer": {
            "accelerator": "cpu",
            "max_epochs": 30,
            "check_val_every_n_epoch": 10,
            "enable_progress_bar": False,
        },
        "data": {
            "model_dir": str(out / "model"),
            **files,
            "predict": files["test"],
            "batch_size": 32,
            "max_target_length": 6,
        },
        "checkpoint": {"monitor": "val_accuracy", "mode": "max"},
        "prediction": {"path": str(out / YOYODYNE_PREDICTIONS)},
        "model": {
            "class_path": "yoyodyne.models.SoftAttentionLSTMModel",
            "init_args": {
                "source_encoder": {"class_path": "yoyodyne.models.modules.LSTMEncoder", "init_args": sizes},
                "embedding_size": 32,
                "decoder_hidden_size": 96,
                "decoder_dropout": 0.0,
                "optimizer": {"class_path": "torch.optim.Adam", "init_args": {"lr": 0.01}},
            },
        },
    }
    (out / "yoyodyne.yaml").write_text(yaml.safe_dump(config))
    options = ["--config", "yoyodyne.yaml"]
    subprocess.run([program, "fit", *options], cwd=out, check=True)
    (checkpoint,) = out.glob("lightning_logs/*/checkpoints/*.ckpt")
    options += ["--ckpt_path", str(checkpoint)]
    logger = json.dumps({"class_path": "CSVLogger", "init_args": {"save_dir": str(out / "model")}})
    subprocess.run([program, "test", *options, "--trainer.logger", logger], cwd=out, check=True)
    subprocess.run([program, "predict", *options], cwd=out, check=True)
    (metrics,) = (out / "model").rglob("metrics.csv")
    theirs = pd.read_csv(metrics)["test_accuracy"].item()
    require_agreement("Yoyodyne", theirs, accuracy_on_test(out / YOYODYNE_PREDICTIONS, out / "scored-yoyodyne"))


def through_lm_eval(program: str, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(out):  # lm-eval must run where the export did
        compgen.export(STUDY, "tasks", kind="lm-eval")
    model = ["--model", "hf", "--model_args", f"pretrained={LANGUAGE_MODEL},dtype=float32", "--device", "cpu"]
    task = ["--include_path", "tasks", "--tasks", "compgen_test", "--num_fewshot", "4", "--batch_size", "30"]
    subprocess.run([program, *model, *task, "--log_samples", "--output_path", "samples"], cwd=out, check=True)
    (summary,) = out.glob("samples/*/results_*.json")
    theirs = json.loads(summary.read_text())["results"]["compgen_test"]["exact_match,none"]
    require_agreement("lm-eval", theirs, accuracy_on_test(summary.parent, out / "scored-lm-eval"))


def through_a_server(program: str, out: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    few_shot = {"shots": 4, "max_tokens": 12}
    served = {"arch": "api", "url": f"http://127.0.0.1:{port}/v1", "model": LANGUAGE_MODEL, "key_variable": None}
    served |= {"decoder": few_shot, "splits": ["test"], "concurrency": 2, "timeout": 600}
    models = {
        "lstm": {"arch": "lstm", "embedding": 16, "hidden": 64, "source_width": None},
        "flan-t5-small": {
            "arch": "pretrained",
            "model": "google/flan-t5-small",
            "decoder": few_shot,
            "train": {"epochs": 0},
        },
        "served": {**served, "endpoint": "completions"},
        "served-chat": {**served, "system": "Answer the last sum with the number only."},
    }
    if (out / YOYODYNE_PREDICTIONS).exists():
        description = "Yoyodyne's LSTM with attention"
        models["yoyodyne"] = {
            "arch": "predictions",
            "files": [out / YOYODYNE_PREDICTIONS],
            "description": description,
            "supervision": [],
        }
    train = {"epochs": 40, "batch_size": 32, "lr": 0.02, "warmup_steps": 10, "scored_rows": 30, "watched_rows": 0}
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with subprocess.Popen([program, "serve", *options]) as server:
        try:
            wait_for(server, port)
            report = compgen.run_study({**STUDY, "models": models, "train": train}, out / "side-by-side", jobs=1)
        finally:
            server.terminate()
    print(report)
    if report.unfinished:
        raise SystemExit("A run failed")


def wait_for(server: subprocess.Popen, port: int) -> None:
    while server.poll() is None:
        with socket.socket() as connection:
            if connection.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(1)
    raise SystemExit("The server did not start")


def main() -> None:
    checks = {"yoyodyne": through_yoyodyne, "lm-eval": through_lm_eval, "serve": through_a_server}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tool", choices=checks)
    parser.add_argument("program", help="the tool's program, as an absolute path or a name on PATH")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    checks[arguments.tool](arguments.program, arguments.out.resolve())


if __name__ == "__main__":
    main()
