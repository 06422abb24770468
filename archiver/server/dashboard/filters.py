"""The filters beside a search. They narrow both the texts and the lists of addresses."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from archiver.catalog.addresses import AddressSearch
from archiver.catalog.captures import Query
from archiver.errors import UsageError
from archiver.search.fulltext.query import Search, parse_search
from archiver.search.media_types import PDF
from archiver.times import from_iso, iso, parse_time
from archiver.web.urls import domain_of_host

_FIELDS = ("site", "collection", "crawl", "language", "type")
_NAMES = (*_FIELDS, "domain", "from", "to", "year", "errors")
_MOST_WORDS = 20


@dataclass(frozen=True)
class Filters:
    given: dict[str, str]  # by parameter, and none is empty

    @classmethod
    def of(cls, parameters: Mapping[str, str]) -> "Filters":
        """Those among a request's parameters."""
        values = {name: parameters.get(name, "").strip() for name in _NAMES}
        return cls({name: value for name, value in values.items() if value})

    @property
    def site(self) -> str | None:
        """`domain` is a registered domain, and `site` any host with those below it."""
        domain = self.given.get("domain")
        return self.given.get("site") or (f"[{domain}]" if domain and ":" in domain else domain)

    def _end_of_period(self, name: str) -> str | None:
        """The instant that `from` or `to` means, kept within `year`. Raises UsageError."""
        given, is_last = self.given, name == "to"
        times = [parse_time(given[key], end=is_last) for key in (name, "year") if key in given]
        return iso(min(times) if is_last else max(times)) if times else None

    def period(self) -> tuple[str | None, str | None]:
        """Its first and its last instant. Raises UsageError."""
        start, end = self._end_of_period("from"), self._end_of_period("to")
        if start and end and from_iso(start) > from_iso(end):
            raise UsageError("The first date is later than the last.")
        return start, end

    def form(self) -> dict[str, str]:
        """What the form's fields show. They take only whole days."""
        shown = self.given | {"site": self.site or ""}
        for name in ("from", "to"):
            with suppress(UsageError):  # each alone, so that a wrong order can be mended
                shown[name] = (self._end_of_period(name) or "")[:10]
        return shown

    def for_text(self, text: str) -> Search:
        """Raises UsageError."""
        fields = {name: self.given.get(name) for name in _FIELDS} | {"site": self.site}
        return parse_search(text, fields, *self.period(), "errors" in self.given)

    def for_addresses(self, text: str, kind: str) -> AddressSearch:
        """The catalog knows no languages. Raises UsageError."""
        get = self.given.get
        parsed = parse_search("", {"site": get("site"), "type": get("type")})
        values = {one.field: one.values for one in parsed.filters}
        host = values.get("site", ("",))[0]
        domain = domain_of_host(host) if host else get("domain")
        start, end = (parse_time(time) if time else None for time in self.period())
        query = Query(
            domain=domain,
            host=host if host and host != domain else None,
            start=start,
            end=end,
            collection=get("collection"),
            crawl=get("crawl"),
            mime=tuple(PDF) if get("type") == "pdf" else values.get("type"),
        )
        words = text.lower().removeprefix("https://").removeprefix("http://").replace("*", " ")
        in_path = (word for term in parsed.terms for word in term.in_url)
        return AddressSearch(query, kind, (*words.split()[:_MOST_WORDS], *in_path))
