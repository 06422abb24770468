"""Values that are slow to make. A page that cannot wait for a new one shows the last."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

T = TypeVar("T")


class Refreshed(Generic[T]):
    """A value is good for `life` seconds, and while the key that it was made under holds."""

    def __init__(self, make: Callable[[], T], life: float) -> None:
        self._make, self._life = make, life
        self._last: T | None = None
        self._job: Future[T] | None = None
        self._key, self._started = "", 0.0
        self._lock = threading.Lock()

    def start(self, key: str = "") -> Future[T]:
        """The job that is under way or still good, or else a new one."""
        with self._lock:
            job = self._job
            old = key != self._key or time.monotonic() - self._started > self._life
            if job is None or (job.done() and (old or job.exception())):
                self._job = job = Future()
                self._key, self._started = key, time.monotonic()
                threading.Thread(target=self._run, args=(job,), daemon=True).start()
            return job

    def _run(self, job: Future[T]) -> None:
        try:
            self._last = value = self._make()
        except Exception as error:  # raised again in whichever request waits for it
            job.set_exception(error)
        else:
            job.set_result(value)

    def get(self, patience: float, key: str = "") -> T | None:
        """None only while the first value is being made."""
        job = self.start(key)
        return job.result() if wait([job], patience).done else self._last
