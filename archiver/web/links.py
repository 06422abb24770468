"""Turns a document's hrefs into the URLs to fetch."""

import re
from enum import IntEnum
from typing import NamedTuple

from archiver.reasons import Reason
from archiver.web.found import Document
from archiver.web.limits import MAX_LINK_TEXT, MAX_URL_LENGTH
from archiver.web.urls import normalize, redact

_IGNORED = re.compile(
    r"[\x00- ]*+(?:#|\Z|(?:mailto|javascript|vbscript|data|tel|sms|callto|fax|about|blob|cid):)",
    re.I,
)
_NO_BREAKS = str.maketrans("", "", "\t\n\r")
# An href that can end up with its page's own path: `?page=2`, or `http:` with no host.
_NEEDS_PAGE = re.compile(r"[\x00- ]*+(?:\?|[a-z\t\n\r]++:(?!//))", re.I)
# An href that the URL parser would only append to the folder, to one above it or to the root.
_PLAIN_PATH = re.compile(r"(/|(?:\.\./)*+)((?:\w[\w.~+-]*+/)*(?:\w[\w.~+-]*+)?)", re.A)
_HIERARCHICAL = ("http://", "https://", "ftp://")
_ENTRY_COST = 160  # bytes that a cache entry takes besides its text
_SHOWN = 500  # characters kept of an href that is refused


class Kind(IntEnum):
    """Why a URL is fetched. A crawl's state stores these numbers."""

    PAGE = 0
    EMBED = 1
    SITEMAP = 2
    ROBOTS = 3
    SEED = 4


class Resolved(NamedTuple):
    """The URLs that a document leads to, and the hrefs that were refused."""

    links: dict[str, Kind]
    rejected: list[tuple[str, Reason]]


class LinkResolver:
    """Remembers what each href means in each folder, since a site's pages repeat most of them.

    The cache is emptied when it passes about `cache_size` bytes.
    """

    def __init__(self, cache_size: int = 12 << 20) -> None:
        self._cache_size = cache_size
        self._folders: dict[tuple[str, str], dict[str, str]] = {}
        self._used = 0

    def resolve(self, document: Document) -> Resolved:
        """Each URL once, in document order. One that is both a link and an embed is an embed."""
        page = _Page(document)
        known = self._known_at(page)
        links: dict[str, Kind] = {}
        for hrefs, kind in (
            (document.links, Kind.PAGE),
            (document.embeds, Kind.EMBED),
            (document.sitemaps, Kind.SITEMAP),
        ):
            if hrefs:
                links |= dict.fromkeys(filter(None, self._urls(hrefs, page, known)), kind)
        return Resolved(links, list(page.rejected.items()))

    def targets(self, document: Document) -> tuple[list[str | None], bool]:
        """The URL of each of `document.links` that has one, and False if a limit cut them short."""
        page = _Page(document)
        urls = self._urls(document.links, page, self._known_at(page))
        return urls, Reason.TOO_MANY_LINKS not in page.rejected.values()

    def _known_at(self, page: "_Page") -> dict[str, str]:
        if self._used > self._cache_size:
            self._folders.clear()
            self._used = 0
        key = (page.folder or page.base, page.encoding)
        known = self._folders.get(key)
        if known is None:
            known = self._folders[key] = {}
            self._used += len(key[0]) + 2 * _ENTRY_COST
        return known

    def _urls(self, hrefs: list[str], page: "_Page", known: dict[str, str]) -> list[str | None]:
        urls = list(map(known.get, hrefs))
        if None not in urls:
            return urls
        return [
            self._learn(href, page, known) if url is None else url
            for href, url in zip(hrefs, urls, strict=True)
        ]

    def _learn(self, href: str, page: "_Page", known: dict[str, str]) -> str | None:
        """The URL, "" for what is no link, or None for what is refused."""
        if page.text > MAX_LINK_TEXT:  # a long base multiplies short hrefs
            page.rejected[redact(page.base)[:_SHOWN]] = Reason.TOO_MANY_LINKS
            return None
        url: str | None
        shared = True
        if href and page.folder and (plain := _PLAIN_PATH.fullmatch(href)):
            start, path = plain.groups()
            url = (page.starts.get(start) or page.start_of(start)) + path
        elif _IGNORED.match(href) or (
            not href.isprintable() and _IGNORED.match(href.translate(_NO_BREAKS))
        ):
            url = ""
        else:
            url = normalize(href, page.base, page.encoding)
            shared = not _NEEDS_PAGE.match(href)
        if url is None or (len(url) + len(href) > MAX_URL_LENGTH and _is_too_long(url, href)):
            page.rejected[_shown(url or href)] = Reason.URL_TOO_LONG if url else Reason.INVALID_URL
            return None
        page.text += len(url)
        if shared and self._used <= self._cache_size:
            known[href] = url
            self._used += len(href) + len(url) + _ENTRY_COST
        return url


class _Page:
    __slots__ = ("base", "encoding", "folder", "rejected", "starts", "text")

    def __init__(self, document: Document) -> None:
        self.base = document.base
        self.encoding = document.encoding
        path = self.base.partition("?")[0].partition("#")[0]
        has_folder = path.startswith(_HIERARCHICAL) and path.count("/") > 2
        self.folder = path[: path.rfind("/") + 1] if has_folder else ""
        self.rejected: dict[str, Reason] = {}
        self.text = 0
        self.starts = {"": self.folder}

    def start_of(self, start: str) -> str:
        """What `/`, or some `../`, stands for."""
        parts = self.folder.split("/")[:-1]
        kept = 3 if start == "/" else max(3, len(parts) - len(start) // 3)
        self.starts[start] = "/".join(parts[:kept]) + "/"
        return self.starts[start]


def _is_too_long(url: str, href: str) -> bool:
    return bool(url) and max(len(url), len(href.partition("#")[0])) > MAX_URL_LENGTH


def _shown(text: str) -> str:
    return redact(text.strip())[:_SHOWN].encode("utf-8", "replace").decode()
