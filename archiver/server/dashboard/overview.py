"""The first page."""

import shlex
import time
from collections import Counter
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from archiver.capture import Capture
from archiver.server.context import page, shared
from archiver.server.dashboard import charts
from archiver.server.dashboard.activity import collection_summaries, commonest_trouble
from archiver.server.dashboard.crawls import shown_activity
from archiver.server.dashboard.figures import Amount
from archiver.store.prices import load_prices

_LISTED = 6
_PATIENCE = 0.35  # seconds, for all that is being counted


def _varied(rows: list[Capture]) -> list[Capture]:
    """A page of each site before the second of any, and no address twice."""
    seen: Counter[str] = Counter()
    ranked: dict[str, tuple[int, Capture]] = {}
    for row in rows:
        ranked.setdefault(row.url, (seen[row.domain], row))
        seen[row.domain] += 1
    return [row for _, row in sorted(ranked.values(), key=lambda pair: pair[0])[:_LISTED]]


def overview(request: Request) -> Response:
    """While new figures are counted, it shows the last ones."""
    own, deadline = shared(request), time.monotonic() + _PATIENCE

    def left() -> float:
        return max(deadline - time.monotonic(), 0.02)

    own.activity.start()
    listings = own.listings()
    records = listings.records(0.05)
    listings.holdings(0)
    totals = own.totals.get(left(), own.lookup.edition)
    holdings, activity = listings.holdings(left()), shown_activity(own, left())
    amounts = {record.collection: Amount() for record in records}
    amounts |= {crawl.collection: Amount() for crawl in activity.running}
    amounts |= totals.collections if totals else {}
    collections = collection_summaries(own.archive, own.configuration, amounts)
    failed = [one.last for one in collections if one.last and one.last.outcome == "failed"]
    drawn: dict[str, Any] = {}
    if totals and totals.days:
        sites = holdings.sites if holdings else {}
        drawn = {
            "growth": charts.growth(totals.days),
            "savings": charts.savings(totals.report),
            "costs": charts.costs(
                totals.report, load_prices(own.settings), own.settings.cold_class
            ),
            "domains": [pair for pair in totals.domains.items() if pair[0] in sites][:_LISTED],
            "recent": _varied(holdings.recent if holdings else []),
        }
    start = ["archiver", "crawl", "https://example.org/", "--archive", own.archive.store.location]
    return page(
        request,
        "overview.html",
        totals=totals,
        holdings=holdings,
        activity=activity,
        collections=collections,
        names=listings.names(left()),
        failures=[(r, listings.name(r), commonest_trouble(r)) for r in failed[:_LISTED]],
        billed=own.archive.store.billed,
        class_name=charts.class_name,
        first_command=shlex.join(start),
        stale=totals and totals.edition != own.lookup.edition,
        indexing=own.lookup.indexing,
        **drawn,
    )
