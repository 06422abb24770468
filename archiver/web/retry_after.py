"""How long a server asks to be left alone."""

import re

from archiver.web.head import http_time

_SECONDS = re.compile(r"([0-9]+(?:\.[0-9]+)?)(?:\s*,.*)?")  # a proxy may double the field
_LONGEST = 1e9


def retry_after(value: str | None, date: str | None, now: float) -> float | None:
    """Seconds, or None if `value` says nothing.

    A time is counted from the response's own `date`, since the server's clock may be wrong.
    """
    if match := _SECONDS.fullmatch((value or "").strip()):
        return min(float(match[1]), _LONGEST)
    until = http_time(value)
    if until is None:
        return None
    sent = http_time(date)
    return min(max(until - (now if sent is None else sent), 0.0), _LONGEST)
