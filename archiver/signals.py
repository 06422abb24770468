"""Ctrl-C and SIGTERM: the first asks for a clean stop, and the second ends the process."""

import os
import signal
import threading
from collections.abc import Callable

# Set by a process that starts a crawl, and holds its standard input open for as long as it may run.
STOP_AT_END_OF_INPUT = "ARCHIVER_INTERNAL_STOP_AT_END_OF_INPUT"


class StopSignals:
    """Call it to learn whether a stop was asked for. A process that is ended loses nothing."""

    def __init__(self, on_stop: Callable[[], None] | None = None) -> None:
        self._on_stop = on_stop
        self._signalled = self._stopped = False
        numbers = signal.SIGINT, signal.SIGTERM
        self._before = {number: signal.signal(number, self._receive) for number in numbers}
        if os.environ.pop(STOP_AT_END_OF_INPUT, None):
            threading.Thread(target=self._watch_input, name="parent", daemon=True).start()

    def _receive(self, number: int, _: object) -> None:
        if self._signalled:
            os._exit(128 + number)
        self._signalled = True
        self._stop()

    def _watch_input(self) -> None:
        """The input also ends if the parent is killed, which no signal would tell."""
        while os.read(0, 1):
            pass
        self._stop()

    def _stop(self) -> None:
        if not self._stopped:
            self._stopped = True
            if self._on_stop:
                self._on_stop()

    def close(self) -> None:
        """Gives the signals back to their earlier handlers."""
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def __call__(self) -> bool:
        return self._stopped
