"""Keeps the text of a panic in deltalake off the command's standard error.

Rust writes it straight to file descriptor 2, and then the call fails with an error that the command
explains. So that descriptor leads nowhere while deltalake works, and Python writes to a copy of it.
A program that uses the library keeps its standard error as it is.
"""

import faulthandler
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STDERR = 2


class _Panics:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0  # of deltalake, in all threads
        self._real: int | None = None
        self._nowhere = -1

    def hide(self) -> None:
        """For a command to call first of all. RUST_LOG shows everything, for debugging."""
        if sys.stderr is None or "RUST_LOG" in os.environ:
            return
        self._real, self._nowhere = os.dup(_STDERR), os.open(os.devnull, os.O_WRONLY)
        sys.stderr = os.fdopen(
            self._real, "w", 1, sys.stderr.encoding, sys.stderr.errors, closefd=False
        )
        faulthandler.enable(self._real)  # or a crash that ends the process would say nothing

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Goes round each use of deltalake."""
        self._count(1)
        try:
            yield
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        if self._real is not None:
            with self._lock:
                self._calls += change
                os.dup2(self._nowhere if self._calls else self._real, _STDERR)


panics = _Panics()
