"""The search index in an OpenSearch cluster.

Each text is a parent document, and each entry is a child of its text, so the cluster does the join
and nothing is kept on this machine. An entry also has its text's language, for the facet.
"""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from archiver.errors import ArchiverError, UsageError
from archiver.search.fulltext import cluster_queries as queries
from archiver.search.fulltext.backend import (
    FACET_VALUES,
    FACETS,
    BrokenIndexError,
    Entry,
    Match,
    Matches,
    Text,
)
from archiver.search.fulltext.query import Search
from archiver.search.fulltext.words import fold, fold_url
from archiver.times import from_micros, micros
from archiver.web.urls import domain_of, host_of

Json = dict[str, Any]
_TIMEOUT = 120
_SURELY_EXACT = 1000  # the cluster counts distinct URLs by their hashes
_BULK_BYTES = 10 << 20


def _text_id(key: str) -> str:
    return f"text {key}"


class Cluster:
    """See `backend.Backend`, and `backend.Writer`, which this is too."""

    def __init__(self, url: str, name: str) -> None:
        try:
            import opensearchpy
        except ImportError:
            raise UsageError(
                "The setting opensearch needs its client: install scrapy-archiver[opensearch]"
            ) from None
        logging.getLogger("opensearch").setLevel(logging.ERROR)  # it warns of what it also raises
        self._library: Any = opensearchpy
        self._client: Any = opensearchpy.OpenSearch(url, timeout=_TIMEOUT)
        self._place = urlsplit(url).netloc.rpartition("@")[2]  # with no password
        # Writes go through an alias and require one, or they would make a deleted index anew.
        self._index, self._alias = f"{name}-data", name

    @contextmanager
    def _errors(self) -> Iterator[None]:
        library = self._library
        try:
            yield
        except library.ConnectionError as error:
            raise ArchiverError(
                f"Cannot reach OpenSearch at {self._place}: {error.info or error.error}"
            ) from None
        except (library.AuthenticationException, library.AuthorizationException):
            raise UsageError(
                f"OpenSearch at {self._place} refused access to the index {self._index}: give a "
                "user and a password in the setting's URL"
            ) from None
        except library.OpenSearchException as error:
            cause = str(error)[:500]
            if isinstance(error, library.helpers.BulkIndexError):
                (first,) = error.errors[0].values()
                cause = str(first.get("error"))[:500]
            kind = BrokenIndexError if "index_not_found" in cause else ArchiverError
            raise kind(f"OpenSearch at {self._place} failed: {cause}") from None

    def state(self) -> Json:
        with self._errors():
            found = self._client.get(index=self._alias, id="state", ignore=404)
        if not isinstance(found, dict):
            raise UsageError(f"The server at {self._place} is not OpenSearch")
        return found["_source"]["state"] if found.get("found") else {}

    def delete(self) -> None:
        with self._errors():
            self._client.indices.delete(index=self._index, ignore=404)

    @contextmanager
    def writer(self) -> Iterator["Cluster"]:
        with self._errors():
            try:
                layout: Json = queries.INDEX | {"aliases": {self._alias: {}}}
                self._client.indices.create(index=self._index, body=layout)
            except self._library.RequestError as error:
                if error.error != "resource_already_exists_exception":
                    raise
            self._refresh()  # what a killed writer left must be found
            yield self

    def _refresh(self) -> None:
        self._client.indices.refresh(index=self._alias)

    def _bulk(self, actions: Iterable[Json]) -> None:
        self._library.helpers.bulk(
            self._client,
            actions,
            index=self._alias,
            require_alias="true",
            chunk_size=2000,
            max_chunk_bytes=_BULK_BYTES,
            max_retries=5,  # while the cluster says that it is busy
        )

    def _scan(self, query: Json, *fields: str) -> Iterator[Json]:
        body = {"query": query, "_source": [*fields] or False}
        found: Iterator[Json] = self._library.helpers.scan(self._client, body, index=self._alias)
        return found

    def _change(self, changes: Iterable[tuple[Json, Json]]) -> None:
        """Sets fields of the entries that a scan gave."""
        self._bulk(
            {"_op_type": "update", "_id": hit["_id"], "routing": hit["_routing"], "doc": fields}
            for hit, fields in changes
        )

    def _texts(self, keys: Collection[str], *fields: str) -> dict[str, Json]:
        """These fields of those of the texts that are there."""
        if not keys:
            return {}
        wanted = [{"_id": _text_id(key), "_source": [*fields]} for key in keys]
        found = self._client.mget(index=self._alias, body={"docs": wanted})["docs"]
        for document in found:
            if "error" in document:
                raise self._library.OpenSearchException(document["error"])
        return {key: one["_source"] for key, one in zip(keys, found, strict=True) if one["found"]}

    def stamps(self, keys: Collection[str]) -> dict[str, int]:
        return {key: text["stamp"] for key, text in self._texts(keys, "stamp").items()}

    def put_texts(self, texts: Sequence[Text]) -> None:
        # The entries first: once a text is there, nothing would bring a killed writer back here.
        languages = {_text_id(text.key): text.language or "" for text in texts}
        waiting = self._scan({"terms": {"text": [*languages]}})
        self._change((hit, {"language": languages[hit["_routing"]]}) for hit in waiting)
        self._bulk(
            {
                "_id": _text_id(text.key),
                "_source": {
                    "role": "text",
                    "stamp": text.stamp,
                    "title": fold(text.title or ""),
                    "body": fold(text.text),
                    "other_text": fold(text.other_text or ""),
                    "shown": {"title": text.title, "language": text.language, "text": text.whole},
                },
            }
            for text in texts
        )

    def put_entries(self, entries: Sequence[Entry]) -> None:
        texts = self._texts({entry.text for entry in entries}, "stamp", "shown.language")

        def action(entry: Entry) -> Json:
            parent, labels = _text_id(entry.text), host_of(entry.url).rstrip(".").split(".")
            source = entry._asdict() | {
                "role": {"name": "entry", "parent": parent},
                "text": parent,
                "time": micros(entry.time),
                "year": str(entry.time.year),
                "status": str(entry.status),
                "site": domain_of(entry.url),
                "sites": [".".join(labels[at:]) for at in range(len(labels))],
                "url_hash": queries.url_hash(entry.url),
                "url_words": fold_url(entry.url),
            }
            if entry.text in texts:
                source["language"] = texts[entry.text].get("shown", {}).get("language") or ""
            return {"_id": str(entry.id), "routing": parent, "_source": source}

        self._bulk(map(action, entries))

    def hide_only(self, ids: Collection[int]) -> None:
        listed = [*ids]
        for at in range(0, len(listed), 10_000):
            named = {"ids": {"values": [*map(str, listed[at : at + 10_000])]}}
            shown = self._scan({"bool": {"filter": [named, queries.VISIBLE]}})
            self._change((hit, {"hidden": True}) for hit in shown)
        hidden = self._scan({"term": {"hidden": True}})
        self._change((hit, {"hidden": False}) for hit in hidden if int(hit["_id"]) not in ids)

    def commit(self, state: Json) -> None:
        self._refresh()
        self._bulk([{"_id": "state", "_source": {"state": state}}])

    def search(self, search: Search, offset: int, limit: int) -> Matches:
        with self._errors():
            answer = self._client.search(
                index=self._alias,
                body=queries.page_of(search, offset, limit),
                allow_partial_search_results="false",
            )
            newest = [
                hit["inner_hits"]["newest"]["hits"]["hits"][0] for hit in answer["hits"]["hits"]
            ]
            entries = [_entry(hit["_source"]) for hit in newest]
            texts = self._texts({entry.text for entry in entries}, "shown")
            unread = self._client.count(index=self._alias, body={"query": queries.UNREAD})["count"]
        counts = answer["aggregations"]
        total = counts["urls"]["value"]
        return Matches(
            [Match(one, Text(one.text, one.url, **texts[one.text]["shown"])) for one in entries],
            total,
            total <= _SURELY_EXACT or total == answer["hits"]["total"]["value"],
            {name: _facet(counts[name]["buckets"]) for name in FACETS},
            unread,
        )

    def entry_ids(self, search: Search) -> Iterator[int]:
        with self._errors():
            yield from (int(hit["_id"]) for hit in self._scan(queries.entries_of(search)))


def _entry(source: Json) -> Entry:
    entry = Entry(*(source[name] for name in Entry._fields))
    key, time = entry.text.removeprefix(_text_id("")), from_micros(source["time"])
    return entry._replace(text=key, time=time, status=int(entry.status))


def _facet(buckets: list[Json]) -> dict[str, int]:
    found = sorted((-bucket["urls"]["value"], bucket["key"]) for bucket in buckets if bucket["key"])
    return {value: -count for count, value in found[:FACET_VALUES]}
