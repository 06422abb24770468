"""The media type of a body that came with no head, as in HTTP/0.9, from its first bytes."""

import re

TEXT, BINARY = "text/plain", "application/octet-stream"
TELLING = 9  # how many bytes are looked at, after any blank ones

_SIGNATURES = {
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"\x89PNG\r\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"%PDF-": "application/pdf",
    b"%!PS": "application/postscript",
    b"<?xml": "text/xml",
}
_TAG = re.compile(rb"(?:\xef\xbb\xbf)?<[!a-zA-Z]")
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")


def type_of_bytes(start: bytes) -> str:
    """A page, an image or a document if it opens as one, and otherwise TEXT or BINARY."""
    start = start.lstrip(b"\r\n \t")[:TELLING]
    for signature, mime in _SIGNATURES.items():
        if start.startswith(signature):
            return mime
    if _TAG.match(start):
        return "text/html"
    return BINARY if _CONTROL.search(start) else TEXT
