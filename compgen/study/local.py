"""The local executor: worker processes of one thread each, reused from run to run."""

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
from dataclasses import asdict
from pathlib import Path
from queue import Empty, SimpleQueue

from compgen.study.job import Emit, Event, Job, worker_environment
from compgen.study.run import RunFolder
from compgen.study.stopping import STOP_SIGNALS, Stopped, StopRequest, deferred_signals

_SAVE_SECONDS = 60


def default_jobs(device: str) -> int:
    """A process per core that this one may use; a single process on an accelerator."""
    if device != "cpu":
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container's quota; "max" when there is none
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def run_in_this_process(jobs: Sequence[Job], emit: Emit) -> None:
    """For parts defined in a script or notebook, which a worker could not import."""
    from compgen.study.execution import execute

    with deferred_signals() as stop:
        for job in jobs:
            execute(job, emit, stop.asked)
            if stop.asked():
                raise Stopped(stop.signals[0])


def run_in_workers(jobs: Sequence[Job], count: int, plugins: Sequence[str], emit: Emit) -> None:
    waiting, inbox = deque(jobs), SimpleQueue[tuple[_Worker, Event | None]]()
    workers: list[_Worker] = []
    with deferred_signals() as stop:
        try:
            while not stop.asked() and (waiting or any(worker.job for worker in workers)):
                while waiting and sum(bool(worker.job) for worker in workers) < count:
                    workers.append(_Worker(plugins, inbox))
                    workers[-1].start(waiting.popleft())
                try:
                    worker, event = inbox.get(timeout=0.1)
                except Empty:
                    continue
                if not worker.job:
                    continue
                event = event or worker.report_death()
                emit(event)
                if event["kind"] != "end":
                    continue
                if event["status"] == "interrupted" and not stop.asked():
                    stop.ask()
                if event["status"] == "finished" and waiting and not stop.asked():
                    worker.start(waiting.popleft())
                else:  # after a failure, a fresh process is the only sure way to a clean state
                    worker.dismiss()
        finally:
            _shut_down(workers, stop)
    if stop.asked():
        raise Stopped(stop.signals[0])


class _Worker:
    def __init__(self, plugins: Sequence[str], inbox: "SimpleQueue[tuple[_Worker, Event | None]]") -> None:
        self.job: Job | None = None
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "compgen.study.worker", *plugins],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **worker_environment()},
        )
        assert self.process.stdin and self.process.stdout
        self._requests, self._events = self.process.stdin, self.process.stdout
        threading.Thread(target=self._relay, args=(inbox,), daemon=True).start()

    def start(self, job: Job) -> None:
        self.job = job
        with suppress(BrokenPipeError):  # the relay reports the death
            self._requests.write(json.dumps(asdict(job)).encode() + b"\n")
            self._requests.flush()

    def dismiss(self) -> None:
        self.job = None
        with suppress(BrokenPipeError):
            self._requests.close()

    def report_death(self) -> Event:
        """The end that a dead worker could not record for its run."""
        assert self.job
        code, folder = self.process.wait(), RunFolder(Path(self.job.folder))
        end = {"run": self.job.name, "kind": "end"}
        if -code in STOP_SIGNALS:
            return {**end, "status": "interrupted", "error": ""}
        cause = f"exit status {code}" if code >= 0 else signal.strsignal(-code)
        hint = "; it probably ran out of memory, so lower --jobs or train.batch_size" if code == -9 else ""
        failure = {"status": "failed", "error": f"its process died ({cause}){hint}"}
        with suppress(OSError):
            folder.write({**folder.read_if_sound(), **self.job.record, **failure})
        return {**end, **failure}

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
    deadline, requests = time.monotonic() + _SAVE_SECONDS, len(stop.signals)
    for worker in workers:
        while worker.process.poll() is None:
            if signal.SIGINT in stop.signals[requests:] or time.monotonic() > deadline:
                worker.process.kill()
            time.sleep(0.02)
