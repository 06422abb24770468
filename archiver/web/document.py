"""Reads one response, once: decides what it is, and hands it to the reader of that format."""

import codecs
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from w3lib.encoding import html_encoding, html_to_unicode

from archiver.web import limits
from archiver.web.coding import DecodeError, collect, decode_stream, peek, problem_of
from archiver.web.css import css_urls, sheet_text
from archiver.web.decompress import GZIP_MAGIC
from archiver.web.found import Document
from archiver.web.head import Head
from archiver.web.header_links import read_headers
from archiver.web.links import Kind
from archiver.web.markup import read_markup
from archiver.web.sitemaps import read_url_list, read_xml

__all__ = ["Document", "Extractor", "has_links", "parse"]

logger = logging.getLogger(__name__)

Extractor = Callable[[bytes, Document], None]

_HTML, _XHTML, _SVG = "text/html", "application/xhtml+xml", "image/svg+xml"
_CSS, _XML, _URI_LIST, _TEXT = "text/css", "application/xml", "text/uri-list", "text/plain"
_UNKNOWN = (None, "unknown/unknown", "application/unknown", "*/*")
_LISTS = ("urlset", "sitemapindex", "rss", "feed", "rdf")
_SNIFFED = 4096
_ROOT = re.compile(
    r"(?>[^<]++|<!--.*?-->|<[?!](?!--)[^<>]*+>?)*+<(?:[\w.-]++:)?([a-zA-Z][\w.-]*+)", re.S
)
# The MIME Sniffing standard's list, and the tags that pages with no `html` tag also begin with.
_LOOKS_LIKE_HTML = re.compile(
    r"\s*+<(?:!--|(?:!doctype\s++html|html|head|script|iframe|h1|div|font|table|a|style|title|b"
    r"|body|br|p|meta|link|img|frameset)[\s/>])",
    re.I,
)
_SITEMAP_NAME = re.compile(r"sitemap[^/]*$|\.xml\.gz$", re.I)


def has_links(mime: str | None) -> bool:
    """Whether a body of this type is read. Sitemaps and style sheets are, under any type."""
    return mime in (_HTML, _CSS, _URI_LIST, *_UNKNOWN) or _is_xml(mime)


def parse(
    url: str,
    head: Head | None,
    mime: str | None,
    chunks: Iterable[bytes],
    kind: Kind = Kind.PAGE,
    extractors: Mapping[str, Extractor] | None = None,
) -> Document:
    """Never raises on any input. `chunks` still have their content coding.

    An extractor is given the decoded body of its media type, in place of the built-in reader.
    """
    document = Document(url)
    if head is not None:
        read_headers(url, head, document)
    extractor = extractors.get(mime) if extractors and mime else None
    name = url.partition("?")[0].rpartition("/")[2][-200:]
    is_sitemap = kind == Kind.SITEMAP or (
        mime != _HTML and kind != Kind.EMBED and _SITEMAP_NAME.search(name) is not None
    )
    is_sheet = kind == Kind.EMBED and name.lower().endswith(".css")
    if not (extractor or is_sitemap or is_sheet or has_links(mime)):
        return document
    pieces = decode_stream(chunks, head.content_encoding if head else "", limits.MAX_SITEMAP_SIZE)
    if extractor:
        _extract(extractor, pieces, document)
        return document

    content_type = head.content_type if head else None
    start, pieces = peek(pieces, _SNIFFED)
    if start.startswith(GZIP_MAGIC):  # a .gz file, or a body that was compressed twice
        start, pieces = peek(decode_stream(pieces, "gzip", limits.MAX_SITEMAP_SIZE), _SNIFFED)
    mime, root = _sniff(start, content_type, mime, is_sitemap, is_sheet)
    if mime in (_HTML, _XHTML, _SVG):
        data = _whole(pieces, limits.MAX_DECODED_SIZE, document)
        document.encoding = html_encoding(content_type, data, url=url)
        read_markup(data, document, is_svg=mime == _SVG)
    elif mime == _CSS:
        _read_css(_whole(pieces, limits.MAX_CSS_SIZE, document), content_type, document)
    elif mime in (_XML, _URI_LIST, _TEXT):
        texts = _texts(pieces, html_encoding(content_type, start, url=url), document)
        if mime == _XML:
            read_xml(texts, document, root)
        else:
            read_url_list(texts, document, absolute=mime == _TEXT)
    return document


def _is_xml(mime: str | None) -> bool:
    return mime is not None and mime.endswith(("/xml", "+xml"))


def _sniff(
    start: bytes, content_type: str | None, mime: str | None, is_sitemap: bool, is_sheet: bool
) -> tuple[str | None, str]:
    """The type to read the body as, and the name of its root element if it has one."""
    if mime in (_CSS, _URI_LIST, _XHTML, _SVG) and not is_sitemap:
        return mime, ""
    text = html_to_unicode(content_type, start)[1]
    match = _ROOT.match(text)
    root = match[1].lower() if match else ""
    is_markup = text.lstrip().startswith("<")
    if root in _LISTS:  # scripts that write these often leave the type as text/html
        return _XML, root
    if is_sheet and not is_markup:
        return _CSS, ""
    if is_sitemap and not root:  # a list, or XML that begins with a long comment
        return (_XML, "urlset") if is_markup else (_TEXT, "")
    if is_sitemap and "<urlset" in text:  # after a warning that the script printed
        return _XML, "urlset"
    if is_sitemap and "<sitemapindex" in text:
        return _XML, "sitemapindex"
    if mime == _HTML:
        return _HTML, root
    if is_markup and root in ("html", "svg") and (_is_xml(mime) or text.startswith("<?xml")):
        return (_SVG if root == "svg" else _XHTML), root
    if mime in _UNKNOWN and _LOOKS_LIKE_HTML.match(text):
        return _HTML, root
    return (_XML if is_markup else None), root


def _whole(pieces: Iterable[bytes], limit: int, document: Document) -> bytes:
    data, problem = collect(pieces, limit)
    document.note(problem)
    return data


def _texts(pieces: Iterable[bytes], encoding: str, document: Document) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    try:
        yield from map(decoder.decode, pieces)
    except DecodeError as error:
        document.note(problem_of(error))
    except UnicodeError:  # some codecs give up on a long broken escape, whatever they are told
        document.note("undecodable")


def _read_css(data: bytes, content_type: str | None, document: Document) -> None:
    # Browsers write the queries of a style sheet's URLs in UTF-8, so the encoding is not kept.
    seen = set()
    for url, _, _ in css_urls(sheet_text(data, content_type)):
        if url not in seen and not url.startswith("data:"):
            seen.add(url)
            if not document.add(document.embeds, url):
                break


def _extract(extractor: Extractor, pieces: Iterable[bytes], document: Document) -> None:
    data = _whole(pieces, limits.MAX_DECODED_SIZE, document)
    try:
        extractor(data, document)
    except Exception:  # a user's bug must not cost the capture
        logger.exception("A link extractor failed on %s", document.base)
        document.note("extractor-failed")
    for hrefs in (document.links, document.embeds, document.sitemaps):
        if len(hrefs) > limits.MAX_LINKS:
            del hrefs[limits.MAX_LINKS :]
            document.note("too-many-links")
