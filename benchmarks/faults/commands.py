"""Runs the installed command again and again until it succeeds, as an operator would."""

import os
import re
import signal
import subprocess
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

import psutil

from benchmarks.faults.stage import Stage, StuckError
from tests.support import cli

PATIENCE = 180  # seconds for which a command may show no progress
_MOST_WAITS = 5  # of that length, for a command that is slow on a busy machine but not still
_MOST_FAILURES = 8  # in a row, of runs that were neither killed nor given a full disk


class Run:
    """One start of a command."""

    def __init__(self, stage: Stage, arguments: Sequence[object]) -> None:
        self.process = cli.start(
            *arguments,
            env=stage.environment,
            cwd=stage.folder,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        self.is_crawl = arguments[0] == "crawl"
        self.output = ""  # it is there once `ended` is set
        self.ended = threading.Event()
        self.was_harmed = False

    def processes(self) -> list[psutil.Process]:
        """The command's process and its children, while it lives."""
        with suppress(psutil.Error):
            if self.process.returncode is None:
                parent = psutil.Process(self.process.pid)
                return [parent, *parent.children()]
        return []

    def workers(self) -> list[psutil.Process]:
        """Those that are worth a fault. A crawl's worker is so once it holds a work folder."""
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                if not self.is_crawl or any("/work/open/" in f.path for f in process.open_files()):
                    found.append(process)
        return found


class Command:
    """Runs in a thread until it exits with `code`. `after_run` is called after every exit."""

    def __init__(
        self,
        stage: Stage,
        *arguments: object,
        code: int = 0,
        after_run: Callable[[], None] = lambda: None,
    ) -> None:
        self.name = str(arguments[0])
        self._stage, self._arguments, self._code = stage, arguments, code
        self._after_run = after_run
        self._succeeded = self._abandoned = False
        self._starting = threading.Lock()
        self._thread = threading.Thread(target=self._repeat)

    def __enter__(self) -> Self:
        self.run = Run(self._stage, self._arguments)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._starting, suppress(ProcessLookupError):
            self._abandoned = True
            if not self.run.ended.is_set():
                os.killpg(self.run.process.pid, signal.SIGKILL)
        self._thread.join()

    @property
    def is_over(self) -> bool:
        return not self._thread.is_alive()

    def wait(self) -> None:
        """Raises StuckError unless the command succeeds."""
        for _ in range(_MOST_WAITS):
            before = self._stage.activity()
            self._thread.join(PATIENCE)
            if self.is_over or self._stage.activity() == before:
                break
        if not self._succeeded:
            cause = "keeps failing" if self.is_over else "does not end"
            raise StuckError(f"`{self.name}` {cause}. {self.run.output[-400:]}")

    def _repeat(self) -> None:
        failures = 0
        while True:
            run = self.run
            run.output = run.process.communicate()[0]
            run.ended.set()
            self._note(run)
            self._after_run()
            self._succeeded = run.process.returncode == self._code
            failures = 0 if run.was_harmed else failures + 1
            with self._starting:
                if self._succeeded or self._abandoned or failures >= _MOST_FAILURES:
                    return
                self.run = Run(self._stage, self._arguments)

    def _note(self, run: Run) -> None:
        results, code = self._stage.results, run.process.returncode
        self._stage.log(f"{run.process.pid} {self._arguments} exited {code}:\n{run.output}")
        results.totals["commands started"] += 1
        last_line = run.output.strip().rpartition("\n")[2]
        if "Traceback" in run.output or "panicked" in run.output:
            results.problems.append(f"`{self.name}` crashed: {last_line}")
        if code not in (self._code, -signal.SIGKILL):
            general = re.sub(r"\S*[/\d]\S*", "…", last_line)  # without paths and numbers
            results.exits[f"{self.name} exited {code}: {general}"] += 1
