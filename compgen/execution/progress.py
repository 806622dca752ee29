"""Progress on stderr: bars with time left on a terminal, plain lines in a log."""

import sys
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

from compgen.execution.job import Event


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Reporter:
    """Enter it while runs are training; `say` works at any time."""

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self.failures: dict[str, str] = {}
        self._console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=None),
            TaskProgressColumn(),
            TextColumn("{task.fields[detail]}", markup=False),
            TimeRemainingColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            disable=quiet or not sys.stderr.isatty(),
        )
        self._tasks: dict[str, TaskID] = {}
        self._done: dict[str, float] = {}
        self._logged: set[str] = set()
        self._ended = 0
        self._runs = 0
        self._overall = self._bars.add_task("all runs", detail="", visible=False)

    def expect(self, runs: int) -> Self:
        self._runs = runs
        self._ended = 0
        self._done.clear()
        self._bars.update(self._overall, total=runs, visible=runs > 1, detail=f"0 of {runs} done")
        return self

    def __enter__(self) -> Self:
        if not self._bars.disable:
            self._bars.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def log(self, text: str) -> None:
        if self.quiet:
            return
        if self._bars.disable:
            print(text, file=sys.stderr, flush=True)
        else:
            self._console.print(text)

    def log_once(self, text: str) -> None:
        if text not in self._logged:
            self._logged.add(text)
            self.log(text)

    def use_plain_lines(self) -> None:
        """Bars would draw over a debugger's prompt."""
        self._bars.disable = True

    def __call__(self, event: Event) -> None:
        run = event["run"]
        if event["kind"] == "note":
            self.log(f"{run}: {event['text']}")
        elif event["kind"] == "step":
            if run not in self._tasks:
                self._tasks[run] = self._bars.add_task(run, completed=event["step"], detail="")
            self._bars.update(self._tasks[run], completed=event["step"], total=event["steps"])
            self._done[run] = event["step"] / event["steps"]
        elif event["kind"] == "epoch":
            self._on_epoch(run, event["row"], event["epochs"], event["seconds_left"])
        elif event["kind"] == "score":
            self._on_score(run, event["split"], event["done"], event["splits"])
        else:
            self._on_end(run, event["status"], event["error"])
        self._bars.update(
            self._overall, completed=sum(self._done.values()), detail=f"{self._ended} of {self._runs} done"
        )

    def _on_epoch(self, run: str, row: dict[str, float], epochs: int, seconds_left: float) -> None:
        columns = [name for name in ("train", "val") if row.get(f"{name}_accuracy") is not None]
        accuracies = "".join(f", {name} {row[f'{name}_accuracy']:.1%}" for name in columns)
        if self._bars.disable:
            left = duration(seconds_left)
            self.log(f"{run}: epoch {row['epoch']}/{epochs}, loss {row['train_loss']:.3f}{accuracies}, {left} left")
        elif run in self._tasks:
            self._bars.update(self._tasks[run], detail=f"epoch {row['epoch']}/{epochs}{accuracies}")

    def _on_score(self, run: str, split: str, done: int, splits: int) -> None:
        if self._bars.disable:
            if not done:
                self.log(f"{run}: scoring {splits} {'split' if splits == 1 else 'splits'}")
            return
        if not done and run in self._tasks:  # the bar of its training, whose speed would mislead
            self._bars.remove_task(self._tasks.pop(run))
        if run not in self._tasks:
            self._tasks[run] = self._bars.add_task(run, total=splits, detail="")
        self._bars.update(self._tasks[run], completed=done, detail=f"scoring {split}")

    def _on_end(self, run: str, status: str, error: str) -> None:
        self._done[run] = 1.0
        self._ended += 1
        if run in self._tasks:
            self._bars.remove_task(self._tasks.pop(run))
        if status == "failed":
            self.failures[run] = error
        self.log(f"{run}: {status}{': ' + error if error else ''} [{self._ended}/{self._runs}]")
