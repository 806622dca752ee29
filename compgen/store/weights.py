"""The weights of a run that has finished training."""

import os
import shutil
from pathlib import Path

from torch import Tensor

from compgen.store.checkpoint import load_tensors
from compgen.store.record import RunRecord
from compgen.store.run_folder import WEIGHTS, RunFolder
from generator.common.storage import atomic_file


def weights_file(folder: RunFolder, record: RunRecord, which: str | None = None) -> Path | None:
    """Return the file of a run's "best" or "last" weights, by default those it is scored with; None if it has none."""
    if not record.has_weights:
        return None
    return folder.path / WEIGHTS[which or record.train.select]


def stored_weights(folder: RunFolder, record: RunRecord, which: str | None = None) -> dict[str, Tensor] | None:
    """Return what `weights_file` holds. None means that the model is used as its architecture builds it."""
    path = weights_file(folder, record, which)
    return load_tensors(path)[0] if path else None


def share_file(source: Path, destination: Path) -> None:
    """Give a file a second name, which takes no space and outlives the first."""
    destination.unlink(missing_ok=True)
    try:
        os.link(source, destination)
    except OSError:  # the file system has no hard links
        with source.open("rb") as original, atomic_file(destination) as copy:
            shutil.copyfileobj(original, copy)
