"""Captures as the index lines that pywb and ReplayWeb.page read."""

import json

from archiver.capture import Capture
from archiver.times import timestamp


def cdx_fields(row: Capture) -> dict[str, str]:
    """The fields that cdxj-indexer gives the same record. All are text, and none is empty."""
    revisit = row.type == "revisit"
    fields = {
        "urlkey": row.surt,
        "timestamp": timestamp(row.time),
        "url": row.url,
        "mime": "warc/revisit" if revisit else row.mime,
        # A 304 revisit has no head of its own, and replays with the status of its original.
        "status": None if revisit and row.status == 304 else row.status,
        "digest": row.digest,
        "length": row.length,
        "offset": row.offset,
        "filename": row.object,
    }
    return {name: str(value) for name, value in fields.items() if value is not None}


def cdxj_line(fields: dict[str, str]) -> str:
    """One line of CDXJ: the key, the timestamp, and the other fields as JSON."""
    rest = dict(fields)
    key = [rest.pop(name) for name in ("urlkey", "timestamp") if name in rest]
    return " ".join([*key, json.dumps(rest)] if rest else key) + "\n"
