"""What earlier crawls stored: each URL's last capture, and the originals by digest.

Both are caches of the catalog, and learn of a capture only after its commit. They are packed
tightly, since there is an entry for every URL that was ever captured.
"""

import re
import struct
from calendar import timegm
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from itertools import islice
from time import gmtime, strftime
from typing import NamedTuple
from uuid import UUID

from archiver.capture import Capture
from archiver.state.base import State
from archiver.state.ring import hash64
from archiver.times import from_micros, micros
from archiver.warc.compose import Original
from archiver.web.links import Kind

_DIGESTS = "digests"
_BATCH = 500
_PAST = struct.Struct("<qIfBBIH")  # digest key, time, interval, kind, depth, Last-Modified, type
_ORIGINAL = struct.Struct("<20s16sqq")  # the digest's start, record id, time, the URL's key
_HTTP_DATE = "%a, %d %b %Y %H:%M:%S GMT"
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_URN = "<urn:uuid:"
_UUID = re.compile(r"<urn:uuid:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}>")

Learner = Callable[[str, float, float, bool], float]
"""The next interval of a URL, from the last one, the time since, and whether it had changed."""


@dataclass(slots=True)
class Past:
    url: str
    version: int  # the key of its payload among the digests; 0 after an error or a loss
    time: int  # in seconds
    interval: float  # 0 until a second capture has been compared with the first
    kind: Kind
    depth: int
    etag: str
    last_modified: str
    media: int = 0  # `media_key` of its type

    def pack(self) -> bytes:
        modified, as_text = _pack_date(self.last_modified)
        fixed = self.version, self.time, self.interval, self.kind, min(self.depth, 255), modified
        url = self.url.replace("https://", "\1", 1).replace("http://", "\2", 1)
        return (
            _PAST.pack(*fixed, self.media)
            + "\n".join((url, self.etag, as_text)).rstrip("\n").encode()
        )

    @classmethod
    def unpack(cls, data: bytes) -> "Past":
        version, time, interval, kind, depth, modified, media = _PAST.unpack_from(data)
        url, etag, as_text, *_ = *data[_PAST.size :].decode().split("\n"), "", ""
        url = url.replace("\1", "https://").replace("\2", "http://")
        last_modified = strftime(_HTTP_DATE, gmtime(modified)) if modified else as_text
        return cls(url, version, time, interval, Kind(kind), depth, etag, last_modified, media)


@lru_cache(maxsize=256)
def media_key(mime: str | None) -> int:
    return hash64(mime or "") & 0xFFFF


@lru_cache(maxsize=1024)  # the files of a site often have the same date
def _pack_date(text: str) -> tuple[int, str]:
    """Four bytes if they give back exactly this text, and else the text."""
    try:
        day = int(text[12:16]), _MONTHS.index(text[8:11]) + 1, int(text[5:7])
        seconds = timegm((*day, int(text[17:19]), int(text[20:22]), int(text[23:25])))
    except ValueError:
        return 0, text
    exact = 0 < seconds < 1 << 32 and strftime(_HTTP_DATE, gmtime(seconds)) == text
    return (seconds, "") if exact else (0, text)


class Stored(NamedTuple):
    """An entry among the digests."""

    check: bytes
    record_id: str
    time: int
    url_key: int
    collection: str  # or, of another tool's record, the digest as that tool wrote it

    @classmethod
    def unpack(cls, data: bytes) -> "Stored":
        check, uuid, time, url_key = _ORIGINAL.unpack_from(data)
        record_id = f"{_URN}{UUID(bytes=uuid)}>"
        return cls(check, record_id, time, url_key, data[_ORIGINAL.size :].decode())


def _check(digest: str) -> bytes:
    if digest.startswith("sha256:"):
        with suppress(ValueError):
            return bytes.fromhex(digest[7:47])
    return sha256(digest.encode()).digest()[:20]  # an erasure made a revisit of an import whole


def _table(collection: str) -> str:
    return f"history:{collection}"


