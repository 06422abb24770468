"""The progress of work on the search index: a bar on a terminal, and plain lines elsewhere."""

import sys
import time
from typing import Any, Self

from archiver.cli.output import note

_QUIET_SECONDS = 0.5  # small updates say nothing
_PLAIN_INTERVAL = 10.0


class IndexProgress:
    """Give it to a `Searcher`. It takes its bar away when it is left."""

    def __init__(self) -> None:
        self._next = time.monotonic() + (0 if sys.stderr.isatty() else _QUIET_SECONDS)
        self._bar: Any = None
        self._task = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def __call__(self, task: str, done: int, total: int) -> None:
        if time.monotonic() < self._next:
            return
        if sys.stderr.isatty():
            self._show(task, done, total)
        else:
            note(f"{task}: {min(done / total, 1):.0%}" if total else task)
            self._next = time.monotonic() + _PLAIN_INTERVAL

    def _show(self, task: str, done: int, total: int) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._bar.start()
        if task != self._task:
            for old in self._bar.task_ids:
                self._bar.remove_task(old)
            self._bar.add_task(task, total=total or None)
            self._task = task
        self._bar.update(self._bar.task_ids[0], completed=done)
