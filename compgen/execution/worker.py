"""A worker process: stacks of jobs come in on stdin and events go out on stdout, as JSON lines.

When stdin closes, which it does even if the parent is killed, the worker saves and leaves.
"""

import atexit
import gc
import json
import os
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue

from compgen.execution.job import Event, Job, deferred_signals


def serve(plugins: list[str]) -> None:
    events = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a plugin's prints must not reach the parent's parser
    # A descriptor of our own: a thread blocked in sys.stdin can abort the interpreter's shutdown.
    requests = os.fdopen(os.dup(sys.stdin.fileno()), "rb", buffering=0)
    # On Windows, loading a BLAS library inspects stdin, and would wait for the read that is pending on it.
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    stacks: SimpleQueue[list[Job] | None] = SimpleQueue()

    def emit(event: Event) -> None:
        with suppress(OSError):  # the parent has died
            events.write(json.dumps(event).encode() + b"\n")

    with deferred_signals() as stop:

        def listen() -> None:
            for line in requests:
                if line.endswith(b"\n"):
                    stacks.put([Job.from_json(fields) for fields in json.loads(line)])
            stop.ask()
            stacks.put(None)

        threading.Thread(target=listen, daemon=True).start()
        from compgen.config.plugins import load_plugins
        from compgen.execution.training_step import execute

        load_plugins(plugins)
        while jobs := stacks.get():
            if stop.asked():
                for job in jobs:
                    emit({"run": job.name, "kind": "end", "status": "interrupted", "error": ""})
            else:
                execute(jobs, emit, stop.asked)


if __name__ == "__main__":
    gc.set_threshold(100_000)  # as the command does
    atexit.register(gc.freeze)
    serve(sys.argv[1:])
