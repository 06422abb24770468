"""Sends a body, or the one range of it that a request asks for."""

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from archiver.exchange import CHUNK, Body
from archiver.web.ranges import wanted_range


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
