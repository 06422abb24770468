"""Sends a body, or the one range of it that a request asks for."""

import re

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from archiver.exchange import CHUNK, Body

_RANGE = re.compile(r"bytes=\s*([0-9]{0,18})-([0-9]{0,18})\s*", re.I)


def wanted_range(header: str, size: int) -> range | None:
    """None where the header is to be ignored, and an empty range where it cannot be met."""
    match = _RANGE.fullmatch(header)
    if match is None or not (match[1] or match[2]):
        return None
    if not match[1]:
        return range(max(size - int(match[2]), 0), size)
    if match[2] and int(match[2]) < int(match[1]):
        return None
    return range(int(match[1]), min(int(match[2] or size) + 1, size))


def send_body(request: Request, body: Body, status: int, headers: dict[str, str]) -> Response:
    """The answer to a GET or HEAD. Only a body with status 200 can be had in part."""
    part = range(body.size)
    if status in (204, 205, 304):
        return Response(b"", status, headers)
    if status == 200:
        headers["Accept-Ranges"] = "bytes"
        asked = wanted_range(request.headers.get("range", ""), body.size)
        if request.headers.get("if-range") not in (None, headers.get("ETag")):
            asked = None
        if asked is not None and not asked:
            return Response(b"", 416, {"Content-Range": f"bytes */{body.size}"})
        if asked is not None:
            part, status = asked, 206
            headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{body.size}"
    headers["Content-Length"] = str(len(part))
    if request.method == "HEAD":
        return Response(b"", status, headers)
    if len(part) <= CHUNK:
        return Response(body.part(part.start, len(part)), status, headers)
    pieces = (body.part(at, min(CHUNK, part.stop - at)) for at in part[::CHUNK])
    return StreamingResponse(pieces, status, headers)
