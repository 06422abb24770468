"""Pages for the tests of search."""

from datetime import UTC, datetime

from tests.support.archives import Page

SITE = "https://example.org"


def day(number, year=2026):
    return datetime(year, 1, number, 12, tzinfo=UTC)


def page(path, text="", number=1, *, title="", lang="en", year=2026, **more):
    url = path if "://" in path else SITE + path
    html = f'<html lang="{lang}"><meta charset=utf-8><title>{title}</title><p>{text}</p>'
    return Page(url, html.encode() if text else b"", day(number, year), **more)


def paths(results):
    return [hit.url.removeprefix(SITE) for hit in results]


def marked(hit):
    return [hit.snippet[start:end] for start, end in hit.highlights]
