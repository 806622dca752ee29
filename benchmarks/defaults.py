"""Compare candidates for the default models and optimizer on `val` of three small tasks. No test split exists.

    python benchmarks/defaults.py [ARCHITECTURE ...]

Each candidate changes one thing in BASE. Finished runs are kept in results/benchmarks/defaults, so it resumes.
"""

import random
import string
import sys
from pathlib import Path

import pandas as pd

import compgen

OUT = Path("results/benchmarks")
SEEDS = [0]
TRAIN = {"epochs": 30, "warmup_steps": 48, "lr": 3e-3, "weight_decay": 0.1, "clip": 1, "select": "last"}
ATTENTION = {
    "width": 128,
    "heads": 4,
    "layers": 2,
    "dropout": 0,
    "norm": "pre",
    "embedding_scale": 1,
    "positions": "sinusoidal",
}
BASE = {
    "transformer": ATTENTION,
    "gpt": ATTENTION,
    "lstm": {"embedding": 128, "hidden": 128, "dropout": 0, "source_width": None, "attention": True},
}
OF_THE_OPTIMIZER = {
    "base": {},
    "lr 1e-3": {"train": {"lr": 1e-3}},
    "no decay or clipping": {"train": {"weight_decay": 0, "clip": None}},
}
OF_ATTENTION = {"rope": {"positions": "rope"}, "dropout 0.1": {"dropout": 0.1}}
CANDIDATES = {
    "transformer": OF_THE_OPTIMIZER | OF_ATTENTION | {"post-norm, scaled": {"norm": "post", "embedding_scale": None}},
    "gpt": OF_THE_OPTIMIZER | OF_ATTENTION,
    "lstm": OF_THE_OPTIMIZER | {"no attention": {"attention": False}, "dropout 0.1": {"dropout": 0.1}},
}


def reversal() -> dict:
    """Reverse 2 to 8 of ten letters."""
    rng = random.Random(0)
    words: dict[str, None] = {}
    while len(words) < 1200:
        words["".join(rng.choices(string.ascii_lowercase[:10], k=rng.randint(2, 8)))] = None
    rows = [f"{word},{word[::-1]}\n" for word in words]
    rng.shuffle(rows)
    splits = {}
    for name, lines in (("train", rows[:1000]), ("val", rows[1000:])):
        splits[name] = OUT / "defaults" / f"{name}.csv"
        splits[name].parent.mkdir(parents=True, exist_ok=True)
        splits[name].write_text("input,output\n" + "".join(lines))
    return {"task": "files", "splits": splits}


def tasks() -> dict[str, dict]:
    expressions = {"train": [{"ops": 2, "count": 1000}], "val": [{"ops": 2, "count": 200}]}
    sums = {"train": {"count": 1000}, "val": {"count": 200}}
    return {
        "reversal": reversal(),
        "addition": {"task": "digits", "digits": 2, "splits": sums},
        "expressions": {"task": "expressions", "operands": [1, 9], "splits": expressions},
    }


def measure(architecture: str, seed: int) -> pd.DataFrame:
    models = {}
    for name, change in CANDIDATES[architecture].items():
        models[name] = {"arch": architecture, **BASE[architecture], **change}
    scores = []
    for task, data in tasks().items():
        study = {"data": data, "models": models, "train": TRAIN, "seeds": [seed]}
        results = compgen.run_study(study, OUT / "defaults" / f"{task}-{architecture}-{seed}", jobs=1).results
        whole = results[(results["slice"] == "all") & (results["split"] == "val")]
        scores.append(whole[["run", "model", "seed", "n", "correct", "accuracy"]].assign(arch=architecture, task=task))
    return pd.concat(scores)


if __name__ == "__main__":
    table = pd.concat(measure(architecture, seed) for seed in SEEDS for architecture in sys.argv[1:] or BASE)
    table.to_csv(OUT / "defaults.csv", index=False)
    print(table.pivot_table("accuracy", ["arch", "model"], "task", margins=True, margins_name="mean").round(3))
