"""Joins the texts that have the words to the entries that pass the filters.

A "row" here is an entry's place in the arrays. Each text that tantivy hands over costs half a
microsecond, so when very many match, only the best are fetched, and a sample gives the counts.
"""

from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy
from tantivy import Query

from archiver.catalog.search_store import SearchStore
from archiver.search.fulltext.local import engine
from archiver.search.fulltext.local.columns import (
    ENTRIES,
    TEXTS,
    Array,
    Columns,
    among,
    distinct,
    host_name,
)
from archiver.search.fulltext.query import Filter, Search, Term
from archiver.times import micros

MOST_COUNTED = 20_000  # matching texts, above which the counts are estimates
SAMPLE = 8000  # texts
FEWEST_IN_SAMPLE = 200  # rows that pass the filters. With fewer, a larger sample is taken
_MOST_LISTED = 1500  # numbers in a query
_COST_OF_LISTING = 25  # a number in a query takes as long as so many documents in its answer
_FIRST_FETCH = 200


class Snapshot:
    """One commit of the index, which any thread may search."""

    def __init__(self, store: SearchStore, words: Path) -> None:
        self.entries = entries = Columns(store, "entries", ENTRIES)
        self.texts = Columns(store, "texts", TEXTS)
        self.engine = engine.Engine(engine.open_index(words))  # last, so that it is no older
        self.has_text = (self.texts["stamp"] != 0)[entries["text"]]
        self.is_copy = self.texts["url"][entries["text"]] != entries["url"]
        self.is_good = (entries["status"] >= 200) & (entries["status"] < 300)
        self.unread = int((self.is_good & ~self.has_text & ~entries["hidden"]).sum())
        self.language = self.texts["language"][entries["text"]]

    def column(self, name: str) -> Array:
        """A value for each row."""
        return self.language if name == "language" else self.entries[name]


class Found(NamedTuple):
    rows: Array
    scores: Array


class Ranking(NamedTuple):
    best: Array  # for each URL in order, its newest row that matches
    counted: Array  # all rows that match, or a sample of them
    scale: float  # how many rows each of those stands for


def _passes(snapshot: Snapshot, store: SearchStore, one: Filter) -> Array:
    field, numbers = one.field, []
    for value in one.values:
        if one.field == "status":
            numbers.append(int(value))
        elif one.field == "site":
            field = "host"
            numbers += store.numbers_from(field, host_name(value))
        elif one.field == "type" and value.endswith("*"):
            numbers += store.numbers_from(field, value[:-1])
        else:
            numbers += store.numbers(field, [value]).values()
    has_one = among(snapshot.column(field), numbers)
    return ~has_one if one.excluded else has_one


