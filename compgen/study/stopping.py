"""Turn Ctrl-C and SIGTERM into a request to stop, so that work can be saved first."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Stopped(KeyboardInterrupt):
    """Work was saved and then stopped."""

    def __init__(self, signal_number: int = signal.SIGINT) -> None:
        self.signal_number = signal_number


class StopRequest:
    def __init__(self) -> None:
        self.count = 0
        self.signal_number: int = signal.SIGINT

    def ask(self, signal_number: int = signal.SIGINT, _frame: object = None) -> None:
        self.count += 1
        self.signal_number = signal_number

    def asked(self) -> bool:
        return self.count > 0


@contextmanager
def deferred_signals() -> Iterator[StopRequest]:
    request = StopRequest()
    on_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, request.ask) for number in STOP_SIGNALS if on_main_thread}
    try:
        yield request
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
