"""Ctrl-C and SIGTERM: the first asks for a clean stop, and the second ends the process."""

import os
import signal
from collections.abc import Callable


class StopSignals:
    """Call it to learn whether a stop was asked for. A process that is ended loses nothing."""

    def __init__(self, on_stop: Callable[[], None] | None = None) -> None:
        self._on_stop = on_stop
        self._received = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._receive)

    def _receive(self, number: int, _: object) -> None:
        if self._received:
            os._exit(128 + number)
        self._received = True
        if self._on_stop:
            self._on_stop()

    def __call__(self) -> bool:
        return self._received
