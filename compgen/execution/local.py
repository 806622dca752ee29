"""The local executor: worker processes that are reused from run to run."""

import ctypes
import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from compgen.execution.job import (
    STOP_SIGNALS,
    Emit,
    Event,
    Job,
    Stopped,
    StopRequest,
    deferred_signals,
    in_stacks,
    worker_environment,
)
from compgen.store.run_folder import RunFolder

_SAVE_SECONDS = 60
_WORKERS_ON_A_GPU = 4


def default_jobs(device: str, threads: int = 1, share_gpus: bool = False) -> int:
    """How many workers to start: one for each `threads` cores, or one for each GPU.

    With `share_gpus` each GPU gets several, since a small model leaves most of one idle.
    """
    on_cores = max(usable_cores() // threads, 1)
    if device == "cpu":
        return on_cores
    gpus = len(visible_cards(device))
    if share_gpus and device == "cuda":
        return max(min(gpus * _WORKERS_ON_A_GPU, on_cores), gpus)
    return gpus


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container's quota; "max" when there is none
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def may_have_a_gpu() -> bool:
    """False on Linux with neither NVIDIA's driver nor AMD's, which can be told without the seconds that torch takes."""
    if sys.platform != "linux" or "torch" in sys.modules or os.path.exists("/dev/kfd"):
        return True
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def visible_cards(device: str) -> Sequence[str | None]:
    """Each CUDA card, as CUDA_VISIBLE_DEVICES names it; [None] on other devices."""
    if device != "cuda":
        return [None]
    import torch

    count = torch.cuda.device_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [name.strip() for name in (listed.split(",") if listed else map(str, range(count)))][:count]


def run_in_this_process(jobs: Sequence[Job], emit: Emit) -> None:
    """For parts defined in a script or notebook, which a worker could not import."""
    from compgen.execution.training_step import execute

    with deferred_signals() as stop:
        for stack in in_stacks(jobs, 1):
            execute(stack, emit, stop.asked)
            if stop.asked():
                raise Stopped(stop.signals[0])


def run_in_workers(
    jobs: Sequence[Job], count: int, cards: Sequence[str | None], plugins: Sequence[str], emit: Emit
) -> None:
    waiting = deque(in_stacks(jobs, count))
    inbox = SimpleQueue[tuple[_Worker, Event | None]]()
    workers: list[_Worker] = []
    with deferred_signals() as stop:
        try:
            while not stop.asked() and (waiting or any(worker.jobs for worker in workers)):
                while waiting and len(busy := [worker.card for worker in workers if worker.jobs]) < count:
                    workers.append(_Worker(min(cards, key=busy.count), plugins, inbox))
                    workers[-1].start(waiting.popleft())
                try:
                    worker, event = inbox.get(timeout=0.1)
                except Empty:
                    continue
                if not worker.jobs:
                    continue
                for report in [event] if event else worker.report_death():
                    emit(report)
                    if report["kind"] == "end":
                        worker.end(report)
                        if report["status"] == "interrupted" and not stop.asked():
                            stop.ask()
                if worker.jobs:
                    continue
                if worker.healthy and waiting and not stop.asked():
                    worker.start(waiting.popleft())
                else:
                    worker.dismiss()
        finally:
            _shut_down(workers, stop)
    if stop.asked():
        raise Stopped(stop.signals[0])


class _Worker:
    def __init__(
        self, card: str | None, plugins: Sequence[str], inbox: "SimpleQueue[tuple[_Worker, Event | None]]"
    ) -> None:
        self.jobs: dict[str, Job] = {}  # those that have not ended
        self.card = card
        self.healthy = True
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "compgen.execution.worker", *plugins],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **worker_environment(), **({} if card is None else {"CUDA_VISIBLE_DEVICES": card})},
        )
        assert self.process.stdin and self.process.stdout
        self._requests = self.process.stdin
        self._events = self.process.stdout
        threading.Thread(target=self._relay, args=(inbox,), daemon=True).start()

    def start(self, jobs: list[Job]) -> None:
        self.jobs = {job.name: job for job in jobs}
        with suppress(OSError):  # the relay reports the death
            self._requests.write(json.dumps([job.as_json() for job in jobs]).encode() + b"\n")
            self._requests.flush()

    def end(self, event: Event) -> None:
        del self.jobs[event["run"]]
        # After a failure, a fresh process is the only sure way to a clean state.
        self.healthy &= event["status"] == "finished"

    def dismiss(self) -> None:
        self.jobs = {}
        with suppress(OSError):
            self._requests.close()

    def report_death(self) -> list[Event]:
        """The ends that a dead worker could not record for its runs."""
        code = self.process.wait()
        if -code in STOP_SIGNALS:
            return [{"run": name, "kind": "end", "status": "interrupted", "error": ""} for name in self.jobs]
        cause = f"exit status {code}" if code >= 0 else signal.strsignal(-code)
        advice = next(iter(self.jobs.values())).memory_advice
        hint = f"; it probably ran out of memory: {advice}" if code == -9 else ""
        message = f"its process died ({cause}){hint}"
        for job in self.jobs.values():
            folder = RunFolder(Path(job.folder))
            folder.write_failure(job.record.over(folder.read_if_valid()), message)
        return [{"run": name, "kind": "end", "status": "failed", "error": message} for name in self.jobs]

    def _relay(self, inbox: "SimpleQueue[tuple[_Worker, Event | None]]") -> None:
        with self._events:
            for line in self._events:
                with suppress(ValueError):  # a line cut short by a kill
                    inbox.put((self, json.loads(line)))
        inbox.put((self, None))


def _shut_down(workers: list[_Worker], stop: StopRequest) -> None:
    """Let each worker save. A further Ctrl-C, or a minute's wait, kills those that remain."""
    for worker in workers:
        worker.dismiss()
    deadline = time.monotonic() + _SAVE_SECONDS
    requests = len(stop.signals)
    for worker in workers:
        while worker.process.poll() is None:
            if signal.SIGINT in stop.signals[requests:] or time.monotonic() > deadline:
                worker.process.kill()
            time.sleep(0.02)
