"""The options with which `ls` and `export` choose captures."""

from typing import Annotated

import typer

from archiver.cli.options import option

Url = Annotated[
    str | None, typer.Argument(metavar="[URL]", help="One URL; with a closing *, a prefix.")
]
Domain = Annotated[str | None, option("Only this domain or host.", "D")]
Start = Annotated[str | None, option("From this time, such as 2026-12.", "T", "--from")]
End = Annotated[str | None, option("Up to the end of this time.", "T", "--to")]
Match = Annotated[str | None, option("Only URLs that match.", "RE")]
InCollection = Annotated[str | None, option("Only this collection.", "NAME", "--collection")]
InCrawl = Annotated[str | None, option("Only this crawl.", "ID", "--crawl-id", "--crawl")]
Mime = Annotated[str | None, option("Only this media type, such as image/*.", "TYPE")]
