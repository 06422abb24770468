"""The ids of objects."""

import os
from datetime import datetime

from archiver.times import now, timestamp


def new_object_id(time: datetime | None = None, after: str = "") -> str:
    """Sorts by time, so that the catalog's statistics can rule files out, and always `after`."""
    stamp = timestamp(time or now())
    if after[:14] >= stamp:
        return f"{after[:14]}-{int(after[15:], 16) + 1:016x}"
    return f"{stamp}-{int.from_bytes(os.urandom(8)) >> 1:016x}"