def can_be_original(row: Capture) -> bool:
    """Replay tools seek an original under its URL, where they would not find that of a POST."""
    is_whole = row.type != "revisit" and not row.truncated and row.size > 0
    return is_whole and row.method in (None, "GET")


def can_be_imported_original(row: Capture) -> bool:
    """Whether it is another tool's whole page, with an id and a digest that the state can hold."""
    is_page = row.kind is None and row.type == "response" and row.status == 200
    has_names = _UUID.fullmatch(row.record_id) and row.digest and row.digest.isascii()
    return bool(is_page and has_names and can_be_original(row))


def _imported_key(url: str) -> int:
    """Among the digests, each URL has one entry for its latest capture by another tool.

    Such a capture serves only its own URL. So the state need not hold the URL, nor the catalog a
    SHA-256, and the entry can still be found from the row.
    """
    return hash64(f"imported {url}") or 1


def _imported_check(url: str, payload_sha256: str) -> bytes:
    return sha256(f"{url} {payload_sha256}".encode(errors="replace")).digest()[:20]


def _uuid_of(row: Capture) -> bytes:
    return bytes.fromhex(row.record_id[len(_URN) : -1].replace("-", ""))


def _rendering_check(url: str, digest: str | None, screenshot_digest: str | None) -> bytes:
    return sha256(f"{url} {digest} {screenshot_digest}".encode()).digest()[:20]


def _digest_key(domain: str, digest: str, wide: bool) -> int:
    return hash64(digest if wide else f"{domain} {digest}") or 1


def _rendering_key(url: str) -> int:
    """Among the digests, each URL has one entry for its last rendering that was stored whole."""
    return hash64(f"rendering {url}") or 1


def _ours(row: Capture) -> bool:
    """Imported records have other digests and ids, and no crawl came to them."""
    return row.kind is not None and row.record_id.startswith(_URN) and row.digest is not None


