"""What became of a crawl's URLs, from its captures and its log together.

A URL that was tried several times counts once, by how it ended. An error page is stored as a
capture, but is a trouble like any failure, with a reason such as `http-404`.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from archiver.capture import Capture
from archiver.catalog.captures import IS_CAPTURE, Catalog
from archiver.catalog.crawl_log import NOTED, CrawlLog, LogEntry
from archiver.catalog.table import literal, one_of
from archiver.reasons import Reason

ROBOTS = "robots.txt"  # the answer of those files, since a site need not have one
_IS_ROBOTS = "coalesce(kind, '') = 'robots'"
_IS_ERROR = f"coalesce(status, 200) >= 400 AND NOT {_IS_ROBOTS}"
_ANSWER = f"""CASE WHEN {_IS_ROBOTS} THEN '{ROBOTS}'
    ELSE coalesce('HTTP ' || CAST(status AS VARCHAR), 'File') END"""
_KEY = "collection, crawl, url"

Crawl = tuple[str, str]  # its collection and its id


class AnswerCount(NamedTuple):
    answer: str  # such as `HTTP 200`, `File` or ROBOTS
    urls: int


class CaptureCount(NamedTuple):
    captures: int = 0
    received: int = 0  # bytes of payload


class TroubleCount(NamedTuple):
    outcome: str  # skipped, failed or partial
    reason: str
    urls: int


def _among(crawls: Collection[Crawl]) -> str:
    """It may pass a few more, where collections share an id."""
    names, ids = {name for name, _ in crawls}, {crawl for _, crawl in crawls}
    return f"{one_of('collection', names)} AND {one_of('crawl', ids)}"


def count_captures(catalog: Catalog, crawls: Collection[Crawl]) -> dict[Crawl, CaptureCount]:
    """For each of the crawls that has any."""
    columns = "collection, crawl, count(*), sum(CASE WHEN status = 304 THEN 0 ELSE size END)"
    found = catalog.select(columns, f"{IS_CAPTURE} AND {_among(crawls)} GROUP BY 1, 2")
    return {(name, crawl): CaptureCount(count, size) for name, crawl, count, size in found}


def count_answers(catalog: Catalog, crawl: Crawl) -> list[AnswerCount]:
    """Those that are no errors, the commonest first."""
    where = f"{IS_CAPTURE} AND {_among([crawl])} AND NOT ({_IS_ERROR})"
    pairs = f"SELECT DISTINCT {_ANSWER} AS answer, url FROM t WHERE {where}"
    sql = f"SELECT answer, count(*) FROM ({pairs}) GROUP BY 1 ORDER BY 2 DESC, 1"
    return [AnswerCount(*values) for values in catalog.query(sql)]


def urls_with_answer(catalog: Catalog, crawl: Crawl, answer: str, most: int) -> list[str]:
    """The first of the URLs that got one answer, in their order."""
    where = f"{IS_CAPTURE} AND {_among([crawl])} AND {_ANSWER} = {literal(answer)}"
    return [url for (url,) in catalog.select("DISTINCT url", f"{where} ORDER BY 1 LIMIT {most}")]


def _on_troubles(
    catalog: Catalog, log: CrawlLog, crawls: Collection[Crawl], sql: str
) -> Iterator[tuple[Any, ...]]:
    """Runs a query on `troubles`: the last word on each URL, unless a capture has mended it."""
    # A URL that one link could not reach may have been fetched through another, even earlier.
    is_weak = f"outcome = 'skipped' AND reason <> '{Reason.REDIRECT_LOOP}'"
    among, logged = _among(crawls), log.delta()
    has_catalog = catalog.delta() is not None  # a first crawl may have reached nothing
    entries = f"""SELECT {_KEY}, "time", outcome, reason, {is_weak} AS is_weak
        FROM {"log" if has_catalog else "t"} WHERE {among} AND outcome <> '{NOTED}'"""
    captures = f"FROM t WHERE {IS_CAPTURE} AND {among}"
    errors = f"""SELECT {_KEY}, "time", 'failed' AS outcome,
        'http-' || CAST(status AS VARCHAR) AS reason, false AS is_weak {captures} AND {_IS_ERROR}"""
    last = """SELECT * FROM (SELECT *, row_number() OVER (
            PARTITION BY collection, crawl, url, outcome = 'partial' ORDER BY is_weak, "time" DESC
        ) AS place FROM events) WHERE place = 1"""
    if not has_catalog:
        return log.query(f"WITH events AS ({entries}), troubles AS ({last}) {sql}")
    events = f"{errors} UNION ALL {entries}" if logged else errors
    troubles = f"""SELECT e.* FROM ({last}) e
        LEFT ANTI JOIN (SELECT {_KEY}, "time" {captures} AND NOT ({_IS_ERROR})) good
        ON e.collection = good.collection AND e.crawl = good.crawl AND e.url = good.url
            AND e.outcome <> 'partial' AND (e.is_weak OR good."time" > e."time")"""
    others = {"log": logged} if logged else {}
    return catalog.query(f"WITH events AS ({events}), troubles AS ({troubles}) {sql}", **others)


def count_troubles(
    catalog: Catalog, log: CrawlLog, crawls: Collection[Crawl]
) -> dict[Crawl, list[TroubleCount]]:
    """For each of the crawls, the commonest reason first."""
    columns = "collection, crawl, outcome, reason"
    sql = f"SELECT {columns}, count(*) FROM troubles GROUP BY {columns} ORDER BY 5 DESC, 4"
    found: dict[Crawl, list[TroubleCount]] = {crawl: [] for crawl in crawls}
    for name, crawl, *values in _on_troubles(catalog, log, crawls, sql):
        if (name, crawl) in found:
            found[name, crawl].append(TroubleCount(*values))
    return found


def urls_with_trouble(
    catalog: Catalog, log: CrawlLog, crawl: Crawl, reason: str, most: int
) -> list[str]:
    """The first of the URLs that ended with one reason, in their order."""
    sql = f"SELECT url FROM troubles WHERE reason = {literal(reason)} ORDER BY 1 LIMIT {most}"
    return [url for (url,) in _on_troubles(catalog, log, [crawl], sql)]


def captures_of(catalog: Catalog, crawl: Crawl, urls: Collection[str]) -> list[Capture]:
    """The crawl's captures of these URLs, oldest first."""
    where = f"{IS_CAPTURE} AND {_among([crawl])} AND {one_of('url', urls)}"
    return [*catalog.rows(f'{where} ORDER BY "time"')]


def entries_of(log: CrawlLog, crawl: Crawl, urls: Collection[str]) -> list[LogEntry]:
    """The crawl's entries and notes of these URLs, oldest first."""
    return [*log.rows(f"{_among([crawl])} AND {one_of('url', urls)} ORDER BY time")]


def seed_entries(log: CrawlLog, crawl: Crawl) -> Iterator[LogEntry]:
    """The entries of URLs that no page led to, in no order."""
    where = f"referrer IS NULL AND outcome <> '{NOTED}' AND reason <> '{Reason.NOT_DUE}'"
    return log.rows(f"{_among([crawl])} AND {where}")
