"""Brings a search index up to date with its archive, which it only reads.

The index's state says how far it has come in each of three sources: the blocks, the files of the
text table, and the commit feed. The state is stored after the work that it describes, and all work
can be repeated, so an update can be killed anywhere.
"""

import hashlib
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from archiver.archive.blocks import Blocks
from archiver.archive.core import Archive
from archiver.archive.erasures import with_erasures
from archiver.archive.feed import CursorError, Increment, committed_after
from archiver.archive.hiding import Hiding
from archiver.archive.published import Published
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.catalog.captures import Query
from archiver.catalog.references import reference_of
from archiver.catalog.search_rows import revisits_of, text_files, texts_in
from archiver.catalog.text import text_key
from archiver.errors import MissingError
from archiver.search.documents import has_text, source_of
from archiver.search.fulltext.backend import LAYOUT, Backend, Entry, Text, Writer, entry_id
from archiver.search.fulltext.unextracted import read_texts
from archiver.store.documents import read_document, update_document

T = TypeVar("T")
# Called with what is being done, how much of it is done, and how much there is (0 if unknown).
Progress = Callable[[str, int, int], None]

_MARK = "search.json"
_PART = 20_000  # captures that are read from the catalog together
_BATCH = 2000
_COMMIT_SECONDS = 20.0  # the most work that a kill can lose


def _batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := [*islice(rest, size)]:
        yield batch


