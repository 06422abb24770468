"""What the export form asks for, both as a plan in this process and as a command's arguments."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from archiver.archive.core import Archive
from archiver.archive.reader import ArchiveReader
from archiver.catalog.filters import build_query, site_of
from archiver.config.settings import Settings
from archiver.errors import UsageError
from archiver.transfer.dataset.filters import build_filters
from archiver.transfer.export.formats import FORMATS
from archiver.transfer.export.plan import ExportPlan, make_plan

FORMAT_NAMES = {
    ".wacz": ("WACZ", "One file that opens in ReplayWeb.page and Browsertrix."),
    ".warc.gz": ("WARC", "The standard for preservation and exchange."),
    ".jsonl": ("Text as JSON Lines", "The text of each page, for research."),
    ".parquet": ("Text as Parquet", "The same, as a table for data tools."),
    ".cdxj": ("Index only", "A CDXJ list of the captures, with no content."),
}
# Each field that chooses captures, with its option and its name on a page.
_FILTERS = {
    "site": ("--domain", "site"),
    "words": ("--query", "search"),
    "collection": ("--collection", "collection"),
    "crawl": ("--crawl-id", "crawl"),
    "type": ("--mime", "type"),
    "from": ("--from", "from"),
    "to": ("--to", "to"),
}
FIELDS = (*_FILTERS, "url", "latest", "format", "tier")
_MEDIA_TYPES = {"html": "text/html", "pdf": "application/pdf", "text": "text/plain"}
_MOST_LETTERS = 2000


def fields_for_search(query: Mapping[str, str]) -> dict[str, str]:
    """The fields that choose what a page of search results is about."""
    fields = {name: query.get(name, "") for name in ("collection", "crawl", "from", "to")}
    fields["site"] = query.get("site") or query.get("domain", "")
    if year := query.get("year"):
        fields |= {"from": year, "to": year}
    words = query.get("q", "").strip()
    if words.endswith("*") and " " not in words:
        fields["url"], words = words, ""
    if words or query.get("language"):
        narrowed = (f"{name}:{query[name]}" for name in ("language", "type") if query.get(name))
        fields["words"] = " ".join([words, *narrowed]).strip()
    elif kind := query.get("type"):  # the search index has only what has text
        fields["type"] = _MEDIA_TYPES.get(kind, kind)
    elif query.get("kind") == "images":
        fields["type"] = "image/*"
    return {name: value for name, value in fields.items() if value}


@dataclass(frozen=True)
class ExportForm:
    fields: dict[str, str]  # all of FIELDS

    def check(self) -> None:
        """Raises UsageError for what the form itself does not offer."""
        if self.fields["format"] not in FORMAT_NAMES or self.tier not in ("Bulk", "Standard"):
            raise UsageError("Choose one of the formats and speeds that the form offers.")
        if any(len(value) > _MOST_LETTERS for value in self.fields.values()):
            raise UsageError(f"A field may have at most {_MOST_LETTERS:,} characters.")

    @property
    def tier(self) -> str:
        return self.fields["tier"]

    @property
    def title(self) -> str:
        """What it chooses, in words."""
        parts = [
            f"{label} {self.fields[n]}" for n, (_, label) in _FILTERS.items() if self.fields[n]
        ]
        title = ", ".join(filter(None, [self.fields["url"], *parts])) or "the whole archive"
        return title + (", newest versions only" if self.fields["latest"] else "")

    @property
    def place(self) -> dict[str, str]:
        """The domain and the collection that it keeps to, by which an erasure passes it over."""
        site = self.fields["site"]
        return {"domain": site and site_of(site)[0], "collection": self.fields["collection"]}

    @property
    def file_name(self) -> str:
        """Of letters, digits and dashes alone, and the format's ending."""
        source = next(filter(None, map(self.fields.get, ("site", "collection", "words"))), "")
        stem = "-".join(re.findall("[a-z0-9]+", source.lower()))[:50].rstrip("-")
        return (stem or "export") + self.fields["format"]

    def plan(self, archive: Archive, settings: Settings) -> ExportPlan:
        """It spends nothing. Raises UsageError."""
        from archiver.search.fulltext.searcher import Searcher  # it loads the engine

        given = {name: value or None for name, value in self.fields.items()}
        query = build_query(
            given["url"],
            given["site"],
            given["from"],
            given["to"],
            collection=given["collection"],
            crawl=given["crawl"],
            mime=given["type"],
            url_meant=ArchiveReader(archive).url_meant,
        )
        filters = build_filters(
            latest=bool(given["latest"]),
            words=given["words"],
            matcher=lambda words: Searcher(archive, settings).matcher(words),
        )
        return make_plan(archive, settings, query, filters, FORMATS[self.fields["format"]])

    def arguments(self) -> list[str]:
        """For `archiver export`. They must come last."""
        fields = self.fields
        found = [f"{option}={fields[n]}" for n, (option, _) in _FILTERS.items() if fields[n]]
        found += [f"--tier={self.tier}", *(["--latest"] if fields["latest"] else [])]
        return [*found, "--", fields["url"]] if fields["url"] else found
