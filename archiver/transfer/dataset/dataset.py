"""The captures that pass a query and the filters.

`since` applies last. So an increment is the part of the whole that was committed after its cursor,
and as the copy that `unique` keeps is the first to be committed, increments add up to the whole.
With `latest` too, the kept copy can go, so an increment also has the copy that takes its place.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from itertools import filterfalse
from typing import Protocol, Self

from archiver.archive.feed import committed_after
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.query import Query
from archiver.catalog.scratch.database import scratch_database
from archiver.catalog.scratch.opt_outs import OptOutCopy
from archiver.catalog.scratch.seen_texts import SeenTexts
from archiver.catalog.scratch.texts import TextCopy
from archiver.catalog.text import PageText, text_key
from archiver.search.documents import has_text
from archiver.transfer.dataset.filters import NO_LANGUAGE, START, Filters
from archiver.transfer.dataset.latest import latest
from archiver.transfer.dataset.opt_outs import with_opt_outs
from archiver.transfer.dataset.unique import Repeats
from archiver.transfer.dataset.versions import (
    Version,
    by_time,
    content_status,
    sorted_versions,
    versions_of,
)

Versions = Iterable[Version]


class Reading(Protocol):
    """Reads what a filter needs of captures that `extract` has not seen. That may cost money."""

    def texts(self, dataset: "Dataset", pages: Iterable[Capture], into: TextCopy) -> bool:
        """Puts the pages' texts into the copy. False if it may not read them."""

    def allows(self, dataset: "Dataset", captures: Iterable[Capture]) -> bool:
        """Whether the records of these captures may be read."""


