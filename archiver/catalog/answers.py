"""What crawls captured, by the answer that each capture got: `HTTP 200`, say, or `File`."""

from collections.abc import Iterable
from typing import NamedTuple

from archiver.capture import Capture
from archiver.catalog.captures import IS_CAPTURE, Catalog, Query
from archiver.catalog.table import literal, one_of

_ANSWER = "coalesce('HTTP ' || CAST(status AS VARCHAR), 'File')"


class AnswerCount(NamedTuple):
    answer: str
    captures: int
    size: int


def count_answers(catalog: Catalog, query: Query) -> list[AnswerCount]:
    """The commonest answer first."""
    grouped = f"{query.where()} GROUP BY 1 ORDER BY 2 DESC, 1"
    return [AnswerCount(*v) for v in catalog.select(f"{_ANSWER}, count(*), sum(size)", grouped)]


def with_answer(catalog: Catalog, query: Query, answer: str, skip: int, most: int) -> list[Capture]:
    """A part of the captures that got one answer, by URL."""
    where = f"{query.where()} AND {_ANSWER} = {literal(answer)}"
    return [*catalog.rows(f"{where} ORDER BY url LIMIT {most} OFFSET {skip}")]


def count_captures(catalog: Catalog, crawls: Iterable[str]) -> dict[tuple[str, str], int]:
    """The number of captures of the crawls with these ids, by collection and crawl."""
    grouped = f"{IS_CAPTURE} AND {one_of('crawl', crawls)} GROUP BY 1, 2"
    found = catalog.select("collection, crawl, count(*)", grouped)
    return {(collection, crawl): count for collection, crawl, count in found}
