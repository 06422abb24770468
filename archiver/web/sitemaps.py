"""Sitemaps and lists of URLs, read as streams."""

import re
from collections.abc import Iterable, Iterator

from archiver.web.feeds import read_feed
from archiver.web.found import Document
from archiver.web.urls import split_url
from archiver.web.xml_elements import elements_of

_ANY_LINE = re.compile(r"\n[ \t\ufeff]*+([^\s#].*+)")
_ABSOLUTE_LINE = re.compile(r"\n[ \t\ufeff]*+((?i:https?|ftp)://.*+)")
_LONGEST_LINE = 1 << 17


def read_xml(texts: Iterable[str], document: Document, root: str) -> None:
    """Reads a sitemap, a feed or other XML. `root` is its first element's name, in lower case."""
    if root in ("rss", "feed", "rdf", "channel"):
        read_feed(texts, document)
        return
    is_sitemap = root in ("urlset", "sitemapindex", "url", "sitemap", "loc")
    listed = document.sitemaps if root == "sitemapindex" else document.links
    scheme, host, _, _ = split_url(document.base)
    site = host.removeprefix("www.")
    without_scheme = tuple(f"{www}{site}{end}" for www in ("", "www.") for end in "/:")
    for element in elements_of(texts):
        name, target, url = element.name, document.links, ""
        if name == "?xml-stylesheet":
            target, url = document.embeds, element.url()
        elif not is_sitemap:
            continue
        elif name in ("url", "sitemap"):
            listed = document.links if name == "url" else document.sitemaps
            target, url = listed, element.text()  # some leave out the `loc`
        elif name.endswith("loc"):
            # Images and videos are links, not embeds: their page may well be out of scope.
            target, url = listed, element.text()
        elif name in ("link", "enclosure", "content", "thumbnail"):
            url = element.url() or (element.text() if name == "link" else "")
        if url.startswith(without_scheme):
            url = f"{scheme}://{url}"
        if url and not document.add(target, url):
            return


def read_url_list(texts: Iterable[str], document: Document, *, absolute: bool) -> None:
    """One URL a line. With `absolute`, other lines are taken for prose."""
    line = _ABSOLUTE_LINE if absolute else _ANY_LINE
    for lines in _whole_lines(texts):
        for match in line.finditer(f"\n{lines}"):
            if not document.add(document.links, match[1].rstrip()):
                return


def _whole_lines(texts: Iterable[str]) -> Iterator[str]:
    held = ""
    for text in texts:
        lines, _, held = (held + text.replace("\r", "\n")).rpartition("\n")
        held = held[:_LONGEST_LINE]
        yield lines
    yield held
