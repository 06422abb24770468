"""`/objects/<key>`: the stored bytes of one capture, which is how pywb reads a remote WARC file.

An object also holds hidden captures, and requests. So a range is sent only when it begins at a
record that the index shows, and never goes past the end of that record.
"""

import re
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse

from archiver.errors import DamageError, MissingError
from archiver.server.context import shared
from archiver.server.ranges import wanted_range
from archiver.warc.reader import read_records

_KEY = re.compile(r"(?:raw|staging|packs)(?:/[^/.\0][^/\0]*)+\.warc\.gz")


def stored_record(request: Request) -> Response:
    own, key = shared(request), request.path_params["key"]
    store = own.archive.store
    info = store.stat(key) if _KEY.fullmatch(key) else None
    if info is None:
        raise MissingError("There is no such WARC file. Dense packs are read through /web/.")
    part, record = wanted_range(request.headers.get("range", ""), info.size), None
    if part:
        with suppress(DamageError):
            chunks = store.stream(key, part.start, len(part))
            record = next(read_records(chunks, key, part.start), None)
    rows = own.lookup.history(record.url) if record and record.url else []
    if record is None or not any(record.answers_to(row.record_id) for row in rows):
        text = "Ask for the range of one capture, by the offset and length that /cdx gives.\n"
        return PlainTextResponse(text, 403)
    headers = {
        "Content-Range": f"bytes {record.offset}-{record.offset + record.length - 1}/{info.size}",
        "Content-Length": str(record.length),
    }
    pieces = store.stream(key, record.offset, record.length)
    return StreamingResponse(pieces, 206, headers, "application/warc")
