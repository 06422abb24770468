"""How long a server asks to be left alone."""

import re
from datetime import UTC
from email.utils import parsedate_to_datetime

_SECONDS = re.compile(r"([0-9]+(?:\.[0-9]+)?)(?:\s*,.*)?")  # a proxy may double the field
_LONGEST = 1e9


def retry_after(value: str | None, date: str | None, now: float) -> float | None:
    """Seconds, or None if `value` says nothing.

    A time is counted from the response's own `date`, since the server's clock may be wrong.
    """
    if match := _SECONDS.fullmatch((value or "").strip()):
        return min(float(match[1]), _LONGEST)
    until = _timestamp(value)
    if until is None:
        return None
    sent = _timestamp(date)
    return min(max(until - (now if sent is None else sent), 0.0), _LONGEST)


def _timestamp(text: str | None) -> float | None:
    try:
        time = parsedate_to_datetime(text or "")
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError, IndexError):
        return None
