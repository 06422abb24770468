"""Puts the opt-outs of captures together. It reads only what the tables do not say."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from operator import attrgetter

from archiver.archive.core import Archive
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.opt_outs import OptOutRow, full_answers, joined, names_in
from archiver.catalog.references import names_no_original, reference_of
from archiver.catalog.text import payload_key
from archiver.errors import ColdError, DamageError, MissingError
from archiver.search.documents import meta_opt_outs, source_of
from archiver.search.opt_outs.sites import SiteOptOuts
from archiver.web.head import Head
from archiver.web.opt_outs import FIELDS, declared

BATCH = 20_000
_AT_ONCE = 100
_UNREADABLE = (ColdError, DamageError, MissingError)

Fields = list[tuple[str, str]]

_PLACE = attrgetter("object", "offset")


def opt_out_fields(head: Head | None) -> Fields:
    """The fields of a head that can declare an opt-out."""
    return [(name, value) for name in FIELDS for value in head.get_all(name)] if head else []


def content_of(reader: ArchiveReader, captures: Sequence[Capture]) -> dict[str, Capture]:
    """By record id, the row that tells of each capture's text: mostly itself, else its original."""
    contents = {row.record_id: row for row in captures}
    with_text = [row for row in captures if row.type == "revisit" and source_of(row)]
    known = reader.archive.text.among({*map(payload_key, with_text)})
    revisits = [row for row in with_text if payload_key(row) not in known]
    # Other tools' records may not say what they stand for.
    revisits += [r for r in captures if names_no_original(r) or (reference_of(r) and not r.mime)]
    for row, found in zip(revisits, reader.originals(revisits, known=captures), strict=True):
        contents[row.record_id] = found.original or row
    return contents


