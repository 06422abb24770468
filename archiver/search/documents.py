"""Makes the text table's row for a capture, with the reader of its format."""

from collections.abc import Iterable
from contextlib import suppress

from w3lib.encoding import html_to_unicode

from archiver.archive.payloads import Payload
from archiver.archive.reader import ArchiveReader
from archiver.capture import HTML, Capture
from archiver.catalog.opt_outs import joined
from archiver.catalog.text import Link, TextRow, payload_key, text_key
from archiver.errors import ColdError, DamageError, MissingError
from archiver.reasons import Reason
from archiver.search.markup import anchor_text, read_markup
from archiver.search.media_types import PDF, PLAIN, UNTYPED
from archiver.web import limits
from archiver.web.coding import decode, decode_stream
from archiver.web.found import Document, one_line
from archiver.web.links import LinkResolver
from archiver.web.opt_outs import declared
from archiver.web.urls import normalize

_FILES = (None, 200, 203, 206, 304)  # only its head tells whether a 206 has the whole file
_FOLLOWED = ("http://", "https://", "ftp://")
_RESOLVER = LinkResolver()  # the crawler's, so that a target is spelt as its captures are


def source_of(row: Capture) -> str | None:
    """`html`, `pdf` or `plain`, if the payload has a text."""
    if row.size == 0 and row.type != "revisit":
        return None
    if row.mime in HTML:
        return "html"
    if row.status not in _FILES or row.kind in ("robots", "sitemap"):
        return None
    path = row.url.partition("?")[0].lower()
    if row.mime in PDF or ((row.mime or "") in UNTYPED and path.endswith(".pdf")):
        return "pdf"
    return "plain" if row.mime in PLAIN and not path.endswith("/robots.txt") else None


def has_text(row: Capture) -> bool:
    """Whether `extract` reads this kind of capture."""
    return row.rendered or source_of(row) is not None


def read_capture(reader: ArchiveReader, capture: Capture) -> TextRow:
    """The text under `text_key(capture)`. Raises as `ArchiveReader.open`."""
    rendering = reader.rendering(capture)
    if rendering is None:
        return read_text(reader.open(capture))
    row = _row(text_key(capture), capture, "rendering", _storable(rendering.text))
    row.title = one_line(_storable(rendering.title), limits.MAX_TITLE)
    row.description = capture.description
    links = ((url, anchor_text(_storable(text)), None) for url, text in rendering.links)
    _add_links(row, links, capture.url)
    language = None
    if source_of(capture) == "html":
        with suppress(ColdError, DamageError, MissingError):  # the original of a revisit may be so
            markup = read_markup(_decoded(reader.open(capture))[0])
            language, row.canonical_href = markup.language, markup.canonical
    return describe(row, language)


def read_text(payload: Payload, *, main: bool = True) -> TextRow:
    """A payload's main text, or with `main` false all of its text."""
    capture = payload.capture
    source = source_of(capture) or "html"
    row = _row(payload_key(capture), capture, source, "")
    language = None
    if source == "pdf" and payload.is_part:  # a viewer asks for many ranges, and none can be read
        row.problem = "truncated"
    elif source == "pdf":
        _read_pdf(row, payload)
    elif source == "plain":
        _read_plain(row, payload)
    else:
        language = _read_html(row, payload, main)
    if (capture.truncated or payload.is_part) and row.problem in (None, "damaged", "no-text"):
        row.problem = "truncated"
    return describe(row, language)


def describe(row: TextRow, declared_language: str | None) -> TextRow:
    """Fills in what follows from the row's text."""
    from archiver.search.fingerprint import fingerprint  # it loads numpy
    from archiver.search.language import language_of  # it loads the detector

    row.language, row.language_confidence = language_of(row.text, declared_language)
    row.fingerprint = fingerprint(row.text)
    return row


def meta_opt_outs(payload: Payload) -> str:
    """The column of that name for a page, without the cost of its text."""
    return joined(declared(read_markup(_decoded(payload)[0]).metas))


def _row(key: str, capture: Capture, source: str, text: str) -> TextRow:
    known = (key, capture.url, capture.domain, capture.time)
    return TextRow(*known, None, None, None, text, None, source, meta_opt_outs="")


def _storable(text: str) -> str:
    """A script's string may hold half a character, which UTF-8 cannot."""
    return text.encode("utf-8", "replace").decode()


def _decoded(payload: Payload) -> tuple[str, str | None, str]:
    """The payload as text, the problem if not all of it could be decoded, and its encoding."""
    data, problem = decode(payload.raw(), payload.content_encoding, limits.MAX_DECODED_SIZE)
    content_type = payload.head.content_type if payload.head else None
    encoding, text = html_to_unicode(content_type, data, url=payload.capture.url)
    return text, problem, encoding


def _read_html(row: TextRow, payload: Payload, main: bool) -> str | None:
    """Gives the language that the page declares."""
    from archiver.search.text import page_text  # it loads resiliparse

    html, undecoded, encoding = _decoded(payload)
    row.text, too_large, row.other_text = page_text(html, main=main)
    row.problem = undecoded or too_large
    markup = read_markup(html)
    row.title, row.description = markup.title, markup.description
    row.meta_opt_outs = joined(declared(markup.metas))
    row.canonical_href = markup.canonical
    base = markup.base and normalize(markup.base, row.url)
    if base and base.startswith(_FOLLOWED) and len(base) <= limits.MAX_URL_LENGTH:
        row.canonical_href = markup.canonical and normalize(markup.canonical, base)
    else:
        base = row.url
    _add_links(row, markup.anchors, base, encoding)
    if markup.has_more_anchors:
        row.problem = row.problem or Reason.TOO_MANY_LINKS
    return markup.language


def _read_plain(row: TextRow, payload: Payload) -> None:
    text, row.problem, _ = _decoded(payload)
    if "\0" in text[:4096] or text.startswith("%PDF-"):  # servers call what they do not know text
        row.problem = "binary"
    else:
        row.text = text.replace("\r\n", "\n").strip()


def _read_pdf(row: TextRow, payload: Payload) -> None:
    from archiver.search.pdf import pdf_reader

    pieces = decode_stream(payload.raw(), payload.content_encoding, limits.MAX_PDF_SIZE)
    pdf = pdf_reader().read(pieces)
    row.text = "\n\n".join(filter(None, pdf.pages))
    row.title = one_line(pdf.title, limits.MAX_TITLE)
    row.description = one_line(pdf.subject, limits.MAX_DESCRIPTION)
    row.problem = pdf.problem or (None if row.text else "no-text")
    _add_links(row, ((href, anchor_text(text), None) for href, text in pdf.links), row.url)


def _add_links(row: TextRow, anchors: Iterable[Link], base: str, encoding: str = "utf-8") -> None:
    """Keeps each link once, less those within the page and those that are no place on the web."""
    listed = [*anchors]
    document = Document(base, encoding, [href for href, _, _ in listed])
    targets, is_whole = _RESOLVER.targets(document)
    links = {
        (target, text, rel): None
        for target, (_, text, rel) in zip(targets, listed, strict=True)
        if target and target != row.url and target.startswith(_FOLLOWED)
    }
    row.links = [*links][: limits.MAX_LINKS]
    if len(links) > limits.MAX_LINKS or not is_whole:
        row.problem = row.problem or Reason.TOO_MANY_LINKS
