import re
import sys
from dataclasses import asdict
from typing import Annotated

import typer

from archiver.cli import filters
from archiver.cli.indexing import IndexProgress
from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json, say_marked, say_table
from archiver.display import plural
from archiver.errors import UsageError
from archiver.search.fulltext.query import parse_search
from archiver.search.fulltext.results import Hit, Results
from archiver.search.fulltext.searcher import Searcher, check_page

_SHORT_OPTION = re.compile(r"-h|-s(\w+=.*)?", re.S)


def arguments(words: list[str]) -> list[str]:
    """Keeps an excluded word, such as `-spam`, from being taken for options."""

    def is_excluded(word: str, before: str) -> bool:
        is_value = before.startswith("--") and before not in ("--json", "--errors", "--facets")
        is_short = word[:1] == "-" and word[:2] != "--" and not _SHORT_OPTION.fullmatch(word)
        return is_short and not (is_value and "=" not in before)

    pairs = zip(words, ["", *words], strict=False)
    return [f" {word}" if is_excluded(word, before) else word for word, before in pairs]


def _say_hit(hit: Hit) -> None:
    status = "" if hit.status == 200 else f"  (status {hit.status})"
    say(hit.title or hit.url)
    say(f"  {hit.time:%Y-%m-%dT%H:%M:%SZ}  {hit.url}{status}")
    if hit.snippet:
        say_marked(hit.snippet, hit.highlights, "  ")
    say()


def _summary(results: Results, first: int, page: int) -> str:
    if not results.total:
        return "Nothing matches."
    total = ("" if results.exact else "about ") + plural(results.total, "result")
    if len(results) in (0, results.total):
        return f"{total.capitalize()}{', and none on this page' if first > results.total else ''}."
    last = first + len(results) - 1
    more = f" For more, add --page {page + 1}." if last < results.total else ""
    return f"{first:,} to {last:,} of {total}.{more}"


def _say_facets(results: Results, as_json: bool) -> None:
    if as_json:
        say_json({"total": results.total, "exact": results.exact, "facets": results.facets})
    elif results.total:
        rows = [(name, *pair) for name, counts in results.facets.items() for pair in counts.items()]
        say_table(("FACET", "VALUE", ">RESULTS"), rows)


def command(
    context: Context,
    query: Annotated[list[str] | None, typer.Argument(metavar="QUERY")] = None,
    site: Annotated[
        filters.Values,
        option("Only this site. Filters can be repeated.", "D", "--site", "--domain"),
    ] = None,
    in_collection: filters.InCollection = None,
    in_crawl: filters.InCrawl = None,
    start: filters.Start = None,
    end: filters.End = None,
    language: Annotated[filters.Values, option("Only this language, such as de.", "CODE")] = None,
    mime: Annotated[
        filters.Values, option("Only this media type, such as pdf.", "TYPE", "--mime", "--type")
    ] = None,
    status: Annotated[filters.Values, option("Only this status, such as 404.", "CODE")] = None,
    errors: Annotated[bool, option("Search error pages too.", None, "--errors")] = False,
    limit: Annotated[int, option("Results on a page (20).", "N")] = 20,
    page: Annotated[int, option("Which page of results (1).", "N")] = 1,
    facets: Annotated[
        bool, option("Count the results by site, language and so on instead.", None, "--facets")
    ] = False,
) -> None:
    """A page must have every word. Write "a phrase", -excluded, or a filter such as
    site:example.org, language:de or type:pdf. The first search builds an index.
    """
    text = " ".join(query or ())
    given = {"site": site, "collection": in_collection, "crawl": in_crawl}
    given |= {"language": language, "type": mime, "status": status}
    search = parse_search(text, given, start, end, errors)
    if search.is_empty and not text.strip():
        raise UsageError("Say what to search for, such as `archiver search lighthouse`")
    check_page(limit, page)
    with IndexProgress() as progress:
        searcher = Searcher(context.archive(), context.settings, progress)
        results = searcher.search(search, 0 if facets else limit, page)
    first = (page - 1) * limit + 1
    if facets:
        _say_facets(results, context.settings.json)
    for rank, hit in enumerate(results, first):
        if context.settings.json:
            say_json(asdict(hit) | {"rank": rank, "total": results.total})
        else:
            _say_hit(hit)
    sys.stdout.flush()
    note(_summary(results, first, page))
    if results.unread:
        note(
            f"Not searched: {plural(results.unread, 'capture')} in cold storage or damaged, with "
            "no extracted text. See `archiver extract --help`."
        )
