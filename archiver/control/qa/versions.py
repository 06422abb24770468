"""Compares the URLs of a crawl with those of an earlier one, by 64-bit hashes of both."""

from archiver.catalog.captures import Fact
from archiver.control.qa.findings import Finding
from archiver.state.ring import hash64
from archiver.times import micros

_LOW = (1 << 64) - 1
_SEEN = -1  # in place of the earlier version, once this crawl has the URL


class Versions:
    """Give it all earlier captures first, and then those of the crawl."""

    def __init__(self) -> None:
        self._versions: dict[int, int] = {}  # by URL: a time, and below it a hash of the content
        self._unseen = 0

    def note_earlier(self, fact: Fact) -> None:
        """The newest version of each URL is kept."""
        if fact.is_good:
            key = hash64(fact.url)
            version = (micros(fact.time) << 64) + _content(fact)
            self._unseen += key not in self._versions
            self._versions[key] = max(version, self._versions.get(key, 0))

    def note(self, fact: Fact) -> Finding | None:
        """Tells whether a capture of the crawl is new or changed."""
        if not fact.is_good:
            return None
        key = hash64(fact.url)
        earlier, self._versions[key] = self._versions.get(key), _SEEN
        if earlier is None:
            return Finding("appeared", fact.url)
        if earlier == _SEEN:
            return None
        self._unseen -= 1
        return None if earlier & _LOW == _content(fact) else Finding("changed", fact.url)

    def has(self, url: str) -> bool:
        """Whether the crawl has a good capture of the URL."""
        return self._versions.get(hash64(url)) == _SEEN

    def lacks(self, url: str) -> bool:
        """Whether only the earlier crawl has one."""
        return self._versions.get(hash64(url), _SEEN) != _SEEN

    @property
    def lacks_any(self) -> bool:
        """Whether any URL has vanished."""
        return self._unseen > 0

    def take_lacking(self, url: str) -> bool:
        """As `lacks`, but true only once."""
        if self.lacks(url):
            del self._versions[hash64(url)]
            return True
        return False


def _content(fact: Fact) -> int:
    return hash64(fact.location or fact.digest or "") & _LOW
