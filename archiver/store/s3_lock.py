"""A job lock in S3: a lease that changes hands by conditional writes.

Its age is measured by S3's clock alone. The holder renews it from a thread, and also keeps a local
file locked under its token. Whoever finds that file unlocked knows that the holder was on this
machine and has died, and need not wait for the lease.
"""

import json
import os
import re
import socket
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Protocol

from archiver.errors import StoreError
from archiver.files import try_lock
from archiver.store.base import BusyError

LEASE_SECONDS = 120.0


class Documents(Protocol):
    """What a lease needs of the store that keeps it."""

    location: str

    def load(self, key: str) -> tuple[bytes, str] | None: ...

    def load_aged(self, key: str) -> tuple[bytes, str, float] | None: ...

    def swap(self, key: str, data: bytes, tag: str | None) -> bool: ...


def _witness(token: str) -> Path:
    return Path(tempfile.gettempdir(), f"archiver-lock-{token}")


def _died_here(token: str) -> bool:
    with suppress(OSError):
        if _witness(token).exists() and (file := try_lock(_witness(token))):
            file.close()
            return True
    return False


def _holder(data: bytes) -> dict[str, Any]:
    """Empty for a lock that is free."""
    with suppress(ValueError, TypeError, KeyError):
        holder: dict[str, Any] = json.loads(data)
        if re.fullmatch("[0-9a-f]{32}", holder["token"]) and holder["seconds"] > 0:
            return holder
    return {}


class _Lease:
    def __init__(self, store: Documents, name: str) -> None:
        self.token = uuid.uuid4().hex
        self._store = store
        self._name = name
        self._key = f"locks/{name}"
        self._mutex = threading.Lock()

    def _claim(self) -> bytes:
        # The nonce changes the ETag, so that a taker who saw the old lease loses to a renewal.
        holder = {"token": self.token, "seconds": LEASE_SECONDS, "nonce": uuid.uuid4().hex}
        return json.dumps(holder | {"host": socket.gethostname(), "pid": os.getpid()}).encode()

    def acquire(self) -> None:
        data, tag, age = self._store.load_aged(self._key) or (b"", None, 0.0)
        holder = _holder(data)
        busy = f"Another process holds the {self._name} lock of {self._store.location}"
        if holder and age <= holder["seconds"] and not _died_here(holder["token"]):
            raise BusyError(f"{busy} (process {holder.get('pid')} on {holder.get('host')})")
        if not self._store.swap(self._key, self._claim(), tag):
            raise BusyError(busy)
        if holder:
            with suppress(OSError):
                _witness(holder["token"]).unlink()

    def _write(self, data: bytes) -> bool:
        with self._mutex:
            found = self._store.load(self._key)
            if found is None or _holder(found[0]).get("token") != self.token:
                return False
            return self._store.swap(self._key, data, found[1])

    def renew(self) -> None:
        if not self._write(self._claim()):
            raise StoreError(
                f"The {self._name} lock of {self._store.location} ran out, and another process "
                "took it: nothing is lost, so run this again"
            )

    def keep(self, stop: threading.Event) -> None:
        while not stop.wait(LEASE_SECONDS / 6):
            with suppress(StoreError):
                self.renew()

    def release(self) -> None:
        self._write(json.dumps({"released": self.token}).encode())


@contextmanager
def hold(store: Documents, name: str) -> Iterator[Callable[[], None]]:
    """As `Store.lock`."""
    lease, stop = _Lease(store, name), threading.Event()
    witness = _witness(lease.token)
    # If S3 fails while the lock may be ours, the file stays, and tells the next process so.
    with try_lock(witness) or nullcontext():
        try:
            lease.acquire()
        except BusyError:
            witness.unlink(missing_ok=True)
            raise
        threading.Thread(target=lease.keep, args=[stop], daemon=True).start()
        try:
            yield lease.renew
        finally:
            stop.set()
            with suppress(StoreError):
                lease.release()
                witness.unlink(missing_ok=True)
