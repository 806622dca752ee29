"""Turn Ctrl-C and SIGTERM into a request to stop, so that work can be saved first."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Stopped(KeyboardInterrupt):
    """Work was saved and then stopped."""

    def __init__(self, signal_number: int = signal.SIGINT) -> None:
        self.signal_number = signal_number


class StopRequest:
    def __init__(self) -> None:
        self.signals: list[int] = []

    def ask(self, signal_number: int = signal.SIGINT, _frame: object = None) -> None:
        self.signals.append(signal_number)

    def asked(self) -> bool:
        return bool(self.signals)


@contextmanager
def deferred_signals(signals: Iterable[int] = STOP_SIGNALS) -> Iterator[StopRequest]:
    request = StopRequest()
    on_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, request.ask) for number in signals if on_main_thread}
    try:
        yield request
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
