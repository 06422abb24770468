"""What was found in one document. Every extractor fills one of these."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from archiver.reasons import Reason
from archiver.web.limits import MAX_LINK_TEXT, MAX_LINKS, MAX_URL_LENGTH

_SPACES = re.compile(r"[\s\x00-\x1f]+")


@dataclass(slots=True)
class Document:
    """Hrefs are as written, in the order found, and may repeat or have lost their fragment."""

    base: str
    encoding: str = "utf-8"
    links: list[str] = field(default_factory=list)
    embeds: list[str] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)
    title: str | None = None
    description: str | None = None
    nofollow_links: set[str] = field(default_factory=set)
    nofollow: bool = False
    problem: str | None = None
    is_shell: bool = field(default=False, compare=False)  # a page that its scripts have to fill
    _text: int = field(default=0, repr=False, compare=False)
    # What a style sheet that this document embeds is in, unless that declares its own encoding.
    encoding_for_sheets: str | None = field(default=None, compare=False)

    def add(self, target: list[str], href: str) -> bool:
        """Adds to `links`, `embeds` or `sitemaps`. False once the document is full."""
        if len(href) > MAX_URL_LENGTH:
            href = href.strip().partition("#")[0][: MAX_URL_LENGTH + 1]  # enough to be refused
        # Wide characters take more room, here and once they are percent-encoded.
        self._text += len(href) if href.isascii() else 9 * len(href)
        if self._text > MAX_LINK_TEXT or self._count() >= MAX_LINKS:
            self.note(Reason.TOO_MANY_LINKS)
            return False
        target.append(href)
        return True

    def add_each(self, target: list[str], hrefs: Iterable[str]) -> bool:
        """As `add`, for hrefs that may never end. It takes no more once the document is full."""
        return all(self.add(target, href) for href in hrefs)

    def add_all(self, target: list[str], hrefs: Collection[str]) -> bool:
        """As `add`, and faster, for hrefs in ASCII."""
        text = self._text + sum(map(len, hrefs))
        if text > MAX_LINK_TEXT or self._count() + len(hrefs) > MAX_LINKS:
            return self.add_each(target, hrefs)
        self._text = text
        target.extend(hrefs)
        return True

    def note(self, problem: str | None) -> None:
        """The first problem is the one reported."""
        self.problem = self.problem or problem

    def _count(self) -> int:
        return len(self.links) + len(self.embeds) + len(self.sitemaps)


def one_line(text: str, limit: int) -> str | None:
    """A title or description as it is shown."""
    if not text:
        return None
    return _SPACES.sub(" ", text.lstrip()[: limit * 16]).strip()[:limit].rstrip() or None
