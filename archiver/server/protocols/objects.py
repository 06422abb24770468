"""`/objects/<key>`: the stored bytes of one capture, which is how pywb reads a remote WARC file.

An object also holds hidden captures, and requests. So a range is sent only when it begins at a
record that the index shows, and never goes past the end of that record.
"""

import re

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse

from archiver.errors import MissingError
from archiver.server.context import shared
from archiver.web.ranges import wanted_range

_KEY = re.compile(r"(?:raw|staging|packs)(?:/[^/.\0][^/\0]*)+\.warc\.gz")


def stored_record(request: Request) -> Response:
    """The one record at the start of the range that was asked for, or else 403."""
    own, key = shared(request), request.path_params["key"]
    store = own.archive.store
    info = store.stat(key) if _KEY.fullmatch(key) else None
    if info is None:
        raise MissingError("There is no such WARC file. Dense packs are read through /web/.")
    part = wanted_range(request.headers.get("range", ""), info.size)
    record = own.reader.record_at(key, part.start, len(part)) if part else None
    if record is None:
        text = "Ask for the range of one capture, by the offset and length that /cdx gives.\n"
        return PlainTextResponse(text, 403)
    headers = {
        "Content-Range": f"bytes {record.offset}-{record.offset + record.length - 1}/{info.size}",
        "Content-Length": str(record.length),
    }
    pieces = store.stream(key, record.offset, record.length)
    return StreamingResponse(pieces, 206, headers, "application/warc")