class Dataset:
    """Walk it once, inside a `with`. Its counts are complete after that."""

    def __init__(
        self,
        reader: ArchiveReader,
        query: Query,
        filters: Filters,
        reading: Reading,
        *,
        only_pages: bool = False,
    ) -> None:
        """With `only_pages`, captures that have no text are left out. Raises CursorError."""
        self.query, self.filters = query, filters
        self._reader, self._reading, self._only_pages = reader, reading, only_pages
        self._is_all_new = filters.since is None or filters.since.lower() == START
        self._new = committed_after(reader.archive, None if self._is_all_new else filters.since)
        self._whole = self._new.from_start()
        self._stack = ExitStack()
        self._left_out: Counter[str] = Counter()
        self.cursor = self._new.cursor
        self.hidden = 0
        self.unjudged = 0  # captures that passed a filter because it might not read them
        self.opted_out = 0  # of those that `counting_opt_outs` was given
        self.opt_outs_unknown = 0
        self.texts: TextCopy | None = None  # of all its pages, if a filter needed them

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    @property
    def not_pages(self) -> int:
        """How many captures `only_pages` left out."""
        return self._left_out["not_pages"]

    @property
    def left_out(self) -> dict[str, int]:
        """How many captures each filter left out, of those that the query found."""
        return {name: count for name, count in self._left_out.items() if name != "not_pages"}

    def __iter__(self) -> Iterator[Version]:
        filters, query = self.filters, self.query
        # Whether a URL's other forms count depends on all of its captures too.
        is_one_url = query.url is not None and not query.url.endswith("*")
        within = self._whole if filters.compare_captures or is_one_url else self._new
        find = partial(self._reader.find, filters.narrow(query), ordered=False, within=within)
        is_due: Callable[[Capture], bool] = self._is_new
        if filters.latest and filters.unique and not self._is_all_new:
            is_due = self._is_not_among(self._filtered(filterfalse(self._is_new, find())))
        found = self._filtered(find(on_hidden=self._count_hidden))
        return (version for version in found if is_due(version.capture))

    def _is_not_among(self, versions: Versions) -> Callable[[Capture], bool]:
        """A test that may be asked once about each capture. The versions wait on disk."""
        seen = SeenTexts(self._stack.enter_context(scratch_database()))

        def is_unseen(row: Capture) -> bool:
            return seen.add_hash(f"{by_time(row)} {row.url}".encode(errors="replace"))

        for version in versions:
            is_unseen(version.capture)
        return is_unseen

    def _filtered(self, rows: Iterable[Capture]) -> Versions:
        """What all the filters but `since` keep of these rows."""
        filters, found = self.filters, self._by_row(rows)
        if filters.latest:
            found = self._counted("latest", found, self._latest)
        if self._only_pages:
            found = self._passing("not_pages", found, self._is_page)
        if filters.words and filters.matcher:
            # The index is brought up to date now, and so knows every capture up to the cursor.
            matches = filters.matcher(filters.words)
            found = self._passing("query", found, lambda version: matches(version.capture))
        if filters.skip_opt_outs:
            found = self._counted("skip_opt_outs", found, self._without_opt_outs)
        if filters.need_texts:
            found = self._by_text(found)
        return found

    def _is_new(self, row: Capture) -> bool:
        return self._is_all_new or self._new.includes(row)

    def _count_hidden(self, row: Capture) -> None:
        if self._is_new(row) and self._is_on_sites(row):
            self.hidden += 1

    def _counted(
        self, name: str, versions: Versions, stage: Callable[[Versions], Versions]
    ) -> Versions:
        """Runs a stage, and counts the new captures that go in and do not come out."""

        def counting(stream: Versions, step: int) -> Versions:
            for version in stream:
                if self._is_new(version.capture):
                    self._left_out[name] += step
                yield version

        self._left_out[name] = 0
        return counting(stage(counting(versions, 1)), -1)

    def _passing(self, name: str, versions: Versions, test: Callable[[Version], bool]) -> Versions:
        return self._counted(name, versions, lambda stream: filter(test, stream))

    def _is_on_sites(self, row: Capture) -> bool:
        return self.filters.sites is None or self.filters.sites.has(row)

    def _by_row(self, rows: Iterable[Capture]) -> Versions:
        """The filters whose verdict on a capture is always the same."""
        rows, statuses = filter(self._is_on_sites, rows), set(self.filters.statuses)
        if not (statuses or self.filters.latest or self.filters.need_texts or self._only_pages):
            return (Version(row, row) for row in rows)
        return (
            version
            for version in versions_of(self._reader, rows)
            if not statuses or statuses & {version.capture.status, content_status(version.content)}
        )

    def _latest(self, versions: Versions) -> Versions:
        return latest(versions, self._reader.is_part, any_status=bool(self.filters.statuses))

    def _is_page(self, version: Version) -> bool:
        return has_text(version.content) and not self._reader.is_part(version.capture)

    @cached_property
    def opt_outs(self) -> OptOutCopy:
        """Those of its captures, once `counting_opt_outs` has seen them."""
        db = self._stack.enter_context(scratch_database())
        return OptOutCopy(db, self._reader.archive.opt_outs)

    def _without_opt_outs(self, versions: Versions) -> Versions:
        """A capture that cannot be read may have opted out, so it is left out too."""
        may_read = partial(self._reading.allows, self)
        for version, names, is_sought in with_opt_outs(
            self._reader, self.opt_outs, versions, may_read
        ):
            if names == "":
                yield version
            elif names is None and not is_sought:
                self.unjudged += 1
                yield version
            elif names is None and self._is_new(version.capture):
                self.opt_outs_unknown += 1

    def counting_opt_outs(self) -> Versions:
        """Walks the data set. For the count alone it reads only pages, where that is free."""
        if self.filters.skip_opt_outs:
            yield from self
            return
        is_read = self._only_pages and not self._reader.archive.store.billed
        for version, names, _ in with_opt_outs(
            self._reader, self.opt_outs, self, lambda _: is_read
        ):
            if names is None:
                self.opt_outs_unknown += 1
            elif names:
                self.opted_out += 1
            yield version

    def _by_commit(self, row: Capture) -> str:
        return f"{self._whole.position(row):012} {by_time(row)}" if self.filters.unique else ""

    def _by_text(self, versions: Versions) -> Versions:
        kept = self._stack.enter_context(sorted_versions(versions, self._by_commit))

        def pages() -> Iterator[Capture]:
            return (version.content for version in kept if has_text(version.content))

        self.texts = texts = self._stack.enter_context(self._reader.texts(pages()))
        missing = (page for page in pages() if texts.get(text_key(page)) is None)
        if not self._reading.texts(self, missing, texts):
            unread = sum(texts.get(text_key(page)) is None for page in pages())
            self.unjudged = max(self.unjudged, unread)  # mostly the same captures
        found: Versions = kept
        if self.filters.languages:
            found = self._passing("language", found, self._is_in_language)
        if self.filters.unique:
            found = self._counted("unique", found, lambda stream: self._unique(stream, texts))
        return found

    def _text(self, version: Version) -> PageText | None:
        if self.texts is None or not has_text(version.content):
            return None
        return self.texts.get(text_key(version.content))

    def _is_in_language(self, version: Version) -> bool:
        text = self._text(version)
        if text is None:
            return has_text(version.content)
        return (text.language or NO_LANGUAGE) in self.filters.languages

    def _unique(self, versions: Versions, texts: TextCopy) -> Versions:
        with scratch_database() as db:
            repeats = Repeats(SeenTexts(db), texts, near=self.filters.unique == "near")
            yield from (v for v in versions if repeats.is_new(v.content, self._text(v)))

    def in_earlier_increments(self, rows: Sequence[Capture]) -> list[Capture]:
        """Those of the rows that an increment before this one is sure to have had."""
        old = tuple(row.record_id for row in rows if not self._is_new(row))
        if not old or not self.filters.judge_rows_alone:
            return []
        query = replace(self.filters.narrow(self.query), record_id=old)
        if query.url and not query.url.endswith("*"):  # with these ids alone, any form would do
            query = replace(query, record_id=())
        found = self._by_row(self._reader.find(query, ordered=False, within=self._whole))
        places = {(version.capture.record_id, version.capture.segment) for version in found}
        return [r for r in rows if (r.record_id, r.segment) in places and not self._is_new(r)]
