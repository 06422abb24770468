"""The links of an RSS or Atom feed, however untidy."""

from collections.abc import Iterable, Iterator

from archiver.web import limits
from archiver.web.found import Document, one_line
from archiver.web.urls import normalize
from archiver.web.xml_elements import XmlElement, elements_of

_ITEMS = ("item", "entry")
_WITH_URL_ATTRIBUTE = frozenset(
    {"link", "enclosure", "content", "thumbnail", "image", "player", "transcript", "chapters"}
)
_WITH_URL_TEXT = ("comments", "commentrss", "origlink", "origenclosurelink")
_IMAGES = ("url", "icon", "logo")


def read_feed(texts: Iterable[str], document: Document) -> None:
    """Adds the feed's title and description, and what it and its items point at."""
    for target, url in _Feed(document).urls(elements_of(texts)):
        if url and not document.add(target, url):
            return


class _Feed:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._in_items = False
        self._item_base = ""
        self._has_link = False
        self._stand_in = ""  # the item's id, which is followed if it has no link

    def urls(self, elements: Iterable[XmlElement]) -> Iterator[tuple[list[str], str]]:
        """Each URL, with the list of the document that takes it."""
        links, embeds = self._document.links, self._document.embeds
        for element in elements:
            name = element.name
            if name in _ITEMS:
                yield links, self._unlinked_item()
                self._start_item(element)
            elif name in _WITH_URL_ATTRIBUTE:
                yield links, self._link(element)
            elif name in ("guid", "id"):
                yield links, self._permalink(element)
            elif name in _WITH_URL_TEXT:
                yield links, _if_absolute(element.text())
            elif name in _IMAGES:
                yield embeds, element.text()
            elif name == "?xml-stylesheet":
                yield embeds, element.url()
            elif not self._in_items:
                self._read_head(element)
        yield links, self._unlinked_item()

    def _start_item(self, element: XmlElement) -> None:
        self._in_items, self._has_link = True, False
        self._item_base = _base_inside(element, self._document.base)
        self._stand_in = _if_absolute(element.attribute("rdf:about"))

    def _unlinked_item(self) -> str:
        return "" if self._has_link else self._stand_in

    def _link(self, element: XmlElement) -> str:
        url = element.url()
        if element.name == "link":
            url = url or element.text()
            if url and element.attribute("rel") in ("", "alternate"):
                self._has_link = True
        outer = self._item_base
        base = _base_inside(element, outer or self._document.base) or outer
        return (normalize(url, base) or url) if url and base else url

    def _permalink(self, element: XmlElement) -> str:
        """The address of an item, if this id claims to be one."""
        if not self._in_items:
            return ""
        text, claim = element.text(), element.attribute("ispermalink").lower()
        if element.name == "guid" and claim != "false":
            # Many ids that are no address do not say so, and `12345` would pass for a relative one.
            return text if text.startswith("/") else _if_absolute(text)
        self._stand_in = _if_absolute(text) or self._stand_in
        return ""

    def _read_head(self, element: XmlElement) -> None:
        document = self._document
        if element.name == "title":
            document.title = document.title or one_line(element.text(), limits.MAX_TITLE)
        elif element.name in ("description", "subtitle"):
            description = one_line(element.text(), limits.MAX_DESCRIPTION)
            document.description = document.description or description
        elif element.name in ("feed", "rss", "channel"):
            document.base = _base_inside(element, document.base) or document.base


def _if_absolute(text: str) -> str:
    return text if text[:8].lower().startswith(("http://", "https://")) else ""


def _base_inside(element: XmlElement, outer: str) -> str:
    """The URL that the element's `xml:base` gives, or the empty string."""
    written = element.attribute("xml:base")
    base = normalize(written, outer) if written else None
    return base if base and len(base) <= limits.MAX_URL_LENGTH else ""
