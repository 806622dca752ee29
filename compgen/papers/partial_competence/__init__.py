"""Jamanjyothi's study of partial competence: the layout of its published checkpoints."""

from pathlib import Path
from typing import Any

from compgen.store.record import RunRecord
from compgen.store.run_folder import CHECKPOINT_READERS


def _read(path: Path) -> tuple[RunRecord, dict[str, Any]]:
    from .checkpoint import read_published_checkpoint

    return read_published_checkpoint(path)


CHECKPOINT_READERS.update({".pt": _read, ".pth": _read})
