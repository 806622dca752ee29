"""With `train.horizon`, a run with more epochs takes the same steps as one with fewer, and can go on from its end."""

from dataclasses import replace
from pathlib import Path

from compgen.store.run_folder import CONTINUE, RunFolder
from compgen.store.run_spec import RunSpec, slug


def run_to_continue(run: RunSpec, runs: Path) -> RunFolder | None:
    """Return the longest trained run in the folder `runs` that differs from `run` only in having fewer epochs."""
    train = run.recipe.train
    if not train.horizon:
        return None
    by_epochs = {}
    for checkpoint in runs.glob(f"{slug(run.model)}-seed{run.seed}-*/{CONTINUE}"):
        folder = RunFolder(checkpoint.parent)
        record = folder.read_if_valid()
        if "files" not in record:
            continue
        epochs = record["config"]["train"]["epochs"]
        shorter = replace(run, recipe=replace(run.recipe, train=train.model_copy(update={"epochs": epochs})))
        if epochs < train.epochs and shorter.identity == record["identity"]:
            by_epochs[epochs] = folder
    return by_epochs[max(by_epochs)] if by_epochs else None
