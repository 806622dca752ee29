"""Mirror a run's history to TensorBoard or Weights & Biases. The run's own files remain the record."""

import uuid
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from compgen.store.record import RunRecord
from generator.common.errors import SettingError
from generator.common.storage import write_file

Metrics = dict[str, float]


class Tracker(Protocol):
    def log(self, metrics: Metrics, epoch: int) -> None: ...

    def close(self) -> None: ...


class _TensorBoard:
    def __init__(self, record: RunRecord, folder: Path, first_epoch: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        # Hides what a killed attempt logged from this epoch on.
        self._writer = SummaryWriter(str(folder / "tensorboard"), purge_step=first_epoch)

    def log(self, metrics: Metrics, epoch: int) -> None:
        for name, value in metrics.items():
            self._writer.add_scalar(name, value, epoch)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()


class _WeightsAndBiases:
    def __init__(self, record: RunRecord, folder: Path, first_epoch: int) -> None:
        import wandb

        self._run = wandb.init(
            dir=folder,
            id=_wandb_id(folder),
            name=record.run,
            group=record.model,
            config={"seed": record.seed, **record.config},
            resume="allow",
            reinit="create_new",  # the runs of a stack share a process
            settings=wandb.Settings(silent=True, console="off"),
        )
        self._run.define_metric("*", step_metric="epoch")

    def log(self, metrics: Metrics, epoch: int) -> None:
        self._run.log({**metrics, "epoch": epoch})

    def close(self) -> None:
        self._run.finish()


def _wandb_id(folder: Path) -> str:
    """A random id, kept in the run's folder. One made from the run's name would be shared with other folders."""
    path = folder / "wandb-id.txt"
    if not path.exists():
        write_file(path, uuid.uuid4().hex)
    return path.read_text(encoding="utf-8").strip()


_TRACKERS: dict[str, Callable[[RunRecord, Path, int], Tracker]] = {
    "tensorboard": _TensorBoard,
    "wandb": _WeightsAndBiases,
}


def require_trackers(names: Sequence[str]) -> None:
    for name in names:
        if find_spec(name) is None:
            raise SettingError(("track",), f"{name} is not installed; in compgen's folder, run: pip install '.[track]'")


class Tracking:
    """Feeds every tracker. One that fails is dropped with a note, and the run goes on."""

    def __init__(self, names: Sequence[str], record: RunRecord, folder: Path, note: Callable[[str], None]) -> None:
        self._record = record
        self._folder = folder
        self._note = note
        self._trackers: dict[str, Tracker | None] = dict.fromkeys(names)

    def log(self, metrics: Metrics, epoch: int, is_new_epoch: bool = True) -> None:
        for name, tracker in list(self._trackers.items()):
            try:
                if tracker is None:
                    first_epoch = epoch if is_new_epoch else epoch + 1
                    tracker = self._trackers[name] = _TRACKERS[name](self._record, self._folder, first_epoch)
                tracker.log(metrics, epoch)
            except Exception as error:
                self._drop(name, error)

    def close(self) -> None:
        for name, tracker in list(self._trackers.items()):
            try:
                if tracker is not None:
                    tracker.close()
            except Exception as error:
                self._drop(name, error)

    def _drop(self, name: str, error: Exception) -> None:
        del self._trackers[name]
        self._note(f"{name} failed and is turned off for this run: {type(error).__name__}: {error}")