class History:
    def __init__(self, state: State, *, wide: bool = False, learn: Learner | None = None) -> None:
        """If `wide`, an original may be in any domain."""
        self._state = state
        self._wide = wide
        self._learn = learn

    def key(self, domain: str, digest: str) -> int:
        return _digest_key(domain, digest, self._wide)

    def pasts(self, collection: str, urls: Sequence[str]) -> list[Past | None]:
        found = self._state.get(_table(collection), [hash64(url) for url in urls])
        pasts = (Past.unpack(data) if data else None for data in found)
        return [p if p and p.url == url else None for p, url in zip(pasts, urls, strict=True)]

    def scan(self, collection: str) -> Iterator[Past]:
        return map(Past.unpack, self._state.scan(_table(collection)))

    def stored(self, keys: Sequence[int]) -> list[Stored | None]:
        return [Stored.unpack(data) if data else None for data in self._state.get(_DIGESTS, keys)]

    def urls_of(self, entries: Sequence[Stored | None]) -> dict[int, str]:
        """The URLs at which these were captured, by `url_key`."""
        urls: dict[int, str] = {}
        for collection in {entry.collection for entry in entries if entry}:
            keys = [e.url_key for e in entries if e and e.collection == collection]
            for key, data in zip(keys, self._state.get(_table(collection), keys), strict=True):
                if data:
                    urls[key] = Past.unpack(data).url
        return urls

    def originals(self, payloads: Sequence[tuple[str, str]]) -> list[Original | None]:
        """For each domain and digest, a committed record that holds those bytes."""
        entries = self.stored([self.key(domain, digest) for domain, digest in payloads])
        urls = self.urls_of(entries)
        return [
            Original(entry.record_id, urls[entry.url_key], from_micros(entry.time), digest)
            if entry and entry.url_key in urls and entry.check == _check(digest)
            else None
            for entry, (_, digest) in zip(entries, payloads, strict=True)
        ]

    def imported(self, payloads: Sequence[tuple[str, str]]) -> list[Original | None]:
        """For each URL and digest, another tool's capture of that URL with those bytes."""
        entries = self.stored([_imported_key(url) for url, _ in payloads])
        # A revisit repeats its original's digest, by which replay tools find that.
        return [
            Original(entry.record_id, url, from_micros(entry.time), digest=entry.collection)
            if entry and entry.check == _imported_check(url, digest)
            else None
            for entry, (url, digest) in zip(entries, payloads, strict=True)
        ]

    def remember_imported(self, captures: Iterable[tuple[Capture, str]]) -> None:
        """Takes rows that pass `can_be_imported_original`, oldest first, each with its SHA-256."""
        rest = iter(captures)
        while batch := [*islice(rest, _BATCH)]:
            entries: dict[int, bytes | None] = {}
            for row, digest in batch:
                fixed = _imported_check(row.url, digest), _uuid_of(row), micros(row.time), 0
                entries[_imported_key(row.url)] = _ORIGINAL.pack(*fixed) + f"{row.digest}".encode()
            self._state.put(_DIGESTS, self._newer(entries))

    def _newer(self, entries: dict[int, bytes | None]) -> dict[int, bytes | None]:
        """Those of the entries that would not replace a later record."""
        pairs = zip(entries.items(), self.stored([*entries]), strict=True)
        return {
            key: data
            for (key, data), old in pairs
            if not (old and data and old.time > Stored.unpack(data).time)
        }

    def rendering(self, url: str, digest: str, screenshot_digest: str | None) -> Original | None:
        """A committed capture of the URL that holds this very rendering."""
        (entry,) = self.stored([_rendering_key(url)])
        if entry and entry.check == _rendering_check(url, digest, screenshot_digest):
            return Original(entry.record_id, url, from_micros(entry.time), digest)
        return None

    def remember(
        self, rows: Iterable[Capture], lost: set[str] | None = None, *, keep_newer: bool = False
    ) -> None:
        """Takes in committed captures, oldest first. Records in `lost` are never originals.

        `keep_newer` is for captures that may be older than those that it knows.
        """
        ours = (row for row in rows if _ours(row) and row.method in (None, "GET"))
        while batch := [*islice(ours, _BATCH)]:
            for collection in {row.collection for row in batch}:
                some = [row for row in batch if row.collection == collection]
                self._remember(collection, some, lost, keep_newer)

    def _remember(
        self, collection: str, rows: list[Capture], lost: set[str] | None, keep_newer: bool
    ) -> None:
        urls = [row.url for row in rows]
        pasts = dict(zip(urls, self.pasts(collection, urls), strict=True))
        digests: dict[int, bytes | None] = {}
        for row in rows:
            key = self.key(row.domain, row.digest or "")
            gone = bool(lost and (row.record_id in lost or row.refers_to in lost))
            pasts[row.url] = self._after(pasts[row.url], row, key, gone)
            if can_be_original(row) and not gone:
                fixed = _check(row.digest or ""), _uuid_of(row), micros(row.time), hash64(row.url)
                digests[key] = _ORIGINAL.pack(*fixed) + collection.encode()
            if row.rendered and not row.rendering_refers_to and not gone:
                check = _rendering_check(row.url, row.rendered_digest, row.screenshot_digest)
                entry = _ORIGINAL.pack(check, _uuid_of(row), micros(row.time), hash64(row.url))
                digests[_rendering_key(row.url)] = entry + collection.encode()
        # URLs first: an original is used only when its URL can be found.
        self._state.put(_table(collection), {hash64(u): p.pack() for u, p in pasts.items() if p})
        self._state.put(_DIGESTS, self._newer(digests) if keep_newer else digests)

    def _after(self, old: Past | None, row: Capture, key: int, gone: bool) -> Past:
        time, status = int(row.time.timestamp()), row.status or 200
        if old and time < old.time:
            return old
        kind = Kind[(row.kind or "page").upper()]
        past = Past(row.url, key, time, old.interval if old else 0, kind, row.depth or 0, "", "")
        past.media = media_key(row.mime)
        if kind is Kind.ROBOTS and not row.url.endswith("/robots.txt"):
            past.version = 0  # a page that robots.txt redirects to was not read for its links
            return old or past
        moved_seed = kind is Kind.SEED and row.location  # each crawl learns its scope from these
        if gone or row.truncated or moved_seed or status in (408, 429) or status >= 500:
            past.version = 0
            return past
        if status in (200, 304):
            kept = old if old and status == 304 else past
            past.etag = row.etag or kept.etag
            past.last_modified = row.last_modified or kept.last_modified
        if old and old.version and time > old.time and self._learn:
            # The data behind a rendered page may change while the page's own bytes do not.
            has_changed = key != old.version or bool(row.rendered)
            past.interval = self._learn(row.url, old.interval, time - old.time, has_changed)
        return past

    def rebuild(self, rows: Iterable[Capture], skip: set[str]) -> None:
        """`rows` is the whole catalog in time order, and `skip` the ids of damaged records."""
        self.remember(rows, skip)

    def forget(self, rows: Iterable[Capture]) -> None:
        """Stops these captures from serving as originals, and makes their URLs due."""
        rest = iter(rows)
        while some := [*islice(rest, _BATCH)]:
            self.drop_entries((_imported_key(row.url), row.record_id) for row in some)
            if not (batch := [*filter(_ours, some)]):
                continue
            if rendered := [row.url for row in batch if row.rendered]:
                self._state.put(_DIGESTS, dict.fromkeys(map(_rendering_key, rendered)))
            for history in (History(self._state), History(self._state, wide=True)):
                keys = [history.key(row.domain, row.digest or "") for row in batch]
                lost = {row.record_id for row in batch}
                entries = zip(keys, self.stored(keys), strict=True)
                self._state.put(
                    _DIGESTS, {k: None for k, e in entries if e and e.record_id in lost}
                )
            for collection in {row.collection for row in batch}:
                urls = [row.url for row in batch if row.collection == collection]
                pasts = [past for past in self.pasts(collection, urls) if past]
                for past in pasts:
                    past.version = 0
                self._state.put(_table(collection), {hash64(p.url): p.pack() for p in pasts})

    @staticmethod
    def entries_of(rows: Iterable[Capture]) -> Iterator[tuple[int, str]]:
        """Each key among the digests under which one of these records may be, with its id."""
        for row in rows:
            if can_be_imported_original(row):
                yield _imported_key(row.url), row.record_id
            if not _ours(row):
                continue
            if can_be_original(row):
                for wide in (False, True):
                    yield _digest_key(row.domain, row.digest or "", wide), row.record_id
            if row.rendered and not row.rendering_refers_to:
                yield _rendering_key(row.url), row.record_id

    def drop_entries(self, entries: Iterable[tuple[int, str]]) -> None:
        """Stops the records that `entries_of` named from serving as originals."""
        rest = iter(entries)
        while batch := [*islice(rest, _BATCH)]:
            found = zip(batch, self.stored([key for key, _ in batch]), strict=True)
            gone = [key for (key, record_id), e in found if e and e.record_id == record_id]
            self._state.put(_DIGESTS, dict.fromkeys(gone))

    def drop_pasts(self, rows: Iterable[Capture]) -> set[tuple[str, str]]:
        """Deletes what is known of these captures' URLs, unless it comes from a later capture.

        Gives the collection and the URL of each entry that went.
        """
        dropped, rest = set(), iter(rows)
        while batch := [*islice(rest, _BATCH)]:
            for collection in {row.collection for row in batch}:
                some = [row for row in batch if row.collection == collection]
                pasts = zip(some, self.pasts(collection, [row.url for row in some]), strict=True)
                urls = {row.url for row, p in pasts if p and p.time <= row.time.timestamp()}
                self._state.put(_table(collection), dict.fromkeys(map(hash64, urls)))
                dropped |= {(collection, url) for url in urls}
        return dropped
