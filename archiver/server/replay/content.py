"""A capture, unpacked for sending.

A gzip member can be read only from its start, and a player asks for many ranges of one film. So
the last few large payloads are kept, in files with no name.
"""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass

from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.exchange import Body
from archiver.reasons import Reason
from archiver.web.coding import DecodeError, decode_stream, problem_of
from archiver.web.head import Head

_KEPT = 4
_MAX_DECODED = 256 << 20


@dataclass(frozen=True)
class Content:
    head: Head | None
    body: Body
    coding: str  # the content coding that `body` still has


def _spool(pieces: Iterable[bytes]) -> Body:
    body = Body()
    for piece in pieces:
        body.write(piece)
    return body


def _decoded(content: Content) -> Content:
    body = Body()
    try:
        for piece in decode_stream(content.body.chunks(), content.coding, _MAX_DECODED):
            body.write(piece)
    except DecodeError as error:
        if problem_of(error) is Reason.DECODED_SIZE:
            return content
        # Otherwise show what came before the break, as the browser did at the time.
    return Content(content.head, body, "")


class Contents:
    def __init__(self, reader: ArchiveReader) -> None:
        self._reader = reader
        self._kept: OrderedDict[tuple[str, str, bool], Content] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, capture: Capture, *, decoded: bool) -> Content:
        """The content of a capture that the reader has just chosen, and so is not hidden."""
        key = (capture.url, capture.record_id, decoded)
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
        payload = self._reader.open(capture)
        head = self._reader.head(payload)
        content = Content(head, _spool(payload.raw()), payload.content_encoding)
        if decoded and content.coding:
            content = _decoded(content)
        if content.body.spooled:
            with self._lock:
                self._kept[key] = content
                if len(self._kept) > _KEPT:
                    self._kept.popitem(last=False)  # its file closes after its last reader
        return content
