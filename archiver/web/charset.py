"""Which encoding a document is in, by the Encoding, HTML and CSS standards.

Encodings go by their WHATWG names, not all of which Python knows: `codec_of` gives the codec.
"""

import codecs
import re
from functools import lru_cache

import webencodings

_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16le"),
    (codecs.BOM_UTF16_BE, "utf-16be"),
)
_CHARSET = r"""charset\s*+=\s*+["']?\s*+([\w:.-]{1,40})"""
_HEADER = re.compile(r";\s*+" + _CHARSET, re.I | re.A)
_IN_CONTENT = re.compile(_CHARSET.encode(), re.I)
_META = re.compile(rb"<!--.*?(?:-->|\Z)|<meta[\s/]([^<>]*+)", re.I | re.S)
_ATTRIBUTE = re.compile(rb"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)|'([^']*+)|(\S*+))["']?)?""")
_XML = re.compile(rb"""\s*+<\?xml[^>]{0,200}?encoding\s*+=\s*+["']([\w:.-]{1,40})""")
_CSS = re.compile(rb'@charset "([\w:.-]{1,40})";')
# Browsers look at 1,024 bytes first, but start again if they meet a declaration later.
_PRESCAN = 1 << 16
_STEP = 1 << 20

# Python's cp1252 leaves five bytes undefined that the web maps to the same code points.
_WINDOWS_1252 = "".join(bytes([b]).decode("cp1252", "ignore") or chr(b) for b in range(256))


@lru_cache(maxsize=256)
def encoding_named(label: str) -> str | None:
    """The encoding that a label such as `latin1` stands for."""
    found = webencodings.lookup(label)
    # "replacement" would blank the page. Its links are better read as undeclared.
    return None if found is None or found.name == "replacement" else str(found.name)


@lru_cache(maxsize=64)
def codec_of(encoding: str) -> codecs.CodecInfo:
    name = encoding_named(encoding) or "utf-8"
    if name == "gbk":
        return codecs.lookup("gb18030")
    codec: codecs.CodecInfo = webencodings.lookup(name).codec_info
    return codec


def to_text(data: bytes, encoding: str) -> str:
    if encoding == "windows-1252":
        return data.decode("latin-1").translate(_WINDOWS_1252)
    return codec_of(encoding).decode(data, "replace")[0]


def decode_text(data: bytes, content_type: str | None, mime: str | None) -> tuple[str, str]:
    """The text that a browser would see, with no byte order mark, and its encoding."""
    encoding = sniff_encoding(data, content_type, mime)
    return to_text(data, encoding).removeprefix("\ufeff"), encoding


def sniff_encoding(data: bytes, content_type: str | None, mime: str | None) -> str:
    """A byte order mark, then the header, then the document's own word, then a guess."""
    for bom, name in _BOMS:
        if data.startswith(bom):
            return name
    header = _HEADER.search(content_type) if content_type else None
    if header and (sent := encoding_named(header[1])):
        return sent
    if data.startswith((b"<\0?\0", b"\0<\0?")):
        return "utf-16le" if data[0] else "utf-16be"
    declared = _declared(data, mime)
    if declared is None:
        return "utf-8" if _is_utf8(data) else "windows-1252"
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    if declared.startswith("utf-16"):
        return "utf-8"
    return "windows-1252" if declared == "x-user-defined" else declared


def _declared(data: bytes, mime: str | None) -> str | None:
    if mime in (None, "text/html") and (found := _from_meta(data)):
        return found
    match = (_CSS if mime == "text/css" else _XML).match(data)
    return encoding_named(match[1].decode()) if match else None


def _from_meta(data: bytes) -> str | None:
    for tag in _META.finditer(data, 0, _PRESCAN):
        if not tag[1]:
            continue
        pairs = reversed(_ATTRIBUTE.findall(tag[1].lower()))
        attributes = {name: b"".join(value) for name, *value in pairs}
        label = attributes.get(b"charset", b"").rstrip(b"/")
        if not label and attributes.get(b"http-equiv") == b"content-type":
            match = _IN_CONTENT.search(attributes.get(b"content", b""))
            label = match[1] if match else b""
        if label and (found := encoding_named(label[:60].decode("latin-1"))):
            return found
    return None


def _is_utf8(data: bytes) -> bool:
    """A last character that was cut short does not count against it."""
    if data.isascii():
        return True
    decoder = codecs.getincrementaldecoder("utf-8")()
    wide = False
    try:
        for start in range(0, len(data), _STEP):
            wide |= not decoder.decode(data[start : start + _STEP]).isascii()
    except UnicodeDecodeError:
        return False
    return wide
