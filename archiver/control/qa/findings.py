"""What a quality report lists."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

# Each kind's name in JSON and CSV, and its heading.
KINDS = {
    "missing_embeds": "Missing and failed embeds",
    "broken_links": "Broken links",
    "traps": "Suspected traps",
    "script_built": "Pages that look script-built, and were not rendered",
    "replay_misses": "Asked for in vain at replay",
    "appeared": "Appeared",
    "changed": "Changed",
    "vanished": "Vanished",
}


class Finding(NamedTuple):
    kind: str
    url: str  # of a trap, its pattern
    detail: str | None = None
    pages: tuple[str, ...] = ()  # that need it or link to it; of a trap, an example


Sink = Callable[[Finding], None]


class FirstFindings:
    """A sink that counts all findings, and keeps the first of each kind."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.counts: Counter[str] = Counter()
        self.kept: dict[str, list[Finding]] = defaultdict(list)

    def __call__(self, finding: Finding) -> None:
        self.counts[finding.kind] += 1
        if self.counts[finding.kind] <= self._most:
            self.kept[finding.kind].append(finding)


def distinct(pages: Iterable[str | None]) -> tuple[str, ...]:
    """For `Finding.pages`."""
    return tuple(dict.fromkeys(filter(None, pages)))
