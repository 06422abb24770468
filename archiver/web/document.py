"""Reads one response, once, with the reader of its format."""

import codecs
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping

from w3lib.encoding import html_encoding

from archiver.reasons import Reason
from archiver.web import dash, hls, limits
from archiver.web.coding import DecodeError, collect, decode_stream, peek, problem_of
from archiver.web.css import css_urls, decode_sheet
from archiver.web.decompress import GZIP_MAGIC
from archiver.web.formats import Format, expected_format, sniff
from archiver.web.found import Document
from archiver.web.head import Head
from archiver.web.header_links import read_headers
from archiver.web.json_links import read_json
from archiver.web.links import Kind
from archiver.web.markup import read_markup
from archiver.web.modules import imported_urls
from archiver.web.on_use import named_by_description, named_by_script
from archiver.web.shape import SHELL_LINKS, is_shell
from archiver.web.sitemaps import read_url_list, read_xml

__all__ = ["Document", "Extractor", "has_links", "parse"]

logger = logging.getLogger(__name__)

Extractor = Callable[[bytes, Document], None]

_SNIFFED = 4096
_IN_UTF8 = {Format.JSON: read_json, Format.HLS: hls.read_playlist, Format.DASH: dash.read_manifest}


def has_links(mime: str | None, url: str = "", kind: Kind = Kind.PAGE) -> bool:
    """Whether `parse` reads a body of this type, which has this URL and is fetched as `kind`."""
    return expected_format(mime, url, kind) is not None


def parse(
    url: str,
    head: Head | None,
    mime: str | None,
    chunks: Iterable[bytes],
    kind: Kind = Kind.PAGE,
    extractors: Mapping[str, Extractor] | None = None,
    page_encoding: str | None = None,
    on_use: int = 0,
) -> Document:
    """Never raises on any input. `chunks` still have their content coding.

    An extractor is given the decoded body of its media type, in place of the built-in reader.
    `page_encoding` is the `encoding_for_sheets` of the document that embeds this one.
    `on_use` is the most embeds to add for files that a site loads only when a reader uses it.
    """
    document = Document(url)
    if head is not None:
        read_headers(url, head, document)
    extractor = extractors.get(mime) if extractors and mime else None
    expected = expected_format(mime, url, kind)
    pieces = decode_stream(chunks, head.content_encoding if head else "", limits.MAX_SITEMAP_SIZE)
    if extractor:
        _extract(extractor, pieces, document)
        return document
    on_use = on_use if kind is Kind.EMBED else 0
    if expected is None:
        if on_use and url.partition("?")[0].endswith((".yaml", ".yml")):
            text = _whole(pieces, limits.MAX_MANIFEST_SIZE, document).decode("utf-8", "replace")
            _add_on_use(named_by_description(text), on_use, document)
        return document

    content_type = head.content_type if head else None
    start, pieces = peek(pieces, _SNIFFED)
    if start.startswith(GZIP_MAGIC):  # a .gz file, or a body that was compressed twice
        start, pieces = peek(decode_stream(pieces, "gzip", limits.MAX_SITEMAP_SIZE), _SNIFFED)
    found, root = sniff(start, content_type, mime, expected)
    if found in (Format.HTML, Format.SVG):
        data = _whole(pieces, limits.MAX_DECODED_SIZE, document)
        document.encoding = html_encoding(content_type, data, url=url)
        document.encoding_for_sheets = document.encoding
        read_markup(data, document, is_svg=found is Format.SVG)
        # Few pages have so few links, so a plain crawl hardly pays for this.
        if found is Format.HTML and len(document.links) <= SHELL_LINKS:
            document.is_shell = is_shell(data, document.encoding)
    elif found is Format.CSS:
        data = _whole(pieces, limits.MAX_CSS_SIZE, document)
        # Browsers write the queries of a style sheet's URLs in UTF-8, so `encoding` stays that.
        text, document.encoding_for_sheets = decode_sheet(data, content_type, page_encoding)
        _add_embeds((span.url for span in css_urls(text)), document)
    elif found is Format.SCRIPT:
        data = _whole(pieces, limits.MAX_DECODED_SIZE, document)
        _add_embeds(imported_urls(data), document)
        if on_use:
            _add_on_use(named_by_script(data, url), on_use, document)
    elif found in _IN_UTF8:
        text = _whole(pieces, limits.MAX_MANIFEST_SIZE, document).decode("utf-8-sig", "replace")
        _IN_UTF8[found](text, document)
        if on_use and found is Format.JSON:
            _add_on_use(named_by_description(text), on_use, document)
    elif found is not None:
        encoding = html_encoding(content_type, start, url=url)
        # Browsers refuse a few old encodings, but the links in them are ASCII.
        texts = _texts(pieces, "utf-8" if encoding == "replacement" else encoding, document)
        if found is Format.XML:
            read_xml(texts, document, root)
        else:
            read_url_list(texts, document, absolute=found is Format.TEXT_SITEMAP)
    return document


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
        document.note(Reason.UNDECODABLE)


def _add_embeds(urls: Iterable[str], document: Document) -> None:
    seen = set()
    for url in urls:
        if url not in seen and not url.startswith("data:"):
            seen.add(url)
            if not document.add(document.embeds, url):
                break


def _add_on_use(urls: Iterable[str], most: int, document: Document) -> None:
    found: dict[str, None] = {}
    for url in urls:
        if len(found) == most and url not in found:
            document.note(Reason.TOO_MANY_LINKS)
            break
        found[url] = None
    _add_embeds(found, document)


def _extract(extractor: Extractor, pieces: Iterable[bytes], document: Document) -> None:
    data = _whole(pieces, limits.MAX_DECODED_SIZE, document)
    try:
        extractor(data, document)
    except Exception:  # a user's bug must not cost the capture
        logger.exception("A link extractor failed on %s", document.base)
        document.note(Reason.EXTRACTOR_FAILED)
    for hrefs in (document.links, document.embeds, document.sitemaps):
        if len(hrefs) > limits.MAX_LINKS:
            del hrefs[limits.MAX_LINKS :]
            document.note(Reason.TOO_MANY_LINKS)
