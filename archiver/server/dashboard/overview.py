"""The overview, and the pages about crawls."""

import shlex
from collections import Counter

from starlette.requests import Request
from starlette.responses import Response

from archiver.archive.crawls import CrawlRecord, list_crawls, read_crawl
from archiver.capture import Capture
from archiver.catalog.answers import count_answers, count_captures, with_answer
from archiver.catalog.captures import Query
from archiver.config.values import name as parse_name
from archiver.errors import MissingError
from archiver.server.context import Shared, page, page_number, shared
from archiver.server.dashboard import charts
from archiver.server.dashboard.activity import Activity, collection_summaries, reasons_of
from archiver.server.dashboard.figures import Amount
from archiver.store.prices import load_prices
from archiver.times import from_iso

_LISTED = 6
_EXAMPLES = 50


def _activity(own: Shared, patience: float = 0.25) -> Activity:
    return own.activity.get(patience) or Activity()


def _varied(rows: list[Capture]) -> list[Capture]:
    """A page of each site before the second of any, and no address twice."""
    seen: Counter[str] = Counter()
    ranked: dict[str, tuple[int, Capture]] = {}
    for row in rows:
        ranked.setdefault(row.url, (seen[row.domain], row))
        seen[row.domain] += 1
    return [row for _, row in sorted(ranked.values(), key=lambda pair: pair[0])[:_LISTED]]


def overview(request: Request) -> Response:
    """The first page. While new figures are counted, it shows the last ones."""
    own = shared(request)
    own.lookup.refresh()
    own.activity.start()
    totals, hides = own.totals.get(0.4, own.lookup.edition), own.reader.hides
    activity, drawn = _activity(own, 0.15), {}
    amounts = {crawl.collection: Amount() for crawl in activity.running}
    amounts |= totals.collections if totals else {}
    if totals and totals.days:
        domains = [pair for pair in totals.domains.items() if not hides(f"https://{pair[0]}/")]
        drawn = {
            "growth": charts.growth(totals.days),
            "savings": charts.savings(totals.report),
            "costs": charts.costs(
                totals.report, load_prices(own.settings), own.settings.cold_class
            ),
            "domains": domains[:_LISTED],
            "recent": _varied([*own.reader.visible(totals.recent)]),
        }
    start = ["archiver", "crawl", "https://example.org/", "--archive", own.archive.store.location]
    return page(
        request,
        "overview.html",
        totals=totals,
        activity=activity,
        collections=collection_summaries(own.archive, own.configuration, amounts),
        billed=own.archive.store.billed,
        class_name=charts.class_name,
        first_command=shlex.join(start),
        stale=totals and totals.edition != own.lookup.edition,
        indexing=own.lookup.indexing,
        **drawn,
    )


def live(request: Request) -> Response:
    """The part of a page that shows the running crawls, which the page asks for again and again."""
    return page(request, "live.html", activity=_activity(shared(request), 2))


def _took(record: CrawlRecord) -> float:
    return (from_iso(record.ended or record.started) - record.start_time).total_seconds()


def crawls(request: Request) -> Response:
    """The latest crawls, each with its counts."""
    own = shared(request)
    records = list_crawls(own.archive.store, collections=own.reader.published)
    ids = {record.id for record in records}
    counts = Counter(own.archive.log.count_outcomes(ids))
    for (name, crawl), count in count_captures(own.archive.catalog, ids).items():
        counts[name, crawl, "captured"] = count
    activity = _activity(own)
    return page(
        request, "crawls.html", records=records, counts=counts, took=_took, activity=activity
    )


def _record(own: Shared, collection: str, crawl: str) -> CrawlRecord:
    try:
        record = read_crawl(own.archive.store, parse_name(collection), parse_name(crawl))
    except ValueError:
        record = None
    if record is None or record.collection not in own.reader.published:
        raise MissingError("There is no such crawl.")
    return record


def _examples(
    own: Shared, record: CrawlRecord, reason: str, number: int
) -> tuple[list[tuple[str, str | None, str | None]], bool]:
    """A page of URLs, each with a detail and a referrer, and whether more follow.

    `reason` is one of the crawl log's, or an answer such as `HTTP 404`.
    """
    skip, most = (number - 1) * _EXAMPLES, _EXAMPLES + 1
    logged = own.archive.log.with_reason(record.collection, record.id, reason, skip, most)
    if logged:
        entries = own.reader.visible_entries(logged[:_EXAMPLES])
        return [(e.url, e.detail, e.referrer) for e in entries], len(logged) > _EXAMPLES
    query = Query(collection=record.collection, crawl=record.id)
    captured = with_answer(own.archive.catalog, query, reason, skip, most)
    rows = own.reader.visible(captured[:_EXAMPLES])
    return [(row.url, row.title, None) for row in rows], len(captured) > _EXAMPLES


def crawl(request: Request) -> Response:
    """One crawl's answers, skips and errors, with the URLs of the one that `reason` names."""
    own, given = shared(request), request.query_params
    record = _record(own, given.get("collection", ""), given.get("id", ""))
    query = Query(collection=record.collection, crawl=record.id)
    amount, statuses = Amount(), []
    for answer, count, size in count_answers(own.archive.catalog, query):
        amount.add(count, size, 0)
        statuses.append((answer, count))
    reason, number = given.get("reason"), page_number(request)
    examples, more = _examples(own, record, reason, number) if reason else ([], False)
    # A running crawl has counted more than it has committed to the log.
    running = {(c.collection, c.id): c.reasons for c in _activity(own).running}
    counted = running.get((record.collection, record.id))
    return page(
        request,
        "crawl.html",
        record=record,
        took=_took,
        amount=amount,
        statuses=statuses,
        by_outcome=counted or reasons_of(own.archive, record.collection, record.id),
        reason=reason,
        examples=examples,
        number=number,
        more=more,
    )
