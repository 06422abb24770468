"""Finds the page that a "not modified" answer confirms, where its record does not name one.

Other tools store such an answer as a response with status 304, or as a revisit with no reference
and no digest. It stands for the last complete page of its URL before it, unless their ETags differ.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

from archiver.capture import Capture
from archiver.catalog.references import names_no_original

_TIME = attrgetter("time")


def is_page(row: Capture) -> bool:
    """Whether a capture is the whole of what its URL gives, or names a record that is."""
    if row.method not in (None, "GET") or row.truncated or names_no_original(row):
        return False
    return row.status in (None, 200, 203, 304)


def confirmed_pages(answers: Sequence[Capture], rows: Iterable[Capture]) -> list[Capture | None]:
    """For each answer, the one of `rows` that it confirms. That may itself be a revisit."""
    # Each URL's pages in order, under None, and again under their ETags.
    pages: dict[tuple[str, str | None], list[Capture]] = defaultdict(list)
    for row in sorted(filter(is_page, rows), key=lambda row: (row.time, row.record_id)):
        pages[row.url, None].append(row)
        if row.etag:
            pages[row.url, _tag(row)].append(row)

    def last_before(answer: Capture, tag: str | None) -> Capture | None:
        candidates = pages.get((answer.refers_to_url or answer.url, tag), [])
        count = bisect_right(candidates, answer.time, key=_TIME)
        return candidates[count - 1] if count else None

    found = []
    for answer in answers:
        page = last_before(answer, None)
        if page and page.etag and answer.etag and _tag(page) != _tag(answer):
            page = last_before(answer, _tag(answer))
        found.append(page)
    return found


def naming(answer: Capture, page: Capture | None) -> Capture:
    """A revisit that names what the answer stands for, so that the usual rules can resolve it."""
    if page is None:
        return replace(answer, type="revisit", digest=None, refers_to=None, refers_to_time=None)
    if page.type == "revisit":
        return page
    return replace(page, type="revisit", refers_to=page.record_id, refers_to_time=page.time)


def _tag(row: Capture) -> str:
    """Servers add these marks to the ETag of a compressed page, and not to that of its 304."""
    return (row.etag or "").removeprefix("W/").strip('"').removesuffix("-gzip").removesuffix("-br")
