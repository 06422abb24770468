"""The part of a body that a `Range` header asks for."""

import re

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
