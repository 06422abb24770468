"""The overview, and the pages about crawls."""

import shlex
from collections import Counter

from starlette.requests import Request
from starlette.responses import Response

from archiver.archive.crawls import CrawlRecord, list_crawls, read_crawl
from archiver.capture import Capture
from archiver.catalog.captures import Query
from archiver.catalog.table import literal, one_of
from archiver.config.values import name as parse_name
from archiver.errors import MissingError
from archiver.server.context import Shared, page, page_number, shared
from archiver.server.dashboard import charts
from archiver.server.dashboard.activity import Activity, reasons_of, shelves
from archiver.server.dashboard.figures import Amount
from archiver.server.lookup import CAPTURES
from archiver.store.prices import load_prices
from archiver.times import from_iso

_LISTED = 6
_EXAMPLES = 50
_ANSWER = "coalesce('HTTP ' || CAST(status AS VARCHAR), 'File')"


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
    own = shared(request)
    own.lookup.refresh()
    own.activity.start()
    totals, hides = own.totals.get(0.4, own.lookup.edition), own.lookup.blocks.hides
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
            "recent": _varied([row for row in totals.recent if not hides(row.url)]),
        }
    start = ["archiver", "crawl", "https://example.org/", "--archive", own.archive.store.location]
    return page(
        request,
        "overview.html",
        totals=totals,
        activity=activity,
        collections=shelves(own.archive, own.configuration, amounts),
        billed=own.archive.store.billed,
        class_name=charts.class_name,
        first_command=shlex.join(start),
        stale=totals and totals.edition != own.lookup.edition,
        indexing=own.lookup.indexing,
        **drawn,
    )


def live(request: Request) -> Response:
    return page(request, "live.html", activity=_activity(shared(request), 2))


def _took(record: CrawlRecord) -> float:
    return (from_iso(record.ended or record.started) - record.start_time).total_seconds()


def crawls(request: Request) -> Response:
    own = shared(request)
    records = list_crawls(own.archive.store)
    counts: Counter[tuple[str, str, str]] = Counter()
    theirs = one_of("crawl", {record.id for record in records})
    for table, outcome, where in (
        (own.archive.catalog, "'captured'", CAPTURES),
        (own.archive.log, "outcome", "true"),
    ):
        columns = f"collection, crawl, {outcome} AS result, count(*)"
        for name, crawl, result, count in table.select(
            columns, f"{where} AND {theirs} GROUP BY 1, 2, 3"
        ):
            counts[name, crawl, result] = count
    activity = _activity(own)
    return page(
        request, "crawls.html", records=records, counts=counts, took=_took, activity=activity
    )


def _record(own: Shared, collection: str, crawl: str) -> CrawlRecord:
    try:
        record = read_crawl(own.archive.store, parse_name(collection), parse_name(crawl))
    except ValueError:
        record = None
    if record is None:
        raise MissingError("There is no such crawl.")
    return record


def crawl(request: Request) -> Response:
    own, given = shared(request), request.query_params
    record = _record(own, given.get("collection", ""), given.get("id", ""))
    catalog, log = own.archive.catalog, own.archive.log
    where = Query(collection=record.collection, crawl=record.id).where()
    amount, statuses = Amount(), []
    sums = f"{_ANSWER}, count(*), sum(size)"
    for answer, count, size in catalog.select(sums, f"{where} GROUP BY 1 ORDER BY 2 DESC, 1"):
        amount.add(count, size, 0)
        statuses.append((answer, count))
    reason, number, examples = given.get("reason"), page_number(request), []
    if reason:
        part = f"ORDER BY url LIMIT {_EXAMPLES + 1} OFFSET {(number - 1) * _EXAMPLES}"
        logged = f"collection = {literal(record.collection)} AND crawl = {literal(record.id)}"
        examples = [
            *log.select("url, detail, referrer", f"{logged} AND reason = {literal(reason)} {part}")
        ] or [
            *catalog.select(
                "url, title, CAST(NULL AS VARCHAR)",
                f"{where} AND {_ANSWER} = {literal(reason)} {part}",
            )
        ]
    # A running crawl has counted more than it has committed to the log.
    running = {(c.collection, c.id): c.reasons for c in _activity(own).running}
    counted = running.get((record.collection, record.id))
    hides = own.lookup.hides
    return page(
        request,
        "crawl.html",
        record=record,
        took=_took,
        amount=amount,
        statuses=statuses,
        by_outcome=counted or reasons_of(own.archive, record.collection, record.id),
        reason=reason,
        examples=[
            (url, detail, None if referrer and hides(referrer) else referrer)
            for url, detail, referrer in examples[:_EXAMPLES]
            if not hides(url)
        ],
        number=number,
        more=len(examples) > _EXAMPLES,
    )
