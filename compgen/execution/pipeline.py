"""Carry out jobs in this process. Each run is set up, fitted and evaluated."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from compgen.execution.job import Emit, Job, describe_os_error
from compgen.execution.run_attempt import RunAttempt
from compgen.store.run_folder import locked
from compgen.training.devices import choose_device, controlled_torch
from compgen.training.stacked import StackedTrainer, fit_together
from compgen.training.trainer import Trainer
from generator.common.errors import InputError

_LOCK_WAIT_SECONDS = 60  # the worker of a killed command may still be saving


def execute(jobs: Sequence[Job], emit: Emit, should_stop: Callable[[], bool]) -> list[str]:
    """Carry out one run, or several that have `train.stack` and share an architecture.

    Each job ends with one `end` event, whatever goes wrong. Returns the jobs' statuses.
    """
    statuses = {}

    def end(job: Job, status: str, message: str = "") -> None:
        statuses[job.name] = status
        emit({"run": job.name, "kind": "end", "status": status, "error": message})

    try:
        device = choose_device(jobs[0].device)
    except InputError as error:
        for job in jobs:
            end(job, "failed", str(error))
        return ["failed"] * len(jobs)

    with controlled_torch(device), ExitStack() as cleanup:
        stacked: dict[StackedTrainer, _LockedRun] = {}
        for job in jobs:
            try:
                run = _LockedRun(job, emit, should_stop)
            except InputError as error:
                end(job, "failed", str(error))
                continue
            except OSError as error:
                end(job, "failed", describe_os_error(error))
                continue
            cleanup.callback(run.release)
            try:
                trainer = run.attempt.set_up()
                if isinstance(trainer, StackedTrainer):
                    stacked[trainer] = run
                    continue
                if trainer:
                    trainer.fit()
            except Exception as error:
                end(job, *run.finish(None, error))
            else:
                end(job, *run.finish(trainer, None))
        for trainer, failure in fit_together(list(stacked)):
            run = stacked[trainer]
            end(run.attempt.job, *run.finish(trainer, failure))
    return [statuses[job.name] for job in jobs]


class _LockedRun:
    """An attempt, with the lock on its folder."""

    def __init__(self, job: Job, emit: Emit, should_stop: Callable[[], bool]) -> None:
        with ExitStack() as held:
            held.enter_context(locked(Path(job.folder), _LOCK_WAIT_SECONDS))
            self.attempt = RunAttempt(job, emit, should_stop)
            held.callback(self.attempt.tracking.close)
            self.release = held.pop_all().close

    def finish(self, trainer: Trainer | None, error: Exception | None) -> tuple[str, str]:
        """Evaluate the run unless there was an error, and let go of its folder. Returns its status and any message."""
        try:
            if error:
                return self.attempt.record_error(error)
            self.attempt.evaluate(trainer)
            return "finished", ""
        except Exception as late_error:
            return self.attempt.record_error(late_error)
        finally:
            self.release()
