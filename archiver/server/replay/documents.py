"""A page, a style sheet or an XML file, rewritten for replay with no origin of its own.

A browser gets it in the encoding that it had, with no label but the site's. So the browser decides
as it did then, and style sheets and scripts inherit their page's. A program gets UTF-8.
"""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from html import escape

from w3lib.encoding import html_to_unicode, resolve_encoding

from archiver.archive.choice import redirect_target
from archiver.archive.matching import Match, Matcher, Wanted, crawl_mark
from archiver.capture import HTML, Capture
from archiver.errors import MissingError
from archiver.server.replay.banner import banner_of, render_banner
from archiver.server.replay.content import Content
from archiver.server.replay.rewrite import FRAMED, SHEET, Rewriter
from archiver.web.css import decode_sheet

PDF = "application/pdf"

_NOSCRIPT = re.compile(r"(</?no)(script)", re.I)
_UNDECODED = re.compile("[\udc80-\udcff]")
_MOST_FRAMES = 20  # that are looked up, to see whether they hold a PDF file
_MOST_HOPS = 5
_LONGEST_ERROR = 1 << 20


@dataclass
class Document:
    text: str
    mime: str
    codec: str | None  # the one that it came in, if it is to be sent in that

    def encoded(self) -> bytes:
        """The text in its own encoding, or else in UTF-8."""
        if self.codec is None:
            return self.text.encode("utf-8", "replace")
        return self.text.encode(self.codec, "archiver.as_it_was")


def _as_it_was(error: UnicodeError) -> tuple[bytes, int]:
    """A byte that could not be decoded goes back. Any other character came from a reference."""
    assert isinstance(error, UnicodeEncodeError)
    pieces = (
        bytes([ord(c) - 0xDC00]) if _UNDECODED.match(c) else b"&#%d;" % ord(c)
        for c in error.object[error.start : error.end]
    )
    return b"".join(pieces), error.end


codecs.register_error("archiver.as_it_was", _as_it_was)


def _reversible(data: bytes, encoding: str, mime: str) -> Document | None:
    """None where a browser that chose another encoding could see tags that were not rewritten.

    That is so in UTF-16 and ISO-2022-JP, where a byte such as `<` can be a part of a letter.
    """
    codec = resolve_encoding(encoding) or ""
    if codec.startswith("utf-16") or b"\0" in data[:4] or b"\x1b" in data:
        return None
    with suppress(LookupError, UnicodeError):
        return Document(data.decode(codec, "surrogateescape"), mime, codec)
    return None


def rewritten(
    rewriter: Rewriter, data: bytes, mime: str, content_type: str | None, mode: str
) -> Document:
    """The file with its URLs rewritten. XHTML becomes HTML. `mode` is that of its address."""
    if mime == "text/css":
        of_page = mode.removeprefix(SHEET) if mode.startswith(SHEET) else "utf-8"
        text, encoding = decode_sheet(data, content_type, of_page)
    else:
        encoding, text = html_to_unicode(content_type, data, url=rewriter.base)
    document = Document(text, HTML[0] if mime in HTML else mime, None)
    if rewriter.for_browser and mime in ("text/css", HTML[0]):
        document = _reversible(data, encoding, mime) or document
    if mime == "text/css":
        rewriter.sheet_encoding = encoding
        document.text = rewriter.css(document.text)
    elif mime in HTML:
        rewriter.encoding = rewriter.sheet_encoding = encoding
        document.text = rewriter.markup(document.text, xhtml=mime != HTML[0])
    else:
        document.text = rewriter.markup(document.text, xml=True)
    return document


def with_banner(html: str, match: Match, seen: Rewriter, switch: tuple[str, str] | None) -> str:
    """A page that `seen` has rewritten, with the banner unless it is inside another."""
    if seen.mode == FRAMED:
        return html
    scripts_off = seen.has_scripts and not seen.scripts
    banner = replace(
        banner_of(match), forwards_to=seen.forwards_to, scripts_off=scripts_off, switch=switch
    )
    end = html.rfind("</body")
    # Inside a comment that is never closed, nobody would see it.
    if end < 0 or html.rfind("<!--", 0, end) > html.rfind("-->", 0, end):
        end = len(html)
    return html[:end] + render_banner(banner) + html[end:]


def error_as_page(content: Content, mime: str) -> bytes:
    """An error that came as text or JSON, as a page, which can have a banner."""
    text = ""
    if content.head and mime.startswith(("text/", "application/")):
        text = html_to_unicode(content.head.content_type, content.body.part(0, _LONGEST_ERROR))[1]
    return f'<!doctype html><pre style="white-space: pre-wrap">{escape(text)}</pre>'.encode()


def breaks_in_sandbox(page: Capture, seen: Rewriter, matcher: Matcher) -> bool:
    """In a sandbox, no frame can show a PDF file, and no frame can send another to a page."""
    frames = [*dict.fromkeys(seen.frames)][:_MOST_FRAMES]
    return seen.steers_frames or any(_is_pdf(url, page, matcher) for url in frames)


def _is_pdf(url: str | None, page: Capture, matcher: Matcher) -> bool:
    with suppress(MissingError):
        for _ in range(_MOST_HOPS):
            match = url and matcher.match(Wanted(url, page.time, crawl=crawl_mark(page)))
            if not match:
                break
            found = match.capture
            if not found.location:
                return found.mime == PDF or found.url.partition("?")[0].endswith(".pdf")
            url = redirect_target(found.url, found.location)
    return False


def showing_noscript(html: str) -> str:
    """Outside a sandbox a browser hides `noscript`, even if the policy lets no script run."""
    return _NOSCRIPT.sub(r"\1-\2", html)
