"""Collects a payload under the size cap, for any protocol."""

from contextlib import suppress

from archiver.exchange import Body, Truncation
from archiver.net.options import Fetch, NetOptions


class BodyCollector:
    """A body that is being downloaded, and why it was cut if it was."""

    __slots__ = ("_on_data", "_room", "body", "truncated")

    def __init__(self, fetch: Fetch, options: NetOptions) -> None:
        self._on_data = fetch.on_data
        self._room = fetch.bytes_allowed(options)
        self.body = Body(options.spool_folder, options.spool_threshold)
        self.truncated: Truncation | None = None

    def add(self, data: bytes, last: bool) -> None:
        """Sets `truncated` if the download must stop. A full disk raises OSError."""
        if len(data) > self._room:
            data = data[: self._room]
            self.truncated = "length"
        if not data:
            return
        self._room -= len(data)
        self.body.write(data)
        if self._on_data is not None and self._on_data(data) is False and not last:
            self.truncated = self.truncated or "unspecified"

    def discard(self) -> None:
        """Frees the body of a fetch that failed."""
        with suppress(OSError):  # on a full disk, the flush in closing fails as the write did
            self.body.close()
