"""One request and its answer, as a protocol client hands them to the rest of the product."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Literal

from archiver.files import naming
from archiver.web.head import Head

CHUNK = 1 << 20

Truncation = Literal["length", "time", "disconnect", "unspecified"]


class Body:
    """The one copy of a payload: in memory while it is small, then in a file with no name."""

    __slots__ = ("_file", "_folder", "_parts", "_threshold", "size")

    def __init__(self, folder: Path | None = None, threshold: int = CHUNK) -> None:
        self._folder = folder
        self._threshold = threshold
        self._parts: list[bytes] = []
        self._file: IO[bytes] | None = None
        self.size = 0

    @classmethod
    def of(cls, data: bytes) -> "Body":
        body = cls(threshold=len(data))
        body.write(data)
        return body

    @property
    def spooled(self) -> bool:
        return self._file is not None

    def write(self, data: bytes) -> None:
        """Raises OSError when the disk is full."""
        self.size += len(data)
        if self._file is None:
            self._parts.append(data)
            if self.size <= self._threshold:
                return
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            data, self._parts = b"".join(self._parts), []
        with naming(self._folder or tempfile.gettempdir()):
            self._file.write(data)
            self._file.flush()

    def chunks(self) -> Iterator[bytes]:
        """Reads from the start. Several threads may do so at once."""
        if self._file is None:
            if self.size:
                yield self.read()
            return
        for offset in range(0, self.size, CHUNK):
            yield os.pread(self._file.fileno(), CHUNK, offset)

    def part(self, offset: int, length: int) -> bytes:
        if self._file is None:
            return self.read()[offset : offset + length]
        return os.pread(self._file.fileno(), length, offset)

    def read(self) -> bytes:
        """The whole payload, in memory."""
        if self._file is not None:
            return b"".join(self.chunks())
        if len(self._parts) != 1:
            self._parts = [b"".join(self._parts)]
        return self._parts[0]

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


@dataclass(slots=True)
class Exchange:
    url: str
    time: datetime  # when the request was sent, in UTC
    body: Body  # content coding kept, chunk framing removed
    mime: str | None = None
    method: str = "GET"
    request: bytes = b""  # as sent, with credentials masked; empty outside HTTP
    raw_head: bytes = b""  # as received, blank line included, a chunked Transfer-Encoding renamed
    head: Head | None = None  # None outside HTTP: the payload becomes a resource record
    interim: bytes = b""  # any 1xx heads that came before the answer
    address: str | None = None  # the IP address that answered
    latency: float = 0.0  # seconds from the request to the first byte of the answer
    truncated: Truncation | None = None
    unverified: str | None = None  # why the TLS certificate could not be verified
    reconstructed: bool = False  # built from another client's parsed objects, not from a socket
    end_unconfirmed: bool = False  # only a close of TLS with no close_notify ended the body
