"""How a revisit's row refers to its original."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from archiver.capture import Capture
from archiver.web.urls import surt_of


def names_no_original(row: Capture) -> bool:
    """Whether a capture says only "not modified", and not what it is the same as."""
    if row.type == "revisit":
        return not (row.refers_to or row.refers_to_time or row.digest)
    return row.status == 304 and row.size == 0


def reference_of(row: Capture) -> str | None:
    """A text that is the same only for revisits with the same originals. None for other rows."""
    if names_no_original(row):
        return f"before {row.time} {row.refers_to_url or row.url} {row.etag}"
    if row.type != "revisit":
        return None
    return f"{row.refers_to} {row.refers_to_url or row.url} {row.refers_to_time} {row.digest}"


def named_surt(revisit: Capture) -> str:
    """The SURT of the URL that a revisit gives for its original, or else its own."""
    if not revisit.refers_to_url or revisit.refers_to_url == revisit.url:
        return revisit.surt
    return surt_of(revisit.refers_to_url)


def named_second(revisit: Capture) -> tuple[str, datetime] | None:
    """The SURT and the whole second that a revisit gives for its original, if it gives a time."""
    if revisit.refers_to_time is None:
        return None
    return named_surt(revisit), revisit.refers_to_time.replace(microsecond=0)


def rendering_holders(pages: Sequence[Capture], rows: Iterable[Capture]) -> list[list[Capture]]:
    """For each rendered page, the rows that hold its rendering whole, the one it names first."""

    def key(row: Capture) -> tuple[str, str | None, str | None]:
        return row.url, row.rendered_digest, row.screenshot_digest

    holders = defaultdict(list)
    for row in rows:
        if row.rendered and not row.rendering_refers_to:
            holders[key(row)].append(row)
    return [
        sorted(holders[key(page)], key=lambda row: row.record_id != page.rendering_refers_to)
        for page in pages
    ]