class Matching:
    """One search of one snapshot."""

    def __init__(
        self, snapshot: Snapshot, store: SearchStore, search: Search, *, hidden: bool = False
    ) -> None:
        self._snapshot, self._search, self._engine = snapshot, search, snapshot.engine
        entries = snapshot.entries
        self._text, self._url, self._time = entries["text"], entries["url"], entries["time"]
        self._query = engine.all_terms(search, or_first_url=True)
        self._allowed = snapshot.has_text.copy()
        if not hidden:
            self._allowed &= ~entries["hidden"]
        if not search.errors:
            self._allowed &= snapshot.is_good
        for one in search.filters:
            self._allowed &= _passes(snapshot, store, one)
        for periods in search.periods:
            self._allowed &= numpy.any([self._between(*period) for period in periods], axis=0)
        self._limits = self._narrowing()

    def _between(self, start: datetime | None, end: datetime | None) -> Array:
        inside = numpy.ones(len(self._time), bool)
        if start:
            inside &= self._time >= micros(start)
        if end:
            inside &= self._time <= micros(end)
        return inside

    def _narrowing(self) -> list[Query]:
        """Queries that every allowed text matches, which spare fetching most of the others."""
        if not (self._search.filters or self._search.periods):
            return []
        texts = self._text[self._allowed]
        if len(texts) <= _MOST_LISTED:
            return [engine.numbered("text", texts)]
        if any(one.field == "site" and not one.excluded for one in self._search.filters):
            sites = numpy.flatnonzero(numpy.bincount(self._snapshot.texts["site"][texts]))
            if len(sites) <= _MOST_LISTED:
                return [engine.numbered("site", sites)]
        return []

    def _rows_of(self, texts: Array) -> Array:
        return numpy.flatnonzero(among(self._text, texts) & self._allowed)

    def _frequency(self, *terms: Term) -> int:
        """About how many texts must be looked at to find those with all the terms."""
        words = [word for term in terms for word in term.words]
        return sum(self._engine.frequency(field, words) for field in ("body", "other_text"))

    def _fetch(self, query: Query, frequency: int, rows: Array, field: str = "text") -> Array:
        """Whether each row's text or URL matches. It asks about these or all, as is quicker."""
        if not len(rows):
            return numpy.zeros(0, bool)
        numbers = self._snapshot.entries[field][rows]
        listed = distinct(numbers)
        if len(listed) * _COST_OF_LISTING < frequency:
            query, frequency = engine.within(query, engine.numbered(field, listed)), len(listed)
        return among(numbers, self._engine.every(query, field, frequency)[0])

    def _copies(self, rows: Array, candidates: Array | None = None) -> Array:
        """Those that match, of rows whose text was first seen at another URL.

        `candidates` are the texts that matched together with their first URL, if that is known.
        """
        if not len(rows):
            return rows
        terms, wanted = self._search.terms, self._search.wanted
        matches = numpy.ones(len(rows), bool)
        if candidates is not None and len(wanted) == len(terms):  # so a first URL can only help
            matches = among(self._text[rows], candidates)
        by_text = engine.all_terms(self._search, or_first_url=False)
        matches[matches.copy()] = self._fetch(by_text, self._frequency(*wanted), rows[matches])
        in_url = {}
        for term in terms:
            frequency = self._engine.frequency("other_url", term.in_url)
            in_url[term] = self._fetch(engine.in_other_url(term), frequency, rows, "url")
        # A row whose URL has some of the words needs only the others in its text.
        helped = numpy.zeros(len(rows), bool)
        for term in wanted:
            helped |= in_url[term] & ~matches
        for term in sorted(terms, key=self._frequency):
            asked = numpy.flatnonzero(helped & ~in_url[term])
            has_it = self._fetch(engine.in_text(term), self._frequency(term), rows[asked])
            helped[asked] = has_it != term.excluded
        matches |= helped
        for term in terms:
            if term.excluded:
                matches &= ~in_url[term]
        return rows[matches]

    def _found(self, texts: Array, scores: Array, copies: Array) -> Found:
        """The rows at which these texts were first seen, and those of `copies` that match."""
        rows = self._rows_of(texts)
        rows = numpy.concatenate([rows[~self._snapshot.is_copy[rows]], self._copies(copies, texts)])
        score_of = numpy.zeros(len(self._snapshot.texts), numpy.float32)
        known = texts < len(score_of)
        score_of[texts[known]] = scores[known]
        return Found(rows, score_of[self._text[rows]])

    def _all_copies(self) -> Array:
        return numpy.flatnonzero(self._allowed & self._snapshot.is_copy)

    def every(self, query: Query | None = None, guess: int = 2000) -> Found:
        """All rows that match. `query` may give the same texts other scores."""
        if not self._search.terms:
            rows = numpy.flatnonzero(self._allowed)
            return Found(rows, numpy.zeros(len(rows)))
        limited = engine.within(query or self._query, *self._limits)
        return self._found(*self._engine.every(limited, guess=guess), self._all_copies())

    def _urls_in_order(self, found: Found) -> Array:
        """By the best score, then the newest first."""
        urls = self._url[found.rows]
        ordered = urls[numpy.lexsort((urls, -self._time[found.rows], -found.scores))]
        return ordered[numpy.sort(numpy.unique(ordered, return_index=True)[1])]

    def _newest(self, urls: Array, rows: Array) -> Array:
        """For each URL, the newest of its rows."""
        rows = rows[among(self._url[rows], urls)]
        rows = rows[numpy.argsort(self._time[rows], kind="stable")]
        newest = dict(zip(self._url[rows].tolist(), rows.tolist(), strict=True))
        return numpy.array([newest[url] for url in urls.tolist()], int)

    def _counted(self, found: Found, offset: int, limit: int) -> Ranking:
        urls = self._urls_in_order(found)[offset : offset + limit]
        return Ranking(self._newest(urls, found.rows), found.rows, 1)

    def rank(self, offset: int, limit: int) -> Ranking:
        """One page of the URLs that match."""
        if not self._search.terms or not self._allowed.any():
            return self._counted(self.every(), offset, limit)
        limited = engine.within(self._query, *self._limits)
        fetch = _FIRST_FETCH + 2 * (offset + limit)
        texts, scores, count = self._engine.best(limited, fetch)
        phrase = self._search.as_phrase
        if count <= MOST_COUNTED:
            if count == len(texts) and (count < 2 or not phrase):
                return self._counted(self._found(texts, scores, self._all_copies()), offset, limit)
            query = engine.preferring(self._query, phrase) if phrase else None
            return self._counted(self.every(query, count), offset, limit)

        sample, scale = self._sample(limited, count)
        while True:
            # The order of tantivy also decides ties here, so that every page agrees on them.
            places = numpy.arange(len(texts), 0, -1)
            if len(texts) == count:
                found = self._found(texts, places, self._all_copies())
                return self._counted(found, offset, limit)
            top = self._found_with_copies(texts, places)
            if len(urls := self._urls_in_order(top)) >= offset + limit:
                urls = urls[offset : offset + limit]
                return Ranking(self._newest(urls, self._versions(urls, top.rows)), sample, scale)
            texts = self._engine.best(limited, min(8 * len(texts), count))[0]

    def _found_with_copies(self, texts: Array, scores: Array) -> Found:
        rows = self._rows_of(texts)
        return self._found(texts, scores, rows[self._snapshot.is_copy[rows]])

    def _versions(self, urls: Array, known: Array) -> Array:
        """Every row of these URLs that matches, and some others. The rows `known` all do."""
        rows = numpy.flatnonzero(among(self._url, urls) & self._allowed)
        rows = numpy.setdiff1d(rows, known)
        is_copy = self._snapshot.is_copy[rows]
        own = rows[~is_copy]
        own = own[self._fetch(self._query, self._frequency(*self._search.wanted), own)]
        return numpy.concatenate([known, own, self._copies(rows[is_copy])])

    def _sample(self, query: Query, count: int) -> tuple[Array, float]:
        """The matching rows of some URLs, and by how much to multiply their counts."""
        first = min((count // SAMPLE).bit_length(), engine.MOST_LEVELS)
        for level in range(first, 0, -2):
            some = engine.within(query, engine.in_sample(level))
            texts, scores = self._engine.every(some, guess=2 * (count >> level))
            rows = self._found_with_copies(texts, scores).rows
            if len(rows) >= FEWEST_IN_SAMPLE:
                return rows, count / len(texts)
        return self.every(guess=count).rows, 1