def _short(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def hiding_mark(blocks: Blocks) -> str:
    """Changes whenever what is hidden does."""
    return _short(repr([block for block in blocks.entries if block.hide]))


class Sources(NamedTuple):
    """What an archive holds at one moment."""

    blocks: Blocks
    generation: str  # changes when only a new index will do, as after `reindex` or an erasure
    version: int | None
    files: list[str]  # of the text table

    @classmethod
    def of(cls, archive: Archive) -> "Sources":
        files, delta = text_files(archive.text), archive.catalog.delta()
        catalog, version = (delta.metadata().id, delta.version()) if delta else (None, None)
        generation = f"{LAYOUT} {catalog} {read_document(archive.store, _MARK)}"
        return cls(Blocks.load(archive.store), generation, version, files)

    @property
    def mark(self) -> str:
        """What the state of an index that holds all of this has under `whole`."""
        return _short(repr([hiding_mark(self.blocks), *self[1:]]))

    def may_show(self, state: dict[str, Any]) -> bool:
        """Whether an index in this state shows only what it may, though perhaps not all of that."""
        is_ours = state.get("generation") == self.generation
        return is_ours and state["hiding"] == hiding_mark(self.blocks)


def outdate_indexes(archive: Archive) -> None:
    """Makes every index of the archive start anew when it is next used."""
    update_document(archive.store, _MARK, lambda _: {"generation": uuid.uuid4().hex})


def update(archive: Archive, backend: Backend, progress: Progress) -> None:
    """Adds all that the archive has now. The caller holds the index's lock."""
    sources, state = Sources.of(archive), backend.state()
    if state.get("whole") == sources.mark:
        return
    increment = None
    if state.get("generation") == sources.generation:
        with suppress(CursorError):
            increment = committed_after(archive, state["cursor"])
    if increment is None:  # captures may have gone, and only a new index is sure not to have them
        backend.delete()
        state = {"generation": sources.generation, "cursor": None, "files": [], "orphans": False}
        state["hiding"] = hiding_mark(sources.blocks)
        increment = committed_after(archive, None)
    with backend.writer() as writer:
        _Update(archive, sources, writer, state | {"whole": None}, progress).run(increment)


class _Update:
    def __init__(
        self,
        archive: Archive,
        sources: Sources,
        writer: Writer,
        state: dict[str, Any],
        progress: Progress,
    ) -> None:
        self._archive, self._sources, self._writer = archive, sources, writer
        self._state, self._progress = state, progress
        # Hidden pages are indexed too, so that they are there if the block is lifted.
        self._reader = ArchiveReader(archive, include_hidden=True)
        self._hiding = Hiding(archive, with_erasures(sources.blocks, archive.store), [])
        self._committed = time.monotonic()
        self._done = self._total = 0

    def run(self, increment: Increment) -> None:
        is_first = self._state["cursor"] is None
        if self._state["hiding"] != hiding_mark(self._sources.blocks):
            self._hide()
        elif is_first:
            self._commit()
        self._add_extracted_texts()
        self._done, self._total = 0, increment.rows
        for part in increment.parts(_PART):
            # Not in order, since that sorts a commit in memory, and one may hold the whole catalog.
            for rows in _batches(part.find(Query(), ordered=False), _PART):
                if not is_first:  # or else every revisit is judged by the whole catalog anyway
                    self._revise_revisits(rows)
                for batch in _batches(rows, _BATCH):
                    self._add_captures(batch)
                    self._advance(len(batch))
            self._state["cursor"] = part.cursor
            self._commit_if_due()
        self._commit(whole=self._sources.mark)

    def _commit(self, **changes: Any) -> None:
        self._state |= changes
        self._writer.commit(self._state)
        self._committed = time.monotonic()

    def _commit_if_due(self) -> None:
        if time.monotonic() - self._committed > _COMMIT_SECONDS:
            self._commit()

    def _advance(self, captures: int) -> None:
        self._done += captures
        self._progress("Indexing captures", self._done, self._total)

    def _hide(self) -> None:
        self._commit(hiding=None)  # until the end, it obeys neither the old blocks nor the new
        hidden: set[int] = set()
        if self._sources.blocks.hiding:
            rows = filter(_may_have_text, self._archive.catalog.find(Query(), ordered=False))
            shown = self._hiding.visible(rows, lambda row: hidden.add(entry_id(row)))
            for number, _ in enumerate(shown):
                if number % _BATCH == 0:
                    self._progress("Applying the blocks", number, 0)
        self._writer.hide_only(hidden)
        self._commit(hiding=hiding_mark(self._sources.blocks))

    def _add_extracted_texts(self) -> None:
        files = {_short(key): key for key in self._sources.files}
        done = self._state["files"] = [name for name in self._state["files"] if name in files]
        new = sorted(files.keys() - done, key=files.__getitem__)
        for number, name in enumerate(new):
            try:
                count, batches = texts_in(self._archive.text, files[name])
            except MissingError:
                if files[name] in text_files(self._archive.text):
                    raise
                continue  # it was joined to others meanwhile, and the next update reads those
            read = 0
            for batch in batches:
                texts = [Text(*values) for values in batch]
                stamps = self._writer.stamps([text.key for text in texts])
                if changed := [text for text in texts if stamps.get(text.key) != text.stamp]:
                    self._writer.put_texts(changed)
                read += len(batch)
                self._progress(
                    "Indexing texts", 1000 * number + 1000 * read // count, 1000 * len(new)
                )
                self._commit_if_due()
            done.append(name)

    def _revise_revisits(self, rows: list[Capture]) -> None:
        """A new record may give an earlier revisit its text, or hide or uncover it."""
        if not (self._state["orphans"] or self._sources.blocks.hiding):
            return
        if whole := [row for row in rows if has_text(row) and not reference_of(row)]:
            for batch in _batches(revisits_of(self._archive.catalog, whole), _BATCH):
                self._add_captures(batch)

    def _sources_of(self, rows: list[Capture]) -> Iterator[tuple[Capture, Capture]]:
        """Each row that has text, and the row that says which: itself, or else its original."""
        known = self._writer.stamps({text_key(row) for row in rows if reference_of(row)})
        unsure = []
        for row in rows:
            if row.rendered or not reference_of(row) or (has_text(row) and text_key(row) in known):
                yield row, row
            else:
                unsure.append(row)
        for row, found in zip(unsure, self._reader.originals(unsure, known=rows), strict=True):
            alone = Published((row.collection,))  # one index serves every choice of collections
            if found.original is None:
                self._state["orphans"] = True
            elif has_text(found.original) and alone.may_stand_for(row, found.original):
                yield row, found.original

    def _is_part_of_pdf(self, row: Capture) -> bool:
        """It has no text, and would be found by its URL in the place of the whole file."""
        return row.status == 206 and source_of(row) == "pdf" and bool(self._reader.is_part(row))

    def _add_captures(self, captures: Sequence[Capture]) -> None:
        rows = [row for row in captures if _may_have_text(row) and not self._is_part_of_pdf(row)]
        pairs = [*self._sources_of(rows)]
        if not pairs:
            return
        held = self._writer.stamps({text_key(source) for _, source in pairs})
        missing = [source for _, source in pairs if text_key(source) not in held]
        read = 0
        for texts in read_texts(self._reader, missing):
            self._writer.put_texts(texts)
            read += len(texts)
            self._progress("Indexing captures", self._done + read, self._total)
            self._commit_if_due()
        hidden: set[int] = set()
        for _ in self._hiding.visible((row for row, _ in pairs), lambda row: hidden.add(id(row))):
            pass
        self._writer.put_entries([_entry(row, source, id(row) in hidden) for row, source in pairs])


def _may_have_text(row: Capture) -> bool:
    """Other tools' revisits may not say what they are revisits of."""
    if row.kind in ("robots", "sitemap"):
        return False
    return has_text(row) or (reference_of(row) is not None and (not row.mime or row.status == 304))


def _entry(row: Capture, source: Capture, hidden: bool) -> Entry:
    status = source.status if row.status in (None, 304) else row.status
    return Entry(
        entry_id(row),
        text_key(source),
        row.url,
        row.time,
        200 if status is None or status == 304 else status,
        source.mime or "",
        row.collection,
        row.crawl,
        hidden,
    )
