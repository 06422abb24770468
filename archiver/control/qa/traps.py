"""Finds the URL patterns of a crawl that behave as a trap does."""

from collections import Counter
from collections.abc import Iterator

from archiver.catalog.captures import Fact
from archiver.catalog.crawl_log import LogEntry
from archiver.control.qa.findings import Finding
from archiver.display import plural
from archiver.web.url_patterns import pattern_of, regex_of

DEEP = 20  # links from a seed. Few real pages can only be reached so.
_FEWEST_DEEP = 20
_FEWEST_LEFT = 200
_MOST_PATTERNS = 100_000


class Traps:
    def __init__(self) -> None:
        self._deep: Counter[str] = Counter()
        self._refused: Counter[str] = Counter()  # by a trap rule
        self._left: Counter[str] = Counter()  # by a limit
        self._examples: dict[str, str] = {}

    def _count(self, counts: Counter[str], url: str) -> None:
        pattern = pattern_of(url)
        if pattern in self._examples or len(self._examples) < _MOST_PATTERNS:
            self._examples.setdefault(pattern, url)
            counts[pattern] += 1

    def note_capture(self, fact: Fact) -> None:
        """Takes in a capture of the crawl."""
        if fact.kind == "page" and (fact.depth or 0) >= DEEP:
            self._count(self._deep, fact.url)

    def note_left_out(self, entry: LogEntry, *, by_limit: bool) -> None:
        """Takes in an entry of its log."""
        if by_limit or entry.reason.startswith("trap-"):
            self._count(self._left if by_limit else self._refused, entry.url)

    def findings(self) -> Iterator[Finding]:
        """The largest first."""
        for pattern, _ in (self._deep + self._refused + self._left).most_common():
            signs = []
            if refused := self._refused[pattern]:
                signs.append(f"a trap rule refused {plural(refused, 'URL')}")
            if self._deep[pattern] >= _FEWEST_DEEP:
                signs.append(f"{self._deep[pattern]:,} pages lie {DEEP} links deep or more")
            if self._left[pattern] >= _FEWEST_LEFT and ("?" in pattern or "#" in pattern):
                signs.append(f"{self._left[pattern]:,} were still waiting at a limit")
            if signs:
                detail = f"{', and '.join(signs)}. To leave it out, exclude {regex_of(pattern)}"
                yield Finding(
                    "traps", pattern, detail[0].upper() + detail[1:], (self._examples[pattern],)
                )
