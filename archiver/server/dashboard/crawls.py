"""The pages about crawls: those that are running, the list of all, and one of them."""

from dataclasses import replace

from starlette.requests import Request
from starlette.responses import Response

from archiver.archive.crawls import CrawlRecord, read_crawl
from archiver.config.values import name as parse_name
from archiver.errors import MissingError
from archiver.server.context import Shared, page, page_number, shared
from archiver.server.dashboard.activity import Activity, commonest_trouble
from archiver.server.dashboard.listings import key_of
from archiver.server.dashboard.troubles import examples, reason_meant
from archiver.times import from_iso


def shown_activity(own: Shared, patience: float) -> Activity:
    """The running crawls with their names, and without the addresses that are hidden."""
    activity = own.activity.get(patience) or Activity()
    if not activity.running:
        return activity
    listings, hides = own.listings(), own.reader.blocks.hides
    running = [
        replace(
            crawl,
            name=listings.name(crawl.record),
            latest=[one for one in crawl.latest if not hides(one["url"])],
            queues=[one for one in crawl.queues if not hides(f"https://{one['domain']}/")],
        )
        for crawl in activity.running
    ]
    return replace(activity, running=running)


def live(request: Request) -> Response:
    """The part of a page that shows the running crawls."""
    return page(request, "live.html", activity=shown_activity(shared(request), 2))


def _took(record: CrawlRecord) -> float:
    return (from_iso(record.ended or record.started) - record.start_time).total_seconds()


def crawls(request: Request) -> Response:
    """The latest crawls, each with its counts."""
    own = shared(request)
    own.activity.start()
    listings = own.listings()
    records = listings.records()
    listings.names(0)
    return page(
        request,
        "crawls.html",
        records=records,
        tallies=listings.tallies(0.25),
        names=listings.names(0.05),
        took=_took,
        activity=shown_activity(own, 0.05),
    )


def _record(own: Shared, collection: str, crawl: str) -> CrawlRecord:
    try:
        record = read_crawl(own.archive.store, parse_name(collection), parse_name(crawl))
    except ValueError:
        record = None
    if record is None or record.collection not in own.reader.published:
        raise MissingError("There is no such crawl.")
    return record


def crawl(request: Request) -> Response:
    """One crawl's answers, skips and errors, with the URLs of the one that `reason` names."""
    own, given, number = shared(request), request.query_params, page_number(request)
    activity, listings = shown_activity(own, 0.25), own.listings()
    record = _record(own, given.get("collection", ""), given.get("id", ""))
    running = [one for one in activity.running if key_of(one.record) == key_of(record)]
    # A crawl has counted more than it has committed until it ends. A patch counts only its own.
    counted = next((one for one in running if not (one.is_patch or record.ended)), None)
    tally, answers = listings.details(record)
    reason = reason_meant(given.get("reason", ""))
    listed, more = examples(own, record, reason, number) if reason else ([], False)
    return page(
        request,
        "crawl.html",
        record=record,
        name=listings.name(record),
        took=_took,
        activity=replace(activity, running=[o for o in running if o.is_patch or o is counted]),
        counted=counted,
        captures=tally.stored.captures,
        fetched=record.counts.get("bytes", tally.stored.received),
        answers=answers,
        by_outcome=counted.reasons if counted else tally.reasons,
        cause=commonest_trouble(record),
        segment_age=own.settings.segment_age,
        reason=reason,
        examples=listed,
        number=number,
        more=more,
    )
