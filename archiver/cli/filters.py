"""The options with which `ls`, `export` and `report` choose captures."""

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

# Those of data sets, for `ls` and `export`.
Domains = Annotated[Values, option("Only the domains and hosts in this file.", "FILE")]
Status = Annotated[Values, option("Only this status, such as 4xx. 200 includes 304.", "CODE")]
Latest = Annotated[bool, option("Only each URL's newest good version.", None, "--latest")]
Language = Annotated[Values, option("Only texts in this language, such as de.", "CODE")]
Unique = Annotated[str | None, option("Keep one of equal or of similar texts.", "exact|near")]
Since = Annotated[str | None, option("Only what was committed after this cursor.", "CURSOR")]
