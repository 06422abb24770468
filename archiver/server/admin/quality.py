"""The quality report of a crawl."""

import csv
import io

from starlette.responses import Response

from archiver.archive.blocks import Blocks
from archiver.archive.crawls import CrawlRecord
from archiver.archive.erasures import list_erasures
from archiver.archive.reader import ArchiveReader
from archiver.control.qa.findings import KINDS, FirstFindings
from archiver.control.qa.report import LIMITS, Report, check_crawl
from archiver.control.qa.spreadsheet import Spreadsheet
from archiver.errors import MissingError
from archiver.server.admin.collections import summary_of
from archiver.server.admin.context import Call
from archiver.server.admin.progress import Progress, counts_of, progress_of
from archiver.server.context import shared
from archiver.web.url_patterns import regex_of

_FEW, _MOST = 10, 1000  # rows of each list, and of one that is shown alone
_PATIENCE = 0.4


def _record_of(crawl: Progress) -> CrawlRecord:
    if crawl.record is None:
        raise MissingError("This crawl has not begun.")
    return crawl.record


def _findings(call: Call, record: CrawlRecord) -> tuple[Report, FirstFindings] | None:
    """None while they are being sought, which takes a while in a large crawl."""
    archive, lookup = call.archive, shared(call.request).lookup

    def check() -> tuple[Report, FirstFindings]:
        first = FirstFindings(_MOST)
        return check_crawl(ArchiveReader(archive), record, first), first

    # A report from before a patch, a block or an erasure is never shown, even for a moment.
    store = archive.store
    key = "quality", repr([record, Blocks.load(store).entries, list_erasures(store)])
    lookup.refresh()
    return call.admin.slow(key, check, life=3600).get(_PATIENCE, lookup.edition)


def report(call: Call) -> Response:
    """The first rows of each list, or with `kind` more of one."""
    crawl = progress_of(call)
    record = _record_of(crawl)
    found, counts = _findings(call, record), counts_of(call, crawl)
    only = call["kind"] if call["kind"] in (*KINDS, "seeds") else None
    return call.page(
        "quality.html",
        crawl=crawl,
        summary=summary_of(call, crawl.collection),
        report=found and found[0],
        findings=found and found[1],
        kinds={kind: KINDS[kind] for kind in KINDS if only in (None, kind)},
        only=only,
        most=_MOST if only else _FEW,
        gaps=counts["gaps"],
        limits={reason: n for reason, n in counts["skipped"].items() if reason in LIMITS},
        regex_of=regex_of,
    )


def spreadsheet(call: Call) -> Response:
    """Every finding, as `archiver qa --csv` gives them."""
    record, text = _record_of(progress_of(call)), io.StringIO()
    sheet = Spreadsheet(csv.writer(text).writerow)
    sheet.add_seeds(check_crawl(ArchiveReader(call.archive), record, sheet.add_finding).seeds)
    headers = {"Content-Disposition": 'attachment; filename="quality.csv"'}
    # Without the mark, Excel reads UTF-8 as another encoding.
    return Response(text.getvalue().encode("utf-8-sig"), 200, headers, "text/csv")
