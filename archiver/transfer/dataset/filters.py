"""The filters that need more than one row of the catalog, checked as the user typed them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from archiver.capture import Capture
from archiver.catalog.filters import Given, listed, site_of
from archiver.catalog.query import Query
from archiver.config.values import choice
from archiver.errors import UsageError
from archiver.files import lines_of
from archiver.web.seeds import parse_seeds
from archiver.web.urls import host_of, normalize

START = "start"  # in place of a cursor: since the archive began
NO_LANGUAGE = "und"  # ISO 639's code for a text whose language is not known

_STATUS = re.compile(r"[1-9](?:[0-9]{2}|xx)")
_LANGUAGE = re.compile(r"([a-z]{2,3})(?:[-_][a-z0-9]{1,8})*")
_WILDCARD = re.compile(r"^\s*\*?\.(?=\w)")
_DOMAINS_IN_A_QUERY = 5000

Matcher = Callable[[str], Callable[[Capture], bool]]
Statuses = int | str | Sequence[int | str] | None


@dataclass(frozen=True)
class Sites:
    """Any number of sites, each as `--domain` takes one."""

    domains: frozenset[str]  # registered domains that count whole
    hosts: frozenset[str]  # each counts with those below it
    domains_of_hosts: frozenset[str]

    @classmethod
    def of(cls, names: Sequence[str]) -> "Sites":
        """Raises UsageError for a name that is no site's."""
        sites = {*map(site_of, names)}
        return cls(
            frozenset(domain for domain, host in sites if host is None),
            frozenset(host for _, host in sites if host),
            frozenset(domain for domain, host in sites if host),
        )

    def has(self, row: Capture) -> bool:
        """Whether the capture is of one of the sites."""
        if row.domain in self.domains:
            return True
        if row.domain not in self.domains_of_hosts:
            return False
        labels = host_of(normalize(row.url) or row.url).rstrip(".").split(".")
        return any(".".join(labels[at:]) in self.hosts for at in range(len(labels)))

    def names(self) -> list[str]:
        """The domains and hosts, in order."""
        return sorted(self.domains | self.hosts)


@dataclass(frozen=True)
class Filters:
    """They apply after a `Query`, in this order."""

    sites: Sites | None = field(default=None, repr=False)
    statuses: tuple[int, ...] = ()
    latest: bool = False
    languages: tuple[str, ...] = ()
    words: str | None = None  # as `archiver search` takes them
    skip_opt_outs: bool = False
    unique: str | None = None
    since: str | None = None
    # Gives the test for `words`, as `Searcher.matcher` does.
    matcher: Matcher | None = field(default=None, repr=False, compare=False)

    def __bool__(self) -> bool:
        return self != Filters()

    @property
    def need_texts(self) -> bool:
        """Whether they judge a page by its text."""
        return bool(self.languages or self.unique)

    @property
    def compare_captures(self) -> bool:
        """Whether one capture can put another out, even one of an earlier increment."""
        return self.latest or self.unique is not None

    @property
    def judge_rows_alone(self) -> bool:
        """Whether a capture's row decides, so that an earlier export came to the same verdict."""
        return self == Filters(self.sites, self.statuses, since=self.since)

    def narrow(self, query: Query) -> Query:
        """The query with as much of these filters as the catalog can apply."""
        query = replace(query, status=self.statuses)
        domains = self.sites.domains | self.sites.domains_of_hosts if self.sites else ()
        if query.domain is None and 0 < len(domains) <= _DOMAINS_IN_A_QUERY:
            query = replace(query, domain=tuple(sorted(domains)))
        return query


NO_FILTERS = Filters()


def build_filters(
    *,
    domains: Given = None,
    status: Statuses = None,
    latest: bool = False,
    language: Given = None,
    words: str | None = None,
    skip_opt_outs: bool = False,
    unique: str | None = None,
    since: str | None = None,
    matcher: Matcher | None = None,
) -> Filters:
    """`domains` names files. Raises UsageError, naming the filter that is wrong."""
    try:
        unique = None if unique is None else choice("exact", "near")(unique)
    except ValueError as error:
        raise UsageError(f"Bad value {unique!r} for --unique: {error}") from None
    if words is not None and not words.strip():
        raise UsageError("--query is empty: give the words to look for")
    if since is not None and not since.strip():
        raise UsageError(f"--since is empty: give the last export's cursor, or {START!r}")
    statuses = [status] if isinstance(status, int | str) else status or ()
    sites = [site for name in listed(domains) for site in _read_domains(name)]
    return Filters(
        Sites.of(sites) if sites else None,
        tuple(sorted({code for word in _words(statuses) for code in _statuses(word)})),
        latest,
        tuple(sorted({*map(_language, _words(listed(language)))})),
        words,
        skip_opt_outs,
        unique,
        since and since.strip(),
        matcher,
    )


def _words(values: Sequence[int | str]) -> list[str]:
    """An empty value stays, to be refused: it is mostly a variable that a script forgot to set."""
    split = (str(value).lower().replace(",", " ").split() for value in values)
    return [word for words in split for word in words or [""]]


def _statuses(word: str) -> list[int]:
    """`3xx` asks for redirects, and so not for every page that was unchanged."""
    if not _STATUS.fullmatch(word):
        raise UsageError(f"Bad value {word!r} for --status: expected a code such as 200 or 4xx")
    codes = range(int(word.replace("x", "0")), int(word.replace("x", "9")) + 1)
    return [code for code in codes if code != 304 or word == "304"]


def _language(word: str) -> str:
    found = _LANGUAGE.fullmatch(word)
    if found is None:
        raise UsageError(f"Bad value {word!r} for --language: expected a code such as de or ja")
    return found[1]


def _read_domains(name: str) -> list[str]:
    """A URL for each site in a file, which is read as a file of seeds is.

    Raises UsageError for a line that names no site, since its pages would be missed in silence.
    """
    try:
        lines = lines_of(Path(name).expanduser().read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {name} for --domains: {error.strerror}") from None
    urls, rejects, *_ = parse_seeds("\n".join(_WILDCARD.sub("", line) for line in lines).encode())
    if rejects:
        raise UsageError(f"Line {rejects[0].line} of {name} is no domain: {rejects[0].text!r}")
    if not urls:
        raise UsageError(f"{name} names no domain")
    return urls
