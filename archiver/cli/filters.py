"""The options with which `ls`, `export` and `report` choose captures. Each can be repeated."""

from typing import Annotated

import typer

from archiver.cli.options import option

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
