"""The documents that tantivy holds, and the queries for them.

A text's document has the words of the URL where it was first seen, so for most captures one query
decides. A URL that has a copy of some other URL's text gets a small document of its own.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import mmh3
import numpy
import tantivy
from tantivy import Document, FieldType, Occur, Query

from archiver.search.fulltext.backend import (
    OTHER_WEIGHT,
    PHRASE_WEIGHT,
    TITLE_WEIGHT,
    URL_WEIGHT,
    Text,
)
from archiver.search.fulltext.local.columns import Array
from archiver.search.fulltext.query import Search, Term
from archiver.search.fulltext.words import fold, fold_url

MOST_LEVELS = 16
_HITS_AT_ONCE = 200_000  # each is a Python object until its number is known


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in ("title", "body", "other_text", "first_url", "other_url"):
        builder.add_text_field(name, tokenizer_name="whitespace")
    for name in ("text", "url"):  # a document has one of these numbers
        builder.add_unsigned_field(name, indexed=True, fast=True)
    for name in ("site", "sample"):
        builder.add_unsigned_field(name, indexed=True)
    return builder.build()


SCHEMA = _schema()


def open_index(folder: Path, *, create: bool = False) -> tantivy.Index:
    """It sees later commits only after `reload`. Raises ValueError, as all of tantivy does."""
    index = tantivy.Index(SCHEMA, str(folder)) if create else tantivy.Index.open(str(folder))
    index.config_reader("manual")
    return index


def text_document(number: int, site: int, text: Text) -> Document:
    document = Document()
    document.add_unsigned("text", number)
    document.add_unsigned("site", site)
    document.add_text("title", fold(text.title or ""))
    document.add_text("body", fold(text.text))
    document.add_text("other_text", fold(text.other_text or ""))
    document.add_text("first_url", fold_url(text.url))
    # Sample n has one URL in 2**n, with all of that URL's versions.
    chance = mmh3.hash(text.url, signed=False)
    for level in range(1, MOST_LEVELS + 1):
        if chance % (1 << level):
            break
        document.add_unsigned("sample", level)
    return document


def url_document(number: int, url: str) -> Document:
    document = Document()
    document.add_unsigned("url", number)
    document.add_text("other_url", fold_url(url))
    return document


def numbered(field: str, numbers: Iterable[int]) -> Query:
    """The documents with one of these numbers. It takes about 15 µs for each number."""
    return Query.term_set_query(SCHEMA, field, [*map(int, numbers)])


def numbered_from(field: str, low: int, high: int = 1 << 62) -> Query:
    return Query.range_query(SCHEMA, field, FieldType.Unsigned, low, high, include_upper=False)


def in_sample(level: int) -> Query:
    return Query.term_query(SCHEMA, "sample", level, "basic")


def within(query: Query, *limits: Query) -> Query:
    """The query's documents that also match the limits, with the same scores."""
    if not limits:
        return query
    unscored = [(Occur.Must, Query.const_score_query(limit, 0)) for limit in limits]
    return Query.boolean_query([(Occur.Must, query), *unscored])


def _phrase(field: str, words: Sequence[str]) -> Query:
    if not words:
        return Query.empty_query()
    if len(words) == 1:
        return Query.term_query(SCHEMA, field, words[0], "freq")
    return Query.phrase_query(SCHEMA, field, [*words])


def in_other_url(term: Term) -> Query:
    return _phrase("other_url", term.in_url)


def in_text(term: Term, *, or_first_url: bool = False) -> Query:
    places = [_phrase("body", term.words)]
    places.append(Query.boost_query(_phrase("title", term.words), TITLE_WEIGHT))
    places.append(Query.boost_query(_phrase("other_text", term.words), OTHER_WEIGHT))
    if or_first_url:
        places.append(Query.boost_query(_phrase("first_url", term.in_url), URL_WEIGHT))
    return Query.boolean_query([(Occur.Should, place) for place in places])


def all_terms(search: Search, *, or_first_url: bool) -> Query:
    """The texts that have every wanted term and no excluded one."""
    clauses = [
        (Occur.MustNot if term.excluded else Occur.Must, in_text(term, or_first_url=or_first_url))
        for term in search.terms
    ]
    if not search.wanted:
        clauses.append((Occur.Must, Query.exists_query("text")))
    return clauses[0][1] if len(clauses) == 1 else Query.boolean_query(clauses)


def preferring(query: Query, words: Sequence[str]) -> Query:
    """The same documents, with a higher score for those that have these words in a row."""
    bonus = Query.boost_query(in_text(Term(tuple(words), ())), PHRASE_WEIGHT)
    return Query.boolean_query([(Occur.Must, query), (Occur.Should, bonus)])


class Engine:
    """One version of the index."""

    def __init__(self, index: tantivy.Index) -> None:
        self._searcher = index.searcher()

    def frequency(self, field: str, words: Iterable[str]) -> int:
        """How many documents have the rarest of the words, which says what a query will cost."""
        counts = (self._searcher.doc_freq(field, word) for word in words)
        return min(counts, default=self._searcher.num_docs)

    def best(self, query: Query, limit: int, field: str = "text") -> tuple[Array, Array, int]:
        """The numbers and scores of the best documents, and how many match in all."""
        found = self._searcher.search(query, limit)
        hits = found.hits
        numbers = self._searcher.fast_field_values(field, [address for _, address in hits])
        scores = numpy.array([score for score, _ in hits], numpy.float32)
        return numpy.array(numbers, numpy.int64), scores, found.count  # type: ignore[attr-defined]

    def every(self, query: Query, field: str = "text", guess: int = 2000) -> tuple[Array, Array]:
        """The numbers and scores of all the documents. A `guess` that is too low costs a pass."""
        numbers, scores, count = self.best(query, min(max(guess, 1), _HITS_AT_ONCE), field)
        if count == len(numbers):
            return numbers, scores
        if count <= _HITS_AT_ONCE:
            return self.best(query, count, field)[:2]
        parts, low = [], 0
        while count > 0:
            some = within(query, numbered_from(field, low, low + _HITS_AT_ONCE))
            parts.append(self.best(some, _HITS_AT_ONCE, field))
            count, low = count - parts[-1][2], low + _HITS_AT_ONCE
        return numpy.concatenate([p[0] for p in parts]), numpy.concatenate([p[1] for p in parts])