class OptOutFinder:
    def __init__(self, archive: Archive, may_read: Callable[[Capture], bool] | None = None) -> None:
        """Without `may_read`, it reads any capture that needs no restore."""
        self._archive, self._may_read = archive, may_read or self._needs_no_restore
        # A hidden robots.txt still holds.
        self._reader = ArchiveReader(archive, include_hidden=True)
        self.sites = SiteOptOuts(self._reader)
        self._stat = cache(archive.store.stat)
        self._cold: dict[str, Capture] = {}

    def _needs_no_restore(self, row: Capture) -> bool:
        """Asks once for an object, not once for each capture in it."""
        info = self._stat(row.object)
        return info is None or info.readable

    def _is_hot(self, row: Capture) -> bool:
        if self._may_read(row):
            return True
        self._cold[row.record_id] = row
        return False

    def cold_captures(self) -> list[Capture]:
        """The captures that the last call of `rows` needed and found cold."""
        found = [*self._cold.values(), *self.sites.cold]
        self.sites.cold.clear()
        return found

    def rows(
        self,
        captures: Sequence[Capture],
        stored: Mapping[str, OptOutRow],
        heads: Mapping[str, Fields] | None = None,
        contents: Mapping[str, Capture] | None = None,
    ) -> list[OptOutRow]:
        """A row for each capture: the stored one, with what it lacks filled in where that can be.

        `heads` and `contents` are by record id, and save work that the caller has done already.
        """
        self._cold = {}
        rows = {row.record_id: stored.get(row.record_id) or _blank(row) for row in captures}
        lacking = [row for row in captures if not rows[row.record_id].is_complete]
        rows |= {row.record_id: replace(rows[row.record_id]) for row in lacking}
        if some := [row for row in lacking if rows[row.record_id].in_header is None]:
            for record_id, names in self._in_headers(some, heads or {}).items():
                rows[record_id].in_header = names
        if some := [row for row in lacking if rows[row.record_id].in_page is None]:
            contents = contents or content_of(self._reader, some)
            in_pages = self._in_pages([contents[row.record_id] for row in some])
            for row in some:
                rows[row.record_id].in_page = in_pages.get(payload_key(contents[row.record_id]))
        some = [row for row in lacking if rows[row.record_id].in_site is None]
        at_sites = self.sites.at([(row.url, row.time) for row in some])
        for row, columns in zip(some, at_sites, strict=True):
            rows[row.record_id].in_site, rows[row.record_id].ai_crawlers = columns
        return [rows[row.record_id] for row in captures]

    def _hot(self, rows: Iterable[Capture]) -> Iterator[Capture]:
        """Those that can be read, in stored order so that each frame or range is fetched once."""
        rest = filter(self._is_hot, sorted(rows, key=_PLACE))
        while some := [*islice(rest, _AT_ONCE)]:
            with self._reader.reading_ahead(some):
                yield from some

    def _fields(self, rows: Collection[Capture], known: Mapping[str, Fields]) -> dict[str, Fields]:
        found = {row.record_id: known[row.record_id] for row in rows if row.record_id in known}
        for row in self._hot(row for row in rows if row.record_id not in known):
            with suppress(*_UNREADABLE):
                found[row.record_id] = opt_out_fields(self._reader.own_head(row))
        return found

    def _in_headers(self, rows: list[Capture], known: Mapping[str, Fields]) -> dict[str, str]:
        """A 304 keeps what the last full answer said, except in the fields that it has itself."""
        fields = self._fields(rows, known)
        unchanged = [row for row in rows if _has_no_full_head(row) and row.record_id in fields]
        before = self._answers_before(unchanged)
        stored = self._archive.opt_outs.of([*before.values()]) if before else {}
        earlier = {key: row.in_header for key, row in stored.items() if row.in_header is not None}
        unknown = {row.record_id: row for row in before.values() if row.record_id not in earlier}
        for key, said in self._fields(unknown.values(), {**known, **fields}).items():
            earlier[key] = joined(_declared(unknown[key], said))
        found = {}
        for row in rows:
            own, full = fields.get(row.record_id), before.get(row.record_id)
            if own is None or (full and full.record_id not in earlier):
                continue
            kept = set(names_in(earlier[full.record_id]) if full else ())
            kept.difference_update(*(FIELDS[name] for name, _ in own))
            found[row.record_id] = joined(kept | _declared(row, own))
        return found

    def _answers_before(self, unchanged: list[Capture]) -> dict[str, Capture]:
        """The original comes second, since it may be at another URL with other headers."""
        by_url = defaultdict(list)
        for row in unchanged:
            by_url[row.url].append(row)
        before: dict[str, Capture] = {}
        for full in full_answers(self._archive.catalog, {row.surt for row in unchanged}):
            for row in by_url.get(full.url, ()):
                if before.get(row.record_id, full).time <= full.time <= row.time:
                    before[row.record_id] = full
        rest = [row for row in unchanged if row.record_id not in before]
        for row, found in zip(rest, self._reader.originals(rest), strict=True):
            if found.original:
                before[row.record_id] = found.original
        return before

    def _in_pages(self, contents: list[Capture]) -> dict[str, str]:
        """By `payload_key`. Only HTML has `meta` elements."""
        # Nothing is known of a revisit that names no type, and whose original is not held.
        found = {payload_key(row): "" for row in contents if row.mime or row.type != "revisit"}
        pages = [row for row in contents if source_of(row) == "html"]
        stored = self._archive.text.meta_opt_outs({*map(payload_key, pages)})
        for row in pages:
            found.pop(payload_key(row), None)
        whole = (row for row in pages if row.type != "revisit")
        for row in self._hot(row for row in whole if payload_key(row) not in stored):
            if payload_key(row) not in stored:  # another copy may have been read meanwhile
                with suppress(*_UNREADABLE):
                    stored[payload_key(row)] = meta_opt_outs(self._reader.open(row))
        return found | stored


def _has_no_full_head(row: Capture) -> bool:
    """Some tools store a revisit with no head at all."""
    return row.status == 304 or (row.type == "revisit" and row.status is None)


def _blank(row: Capture) -> OptOutRow:
    return OptOutRow(row.record_id, row.url, row.domain, row.time, None, None, None, None)


def _declared(row: Capture, fields: Fields) -> set[str]:
    return declared(fields, is_image=(row.mime or "").startswith("image/"))


def opt_outs_of(
    reader: ArchiveReader, captures: Iterable[Capture]
) -> Iterator[tuple[Capture, OptOutRow]]:
    """Each capture with its opt-outs, in their order, whether or not `extract` has seen it.

    It starts no restore: a row is not complete if one of its sources is cold or lost.
    """
    finder, rest = OptOutFinder(reader.archive), iter(captures)
    while batch := [*islice(rest, BATCH)]:
        yield from zip(batch, finder.rows(batch, reader.archive.opt_outs.of(batch)), strict=True)
