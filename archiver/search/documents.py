"""Makes the text table's row for a capture, with the reader of its format."""

from w3lib.encoding import html_to_unicode

from archiver.archive.payloads import Payload
from archiver.archive.reader import ArchiveReader
from archiver.capture import HTML, Capture
from archiver.catalog.opt_outs import joined
from archiver.catalog.text import TextRow, payload_key, text_key
from archiver.search.fingerprint import fingerprint
from archiver.search.markup import read_markup
from archiver.web.coding import decode
from archiver.web.document import parse
from archiver.web.limits import MAX_DECODED_SIZE
from archiver.web.opt_outs import declared


def has_text(row: Capture) -> bool:
    """Whether `extract` reads this kind of capture."""
    return row.rendered or (row.mime in HTML and (row.size > 0 or row.type == "revisit"))


def read_capture(reader: ArchiveReader, capture: Capture) -> TextRow:
    """The text under `text_key(capture)`. Raises as `ArchiveReader.open`."""
    rendering = reader.rendering(capture)
    if rendering is None:
        return read_text(reader.open(capture))
    known = (text_key(capture), capture.url, capture.domain, capture.time)
    row = TextRow(*known, rendering.title or None, capture.description, None, rendering.text, None)
    row.source, row.fingerprint = "rendering", fingerprint(row.text)
    row.links = [(url, anchor, None) for url, anchor in rendering.links]
    return row


def read_text(payload: Payload, *, main: bool = True) -> TextRow:
    """A payload's main text, or with `main` false all of its text."""
    from archiver.search.text import page_text

    capture, head = payload.capture, payload.head
    data, undecoded = decode(payload.raw(), payload.content_encoding, MAX_DECODED_SIZE)
    html = html_to_unicode(head.content_type if head else None, data, url=capture.url)[1]
    page = page_text(html, main=main)
    about = parse(capture.url, None, HTML[0], [html.encode("utf-8-sig")])
    problem = undecoded or page.problem or ("truncated" if capture.truncated else None)
    known = (payload_key(capture), capture.url, capture.domain, capture.time)
    row = TextRow(*known, about.title, about.description, page.language, page.text, problem)
    row.source, row.fingerprint = "html", fingerprint(row.text)
    return row


def meta_opt_outs(payload: Payload) -> str:
    """The column of that name for a page, without the cost of its text."""
    data = decode(payload.raw(), payload.content_encoding, MAX_DECODED_SIZE).data
    head = payload.head
    html = html_to_unicode(head.content_type if head else None, data, url=payload.capture.url)[1]
    return joined(declared(read_markup(html).metas))
