"""The layout of an OpenSearch index, and searches in its query language.

Typed text is only ever a value here, and never passes through the cluster's own query syntax.
"""

from collections.abc import Sequence
from typing import Any

import mmh3

from archiver.search.fulltext.backend import (
    FACET_VALUES,
    FACETS,
    OTHER_WEIGHT,
    PHRASE_WEIGHT,
    TITLE_WEIGHT,
    URL_WEIGHT,
)
from archiver.search.fulltext.query import Filter, Period, Search, Term
from archiver.times import micros

Json = dict[str, Any]

_TEXT_WEIGHTS = {"title": TITLE_WEIGHT, "body": 1.0, "other_text": OTHER_WEIGHT}
_WORDS = {"type": "text", "analyzer": "whitespace"}
_KEYWORDS = ("text", "url_hash", "sites", "status", *FACETS)
INDEX: Json = {
    "mappings": {
        "dynamic": False,  # other fields are stored, and not indexed
        "_source": {"excludes": [*_TEXT_WEIGHTS]},  # `shown` has them as they were written
        "properties": {
            "role": {"type": "join", "relations": {"text": "entry"}},
            **dict.fromkeys((*_TEXT_WEIGHTS, "url_words"), _WORDS),
            **{name: {"type": "keyword", "ignore_above": 1000} for name in _KEYWORDS},
            "time": {"type": "long"},
            "hidden": {"type": "boolean"},
        },
    }
}
VISIBLE: Json = {"term": {"hidden": False}}
_GOOD: Json = {"prefix": {"status": "2"}}
_URLS: Json = {"urls": {"cardinality": {"field": "url_hash", "precision_threshold": 40_000}}}


def url_hash(url: str) -> str:
    """Stands for a URL, which may be longer than a keyword can be."""
    return mmh3.hash_bytes(url.encode(errors="replace")).hex()


def _any(queries: Sequence[Json]) -> Json:
    return {"bool": {"should": queries, "minimum_should_match": 1}}


def _of_text(query: Json) -> Json:
    return {"has_parent": {"parent_type": "text", "query": query, "score": True}}


_HAS_TEXT = _of_text({"match_all": {}})
UNREAD: Json = {"bool": {"filter": [VISIBLE, _GOOD], "must_not": _HAS_TEXT}}


def _phrase(field: str, words: Sequence[str], weight: float = 1) -> Json:
    return {"match_phrase": {field: {"query": " ".join(words), "boost": weight}}}


def _in_text(words: Sequence[str], weight: float = 1) -> Json:
    places = [_phrase(field, words, weight * own) for field, own in _TEXT_WEIGHTS.items()]
    return _of_text(_any(places))


def _term(term: Term) -> Json:
    return _any([_in_text(term.words), _phrase("url_words", term.in_url, URL_WEIGHT)])


def _filter(one: Filter) -> Json:
    field = "sites" if one.field == "site" else one.field
    prefixes = [value[:-1] for value in one.values if field == "type" and value.endswith("*")]
    return _any([{"terms": {field: one.values}}, *({"prefix": {field: p}} for p in prefixes)])


def _period(period: Period) -> Json:
    ends = zip(("gte", "lte"), period, strict=True)
    return {"range": {"time": {sign: micros(time) for sign, time in ends if time}}}


def entries_of(search: Search) -> Json:
    """The entries that match, hidden or not."""
    passes = [_HAS_TEXT, *(_filter(one) for one in search.filters if not one.excluded)]
    passes += [_any([*map(_period, periods)]) for periods in search.periods]
    if not search.errors:
        passes.append(_GOOD)
    excluded = [_term(term) for term in search.terms if term.excluded]
    excluded += [_filter(one) for one in search.filters if one.excluded]
    clauses = {"must": [*map(_term, search.wanted)], "filter": passes, "must_not": excluded}
    if search.as_phrase:
        clauses["should"] = [_in_text(search.as_phrase, PHRASE_WEIGHT)]
    return {"bool": clauses}


def page_of(search: Search, offset: int, limit: int) -> Json:
    """The request for a page of URLs, each with its newest entry, and for the counts."""
    newest = {"name": "newest", "size": 1, "sort": [{"time": "desc"}]}
    # Values are chosen by their entries and then ordered by their URLs, so some are to spare.
    facets = {f: {"terms": {"field": f, "size": 5 * FACET_VALUES}, "aggs": _URLS} for f in FACETS}
    return {
        "query": {"bool": {"must": entries_of(search), "filter": VISIBLE}},
        "from": offset,
        "size": limit,
        "_source": False,
        "sort": ["_score", {"time": "desc"}, "url_hash"],
        "collapse": {"field": "url_hash", "inner_hits": newest},
        "track_total_hits": True,
        "aggs": _URLS | facets,
    }
