"""Adds to a local index.

tantivy commits first and SQLite second, and only SQLite's commit counts. So after a kill tantivy
may hold documents that SQLite has no number for. Readers pass those over, and the next writer
deletes them before it gives the same numbers out again.
"""

import sys
import uuid
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy

from archiver.catalog.search_store import SearchStore
from archiver.search.fulltext.backend import Entry, Text
from archiver.search.fulltext.local import engine
from archiver.search.fulltext.local.columns import ENTRIES, TEXTS, URLS, Columns, host_name
from archiver.times import micros
from archiver.web.urls import domain_of, domain_of_host, host_of

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_HEAP = 128_000_000


def unpack(body: bytes) -> str:
    """A text as `put_texts` stored it. Raises ValueError."""
    try:
        return zstd.decompress(body).decode()
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from None


class LocalWriter:
    """See `backend.Writer`."""

    def __init__(self, store: SearchStore, folder: Path) -> None:
        self._store = store
        self._entries = Columns(store, "entries", ENTRIES)
        self._texts = Columns(store, "texts", TEXTS)
        self._urls = Columns(store, "urls", URLS)
        self._committed_texts = len(self._texts)
        self._packer = zstd.ZstdCompressor(1)
        # tantivy's folder has a name of its own, so that a process which outlives a deleted index
        # cannot write into the next one.
        self._version = store.document("version") or {"folder": uuid.uuid4().hex}
        words, is_new = folder / self._version["folder"], "commit" not in self._version
        if is_new:
            words.mkdir()
        self._writer = engine.open_index(words, create=is_new).writer(_HEAP, 1)
        if is_new:
            self.commit({})
        for field, count in (("text", len(self._texts)), ("url", len(self._urls))):
            self._writer.delete_documents_by_query(engine.numbered_from(field, count))

    def close(self, *, failed: bool) -> None:
        """Lets merges end, since many small segments would make every search slower."""
        if not failed:
            self._writer.wait_merging_threads()
        del self._writer  # it holds tantivy's lock, and a traceback may keep this object alive

    def _numbers(self, kind: str, names: Collection[str]) -> list[int]:
        numbers = self._store.add_names(kind, names)
        if numbers and kind in ("text", "url"):
            (self._texts if kind == "text" else self._urls).grow(max(numbers) + 1)
        return numbers

    def stamps(self, keys: Collection[str]) -> dict[str, int]:
        stamps, numbers = self._texts["stamp"], self._store.numbers("text", keys)
        return {key: int(stamps[number]) for key, number in numbers.items() if stamps[number]}

    def put_texts(self, texts: Sequence[Text]) -> None:
        texts = [*{text.key: text for text in texts}.values()]
        numbers = self._numbers("text", [text.key for text in texts])
        sites = self._numbers("site", [domain_of(text.url) for text in texts])
        for text, number, site in zip(texts, numbers, sites, strict=True):
            if number < self._committed_texts or self._texts["stamp"][number]:
                self._writer.delete_documents_by_term("text", number)
            self._writer.add_document(engine.text_document(number, site, text))
            body = self._packer.compress(
                text.whole.encode(errors="replace"), self._packer.FLUSH_FRAME
            )
            self._store.put_text(number, text.title, body)
        self._texts.put(
            numbers,
            stamp=[text.stamp for text in texts],
            url=self._numbers("url", [text.url for text in texts]),
            site=sites,
            language=self._numbers("language", [text.language or "" for text in texts]),
        )

    def put_entries(self, entries: Sequence[Entry]) -> None:
        entries = [*{entry.id: entry for entry in entries}.values()]
        ids, held = [entry.id for entry in entries], self._entries["id"]
        again = numpy.flatnonzero(numpy.isin(held, ids))
        row_of = dict(zip(held[again].tolist(), again.tolist(), strict=True))
        new = [one for one in ids if one not in row_of]
        row_of |= {one: row for row, one in enumerate(new, len(held))}
        self._entries.grow(len(held) + len(new))
        hosts = [host_of(entry.url) for entry in entries]
        named = {
            kind: self._numbers(kind, [getattr(entry, kind) for entry in entries])
            for kind in ("text", "url", "type", "collection", "crawl")
        }
        self._entries.put(
            [row_of[one] for one in ids],
            id=ids,
            time=[micros(entry.time) for entry in entries],
            year=[entry.time.year for entry in entries],
            status=[entry.status for entry in entries],
            hidden=[entry.hidden for entry in entries],
            host=self._numbers("host", [*map(host_name, hosts)]),
            site=self._numbers("site", [*map(domain_of_host, hosts)]),
            **named,
        )

    def hide_only(self, ids: Collection[int]) -> None:
        hidden = numpy.isin(self._entries["id"], numpy.fromiter(ids, numpy.int64, len(ids)))
        changed = numpy.flatnonzero(hidden != self._entries["hidden"])
        self._entries.put(changed, hidden=hidden[changed])

    def _index_other_urls(self) -> None:
        """Gives a document to each URL that has a text which was first seen elsewhere."""
        texts, urls = self._entries["text"], self._entries["url"]
        is_copy = (self._texts["stamp"] != 0)[texts] & (self._texts["url"][texts] != urls)
        new = numpy.unique(urls[is_copy & ~self._urls["indexed"][urls]])
        for number, url in self._store.names("url", new.tolist()).items():
            self._writer.delete_documents_by_term("url", number)
            self._writer.add_document(engine.url_document(number, url))
        self._urls.put(new, indexed=True)

    def commit(self, state: dict[str, Any]) -> None:
        self._index_other_urls()
        self._writer.commit()
        for columns in (self._entries, self._texts, self._urls):
            columns.save(self._store)
        self._version["commit"] = uuid.uuid4().hex
        self._store.put_document("version", self._version)
        self._store.put_document("state", state)
        self._store.commit()
        self._committed_texts = len(self._texts)
