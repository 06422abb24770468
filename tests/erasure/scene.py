"""An archive in which one page has left every kind of trace, and checks on what stays."""

from datetime import UTC, datetime, timedelta

from archiver.archive.core import Archive
from archiver.archive.lookup import index_path
from archiver.archive.reader import ArchiveReader
from archiver.catalog.captures import Query
from archiver.catalog.crawl_log import LogEntry
from archiver.catalog.index import Index
from archiver.config.settings import Settings
from archiver.rendering import Rendering
from archiver.upkeep.verify.job import verify
from tests.support.archives import Page, add_segment
from tests.support.foreign import text
from tests.support.in_process import call
from tests.support.mixed import FLAGS, add_day

PATTERN = "a.test/zebediahquux"
SECRET = f"http://{PATTERN}"
# Of its address, its body, its title, what a browser showed, its screenshot and its links.
WORDS = ["zebediahquux", "marmaladecrime", "walrustitle", "scriptedsecret", "pixelsofshame"]
WORDS += ["hiddenmailbox"]
BODY = b"<title>walrustitle</title><p>marmaladecrime</p><a href='/hiddenmailbox'>x</a>"
SHARED = b"<title>Shared</title><p>This stays. <a href='/next'>Next</a></p>" + text("shared")


def day(number):
    return datetime(2026, 1, 10, 12, tzinfo=UTC) + timedelta(days=number)


def entry(url, outcome, referrer=None, detail=None):
    return LogEntry(url, "a.test", day(0), outcome, "why", detail, referrer, "default", "c1", "s")


def fill(archive):
    shown = Rendering("walrustitle", "scriptedsecret", (), b"pixelsofshame" * 3)
    secret, shared, _, _ = add_segment(
        archive,
        [
            Page(SECRET, BODY, day(0), title="walrustitle", rendering=shown),
            Page(f"{SECRET}/shared", SHARED, day(0), headers={"X-First": "1"}),
            Page("http://a.test/app.js", b"go()", day(0), "text/javascript", caused_by=SECRET),
            Page("http://a.test/", b"<title>Home</title>Welcome home", day(0)),
        ],
    )
    add_day(archive, 1)
    add_segment(
        archive,
        [
            Page(SECRET, BODY, day(2), original=secret),
            Page("http://a.test/gone", SHARED, day(2), status=404, original=shared),
            Page("http://a.test/copy", SHARED, day(3), original=shared),
        ],
    )
    add_segment(
        archive,
        [
            Page("http://a.test/copy", b"", day(n), status=304, original=shared, headers={"Age": n})
            for n in (4, 5)
        ],
    )
    archive.log.append(
        [
            entry(f"{SECRET}/more", "failed"),
            entry("http://a.test/hiddenmailbox", "skipped", SECRET),
            entry("http://a.test/broken", "failed", SECRET),
            entry("http://a.test/moved", "failed", detail=f"It led to {SECRET}."),
            entry("http://a.test/other", "skipped", "http://a.test/"),
        ]
    )


def derive(archive, *rearranging):
    """Texts, both indexes, and copies that rearranging leaves for their grace period."""
    call("extract")
    call("search", "scriptedsecret")
    if rearranging:
        call("rearrange", *FLAGS, *rearranging)
    files = [
        "/".join(["catalog", *uri.split("/")[-2:]]) for uri in archive.catalog.delta().file_uris()
    ]
    Index(index_path(archive, Settings())).update(archive.store, files)


def readings(location="archive"):
    """All that a reader gets of each visible capture."""
    reader, found = ArchiveReader(Archive.open(location)), {}
    for row in reader.find(Query()):
        payload = reader.open(row)
        head = reader.head(payload)
        assert (row.url, row.time) not in found
        found[row.url, row.time] = (
            (row.record_id, row.collection, row.crawl, row.segment, row.title),
            head and (head.status, sorted(head.fields)),
            b"".join(payload.decoded()),
            reader.request(row),
            reader.rendering(row),
        )
    return found


def without_secret(found):
    return {key: value for key, value in found.items() if not key[0].startswith(SECRET)}


def assert_whole(location="archive"):
    verdict = verify(Archive.open(location), Settings())
    assert verdict.damage == [] and verdict.unresolved_revisits == 0
