"""Decides which format a response is read as, from its type, its name and its first bytes.

Servers often give the wrong type, so a name or the reason for the fetch can also have a body read.
"""

import re
from enum import Enum, auto

from w3lib.encoding import html_to_unicode

from archiver.web.links import Kind


class Format(Enum):
    """A format that holds links."""

    HTML = auto()  # XHTML too
    SVG = auto()
    CSS = auto()
    SCRIPT = auto()
    JSON = auto()
    HLS = auto()
    DASH = auto()
    XML = auto()
    SITEMAP = auto()  # in XML or as text, which only its first bytes tell
    URI_LIST = auto()
    TEXT_SITEMAP = auto()
    UNKNOWN = auto()  # the server named no type


_HTML = "text/html"
_BY_TYPE: dict[str | None, Format] = {
    _HTML: Format.HTML,
    "application/xhtml+xml": Format.HTML,
    "image/svg+xml": Format.SVG,
    "text/css": Format.CSS,
    "text/uri-list": Format.URI_LIST,
    "application/manifest+json": Format.JSON,
    "application/feed+json": Format.JSON,
    "application/dash+xml": Format.DASH,
    "application/vnd.apple.mpegurl": Format.HLS,
    **{f"{top}/{x}mpegurl": Format.HLS for top in ("application", "audio") for x in ("", "x-")},
    **{
        f"{top}/{name}": Format.SCRIPT
        for top in ("application", "text")
        for name in ("javascript", "x-javascript", "ecmascript")
    },
    **dict.fromkeys((None, "unknown/unknown", "application/unknown", "*/*"), Format.UNKNOWN),
}
_BY_NAME = {
    Format.HLS: r"\.m3u8?",
    Format.DASH: r"\.mpd",
    Format.JSON: r"\.webmanifest|(?:manifest|feed)[\w.-]{0,40}\.json",
    Format.XML: r"\.(?:xml|rss|atom|rdf)|^(?:feed|rss|atom)",
}
_NAMED = re.compile("|".join(f"(?P<{f.name}>{end})$" for f, end in _BY_NAME.items()))
_SITEMAP_NAME = re.compile(r"sitemap[^/]*$|\.xml\.gz$")
_PLAINLY_MEDIA = ("image/", "font/")

_LISTS = ("urlset", "sitemapindex", "rss", "feed", "rdf", "channel")
_ROOT = re.compile(
    r"(?>[^<]++|<!--.*?-->|<[?!](?!--)[^<>]*+>?)*+<(?:[\w.-]++:)?([a-zA-Z][\w.-]*+)", re.S
)
_OPENS_AS_HTML = re.compile(rb"(?>\s++|<[?!](?!--)[^<>]*+>)*+<html[\s>]", re.I)
_LATE_ROOT = re.compile(r"<(urlset|sitemapindex|rss|feed|rdf(?=:RDF))[\s>:]")
# The MIME Sniffing standard's list, and the tags that pages with no `html` tag also begin with.
_LOOKS_LIKE_HTML = re.compile(
    r"\s*+<(?:!--|(?:!doctype\s++html|html|head|script|iframe|h1|div|font|table|a|style|title|b"
    r"|body|br|p|meta|link|img|frameset)[\s/>])",
    re.I,
)


def expected_format(mime: str | None, url: str, kind: Kind) -> Format | None:
    """What a body may be, before any of it is seen. None if it need not be read."""
    if kind == Kind.SITEMAP:
        return Format.SITEMAP
    if mime == _HTML and kind != Kind.EMBED:
        return Format.HTML
    name = url.partition("?")[0].rpartition("/")[2][-200:].lower()
    if kind != Kind.EMBED and _SITEMAP_NAME.search(name):
        return Format.SITEMAP
    by_type = _BY_TYPE.get(mime)
    if by_type not in (None, Format.UNKNOWN, Format.HTML):
        return by_type
    if kind == Kind.EMBED and name.endswith(".css"):
        return Format.CSS
    if by_type is Format.HTML or (mime or "").startswith(_PLAINLY_MEDIA):
        return by_type
    if kind == Kind.EMBED and name.endswith((".js", ".mjs")):
        return Format.SCRIPT
    if (named := _NAMED.search(name)) and named.lastgroup:
        return Format[named.lastgroup]
    if mime == "application/json" and kind == Kind.EMBED:  # a manifest under another name
        return Format.JSON
    return Format.XML if _is_xml(mime) else by_type


def sniff(
    start: bytes, content_type: str | None, mime: str | None, expected: Format
) -> tuple[Format | None, str]:
    """The format of a body that begins so, and the name of its root element if it has one."""
    if expected is _BY_TYPE.get(mime) and mime != _HTML and expected is not Format.UNKNOWN:
        return expected, ""
    if expected is Format.HTML and _OPENS_AS_HTML.match(start):  # which spares decoding it
        return expected, "html"
    encoding, text = html_to_unicode(content_type, start)
    text = (start.decode("latin-1") if encoding == "replacement" else text).lstrip()
    match = _ROOT.match(text)
    root = match[1].lower() if match else ""
    is_markup = text.startswith("<")
    if text.startswith("#EXTM3U"):
        return Format.HLS, ""
    if expected in (Format.CSS, Format.SCRIPT, Format.JSON) and not is_markup:
        return expected, ""
    if root in _LISTS:  # scripts that write these often leave the type as text/html
        return Format.XML, root
    if root == "mpd":
        return Format.DASH, root
    if expected is Format.SITEMAP and not root:  # a list, or XML that begins with a long comment
        return (Format.XML, "urlset") if is_markup else (Format.TEXT_SITEMAP, "")
    # Such a script may print a warning first.
    may_be_late = expected in (Format.SITEMAP, Format.XML) or (root != "html" and "<?xml" in text)
    if may_be_late and (late := _LATE_ROOT.search(text)):
        return Format.XML, late[1]
    if expected is Format.SITEMAP and "<loc>" in text:
        return Format.XML, "urlset"
    if _BY_TYPE.get(mime) is Format.HTML:
        return Format.HTML, root
    if is_markup and root in ("html", "svg") and (_is_xml(mime) or text.startswith("<?xml")):
        return (Format.SVG if root == "svg" else Format.HTML), root
    if _BY_TYPE.get(mime) is Format.UNKNOWN and _LOOKS_LIKE_HTML.match(text):
        return Format.HTML, root
    return (Format.XML if is_markup else None), root


def _is_xml(mime: str | None) -> bool:
    return mime is not None and mime.endswith(("/xml", "+xml"))
