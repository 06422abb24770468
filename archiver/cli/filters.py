"""The options with which `ls`, `export` and `report` choose captures."""

from collections.abc import Callable
from typing import Annotated

import typer

from archiver.capture import Capture
from archiver.cli.options import Context, option
from archiver.cli.output import note
from archiver.display import plural

Values = list[str] | None
Url = Annotated[
    str | None, typer.Argument(metavar="[URL]", help="One URL; with a closing *, a prefix.")
]
Domain = Annotated[Values, option("Only this domain or host. Filters can be repeated.", "D")]
Start = Annotated[Values, option("From this time, such as 2026-12.", "T", "--from")]
End = Annotated[Values, option("Up to the end of this time.", "T", "--to")]
Match = Annotated[Values, option("Only URLs that match.", "RE")]
InCollection = Annotated[Values, option("Only this collection.", "NAME", "--collection")]
InCrawl = Annotated[Values, option("Only this crawl.", "ID", "--crawl-id", "--crawl")]
Mime = Annotated[Values, option("Only this media type, such as image/*.", "TYPE")]

# Those of data sets, for `ls` and `export`.
Domains = Annotated[Values, option("Only the domains and hosts in this file.", "FILE")]
Status = Annotated[Values, option("Only this status, such as 4xx. 200 includes 304.", "CODE")]
Latest = Annotated[bool, option("Only each URL's newest good version.", None, "--latest")]
Language = Annotated[Values, option("Only texts in this language, such as de.", "CODE")]
Words = Annotated[str | None, option("Only what this search finds.", "WORDS", "--query")]
SkipOptOuts = Annotated[bool, option("Leave out what has opted out.", None, "--skip-opt-outs")]
Unique = Annotated[str | None, option("Keep one of equal or of similar texts.", "exact|near")]
Since = Annotated[str | None, option("Only what was committed after this cursor.", "CURSOR")]


def matcher(context: Context, words: str) -> Callable[[Capture], bool]:
    """The test for `--query`. It shows the work on the index, and says what that lacks."""
    from archiver.cli.indexing import IndexProgress
    from archiver.search.fulltext.query import parse_search
    from archiver.search.fulltext.searcher import Searcher

    with IndexProgress() as progress:
        searcher = Searcher(context.archive(), context.settings, progress)
        matches = searcher.matcher(words)
        unread = searcher.search(parse_search(words), 0).unread
    if unread:
        note(
            f"Not searched: {plural(unread, 'capture')} of the archive in cold storage or damaged, "
            "with no extracted text."
        )
    return matches
