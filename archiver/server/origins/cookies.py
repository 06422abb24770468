"""An archived Set-Cookie header, as the site's frame can take it."""

import re
from datetime import datetime

from archiver.web.head import http_time

_LONGEST = 4096  # browsers refuse more
_SAFE = re.compile(r"[ -~]+")


def for_frame(header: str, captured: datetime, secure: bool) -> str | None:
    """The cookie for this one host, with as long to live as it had. None if no script needs it."""
    pair, *rest = header.split(";")
    attributes = {n.strip().lower(): v.strip() for n, _, v in (a.partition("=") for a in rest)}
    if "httponly" in attributes or len(header) > _LONGEST or not _SAFE.fullmatch(header):
        return None
    parts = [pair]
    if "path" in attributes:
        parts.append(f"Path={attributes['path']}")
    if "max-age" in attributes:
        parts.append(f"Max-Age={attributes['max-age']}")
    elif (end := http_time(attributes.get("expires"))) is not None:
        parts.append(f"Max-Age={int(end - captured.timestamp())}")
    if secure:  # to the browser the frame is a third party, whose other cookies it would drop
        parts.append("SameSite=None; Secure; Partitioned")
    return "; ".join(parts)
