"""Times as WARC, the catalog and users write them. All are in UTC."""

import re
from datetime import UTC, datetime, timedelta

from archiver.errors import UsageError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_PARTIAL = re.compile(
    r"(\d{4})(?:-?(\d\d)(?:-?(\d\d)(?:[T ]?(\d\d)(?::?(\d\d)(?::?(\d\d))?)?Z?)?)?)?", re.A
)


def now() -> datetime:
    return datetime.now(UTC)


def iso(time: datetime) -> str:
    return time.isoformat(timespec="microseconds")[:-6] + "Z"


def from_iso(text: str) -> datetime:
    """Raises ValueError."""
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def timestamp(time: datetime) -> str:
    """The 14 digits of CDX files and replay URLs."""
    return time.strftime("%Y%m%d%H%M%S").zfill(14)


def micros(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def from_micros(count: int) -> datetime:
    return _EPOCH + count * _MICROSECOND


def parse_time(text: str, *, end: bool = False) -> datetime:
    """An ISO time, or 4 to 14 digits. With `end`, the last instant of the period that it names."""
    try:
        match = _PARTIAL.fullmatch(text.strip())
        if match is None:
            return from_iso(text.strip())
        parts = [int(part) for part in match.groups() if part is not None]
        year, month, day, hour, minute, second = parts + [1, 1, 1, 0, 0, 0][len(parts) :]
        start = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
        if not end:
            return start
        if len(parts) > 2:
            return start + (timedelta(seconds=(86400, 3600, 60, 1)[len(parts) - 3]) - _MICROSECOND)
        if len(parts) == 1 or month == 12:
            return datetime.max.replace(year=year, tzinfo=UTC)
        return start.replace(month=month + 1) - _MICROSECOND
    except (ValueError, OverflowError):
        raise UsageError(
            f"{text!r} is not a time: write 2026-12-25, 2026-12-25T09:30:00Z or 20261225093000"
        ) from None
