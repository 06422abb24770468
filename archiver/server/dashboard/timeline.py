"""The history of one URL, and the comparison of two of its captures."""

from collections.abc import Sequence
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response
from w3lib.encoding import html_to_unicode

from archiver.archive.choice import is_good, lost_since
from archiver.archive.payloads import ColdCaptureError
from archiver.capture import HTML, Capture
from archiver.errors import MissingError, UsageError
from archiver.search.documents import read_text
from archiver.server.context import Shared, page, page_number, shared, url_asked_for
from archiver.server.dashboard import labels
from archiver.server.dashboard.difference import MAX_LINES, difference, lines_of
from archiver.server.replay import refusals
from archiver.times import parse_time, timestamp
from archiver.web.coding import decode
from archiver.web.css import sheet_text
from archiver.web.urls import domain_of

_PAGE = 100
_MAX_TEXT = 4 << 20


@dataclass(frozen=True)
class Entry:
    capture: Capture
    change: str  # first, changed, same, or unknown where the digests cannot be compared
    before: Capture | None
    title: str | None


def _answer_changes(old: Capture, new: Capture) -> list[tuple[str, str, str]]:
    """What differs besides the payload: its name, and what it was and is."""

    def facts(row: Capture) -> dict[str, str]:
        return {
            "Answer": labels.status(200 if row.status in (None, 304) else row.status),
            "Redirects to": labels.destination(row) or "nowhere",
        }

    before, after = facts(old), facts(new)
    return [(name, was, after[name]) for name, was in before.items() if was != after[name]]


def _change(before: Capture | None, row: Capture) -> str:
    if before is None:
        return "first"
    if _answer_changes(before, row):
        return "changed"
    if row.status == 304:
        return "same" if row.digest in (None, before.digest) else "changed"
    if not (before.digest and row.digest):
        return "unknown"
    if before.digest.partition(":")[0] != row.digest.partition(":")[0]:
        return "unknown"
    return "same" if before.digest == row.digest else "changed"


def entries(history: Sequence[Capture]) -> list[Entry]:
    """Each capture of a URL, oldest first, with how it differs from the one before."""
    titles = {row.digest: row.title for row in history if row.title and row.digest}
    befores = [None, *history]
    return [
        Entry(row, _change(before, row), before, row.title or titles.get(row.digest or ""))
        for before, row in zip(befores, history, strict=False)
    ]


def _within(found: list[Entry], period: str) -> list[Entry]:
    """Raises UsageError. Digits are the start of a timestamp, so `202` is a decade."""
    if period.isascii() and period.isdigit():
        return [entry for entry in found if timestamp(entry.capture.time).startswith(period[:14])]
    first, last = parse_time(period), parse_time(period, end=True)
    return [entry for entry in found if first <= entry.capture.time <= last]


def timeline(request: Request) -> Response:
    """A URL's captures, or those of one period, newest first, with those that changed marked."""
    url = url_asked_for(request, request.query_params.get("url", ""))
    history = shared(request).reader.history(url)
    if not history:
        return refusals.not_captured(request, url)
    if all(row.url != url for row in history):
        url = next((r for r in reversed(history) if not r.location), history[-1]).url
    every = entries([row for row in history if row.url == url])
    period = request.query_params.get("period") or None
    within = _within(every, period) if period else every
    found = within or every
    number, newest_first = page_number(request), found[::-1]
    start, span = found[0].capture.time, found[-1].capture.time - found[0].capture.time
    # One mark for each place on the line. A change wins over a repeat.
    marks = {
        round((entry.capture.time - start) / span * 200) / 2 if span else 50: entry
        for entry in sorted(found, key=lambda entry: entry.change != "same")
    }
    saved = [entry for entry in reversed(every) if is_good(entry.capture)]
    return page(
        request,
        "timeline.html",
        url=url,
        domain=domain_of(url),
        title=next((entry.title for entry in saved if entry.title), None),
        saved=saved[0].capture if saved else None,
        lost=lost_since([entry.capture for entry in every]),
        entries=found,
        period=period,
        in_period=len(within),
        total=len(every),
        shown=newest_first[(number - 1) * _PAGE : number * _PAGE],
        marks=marks,
        others=sorted({row.url for row in history} - {url})[:20],
        number=number,
        more=len(found) > number * _PAGE,
    )


def _text_of(own: Shared, row: Capture, source: bool) -> str | None:
    """None for a payload that is not text."""
    payload = own.reader.open(row)
    if row.mime in HTML and not source:
        text = read_text(payload, main=False)
        return f"{text.title or ''}\n{text.text}"
    data = decode(payload.raw(), payload.content_encoding, _MAX_TEXT).data
    content_type = payload.head.content_type if payload.head else None
    if row.mime == "text/css":
        return sheet_text(data, content_type)
    decoded = html_to_unicode(content_type, data, url=row.url)[1]
    return None if "\0" in decoded[:1024] or decoded.startswith("%PDF") else decoded


def _extracted(own: Shared, row: Capture) -> str | None:
    found = own.reader.text(row)
    return f"{found.title or ''}\n{found.text}" if found else None


def diff(request: Request) -> Response:
    """Compares two captures. If one is cold, it compares the texts that were extracted."""
    own, given = shared(request), request.query_params
    url = url_asked_for(request, given.get("url", ""))
    history = {row.record_id: row for row in own.reader.history(url)}
    if not (given.get("a") and given.get("b")):
        raise UsageError("Choose two captures on the address's timeline to compare them.")
    if given["a"] not in history or given["b"] not in history:
        raise MissingError(f"{url} has no such capture.")
    pair = sorted((history[given["a"]], history[given["b"]]), key=lambda row: row.time)
    source, cold = given.get("view") == "source", False
    try:
        texts = [_text_of(own, row, source) for row in pair]
    except ColdCaptureError as error:
        texts, cold = [_extracted(own, row) for row in pair], True
        if source or None in texts:
            return refusals.cold(request, error)
    old, new = (lines_of(text or "") for text in texts)
    return page(
        request,
        "diff.html",
        url=url,
        old=pair[0],
        new=pair[1],
        lines=[] if None in texts else [*difference(old, new)],
        answer_changes=_answer_changes(*pair),
        binary=None in texts,
        is_page=any(row.mime in HTML for row in pair),
        source=source,
        cold=cold,
        cut=MAX_LINES if max(len(old), len(new)) > MAX_LINES else None,
    )
