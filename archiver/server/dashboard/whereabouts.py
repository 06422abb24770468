"""Why the archive has no capture of a URL, as far as a reader may be told."""

from contextlib import suppress
from dataclasses import dataclass

from archiver.catalog.crawl_log import NOTED, LogEntry
from archiver.control.why import Answer, in_a_crawl, uncommitted_log
from archiver.errors import ArchiverError
from archiver.server.context import Shared
from archiver.web.urls import origin_of, split_url

_MOST_QUEUED = 50_000  # URLs of a site's queue that are looked through


@dataclass(frozen=True)
class Whereabouts:
    waiting: Answer | None = None  # a running crawl has it
    entry: LogEntry | None = None  # perhaps of another form of the URL
    is_crawling: bool = False  # or has just committed, so the answer may change


def _forms(url: str) -> set[str]:
    """The URL with either scheme, and with and without `www.` and a last slash."""
    scheme, _, _, rest = split_url(url)
    if scheme not in ("http", "https"):
        return {url}
    place = origin_of(url).partition("://")[2].removeprefix("www.")
    path, mark, query = rest.partition("?")
    ends = {f"{path.rstrip('/')}{slash}{mark}{query}" for slash in ("", "/")}
    starts = ("http://", "https://", "http://www.", "https://www.")
    return {url, *(start + place + end for start in starts for end in ends)}


def whereabouts(own: Shared, url: str) -> Whereabouts:
    """For a URL that is not hidden."""
    archive, reader, forms = own.archive, own.reader, _forms(url)
    edition = own.lookup.edition
    entries, waiting = archive.log.last_of(forms, reader.published.names), None
    activity = own.activity.get(0.1)
    if is_crawling := bool(activity and activity.running):
        recent = uncommitted_log(archive, own.settings)
        entries += [entry for entry in recent if entry.url in forms and entry.outcome != NOTED]
        with suppress(ArchiverError, OSError):  # the archive can be read without the crawl state
            waiting = in_a_crawl(archive, own.settings, url, reader.published, _MOST_QUEUED)
    shown = reader.visible_entries(entries)
    entry = max(shown, key=lambda entry: (entry.url == url, entry.time), default=None)
    # A URL that was left out stays on its lease until the next commit.
    if entry and waiting and (entry.url, entry.crawl) == (url, waiting.crawl):
        waiting = None
    own.lookup.refresh()  # a crawl may have stored the URL and ended since it was looked up
    return Whereabouts(waiting, entry, is_crawling or edition != own.lookup.edition)
