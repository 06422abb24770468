"""What was done through the controls, and what was refused: one JSON object a line."""

import fcntl
import json
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from archiver.files import naming, replace_file
from archiver.times import iso, now

_STRANGERS_EVERY = 5.0  # seconds
# When these are done, their text names no more than a collection or an erasure.
_PLAIN = {
    *("sign-in", "sign-out", "archive-now", "collection/save", "collection/remove"),
    *("crawl/start", "crawl/stop", "removal/erase", "removal/resume"),
}


class ActionLog:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._last_stranger, self._unlogged = -_STRANGERS_EVERY, 0

    def _open(self) -> IO[bytes]:
        return self.path.open("ab", buffering=0)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """An erasure replaces the file, from another process."""
        with self.path.with_name(".actions.lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def check(self) -> None:
        """Raises OSError if it cannot be written, so that nothing is done that goes unlogged."""
        self._open().close()

    def add(self, client: str, session: str | None, action: str, outcome: str, text: str) -> None:
        """`outcome` is `done` or `refused`."""
        entry = {"time": iso(now()), "client": client, "session": session, "action": action}
        line = json.dumps(entry | {"outcome": outcome, "text": text})
        with naming(self.path), self._alone(), self._open() as file:
            file.write(f"{line}\n".encode())
            os.fsync(file.fileno())

    def add_stranger(self, client: str, action: str, text: str) -> None:
        """A refusal that anybody can cause. Of a flood of them, most are only counted."""
        if time.monotonic() - self._last_stranger < _STRANGERS_EVERY:
            self._unlogged += 1
            return
        if self._unlogged:
            text += f" {self._unlogged:,} more were refused since the last such entry."
        self._last_stranger, self._unlogged = time.monotonic(), 0
        self.add(client, None, action, "refused", text)

    def drop_typed_text(self, instead: str) -> None:
        """Replaces each text that may quote an address, a pattern or a search. The rest stays.

        Nobody could tell which of them are about an erased page, so all go.
        """
        lines = []
        with self._alone():
            for line in self.path.read_bytes().splitlines():
                with suppress(ValueError):  # cut off by a full disk
                    entry = json.loads(line)
                    is_plain = entry["outcome"] == "done" and entry["action"] in _PLAIN
                    if entry["session"] and not (is_plain or entry.get("erased")):
                        entry |= {"text": instead, "erased": True}
                    lines.append(f"{json.dumps(entry)}\n")
            replace_file(self.path, "".join(lines).encode())

    def latest(self, most: int) -> list[dict[str, Any]]:
        """The newest first."""
        entries = []
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            for line in reversed(deque(file, most)):
                with suppress(ValueError):  # cut off by a full disk
                    entries.append(json.loads(line))
        return entries
