"""Decodes a text file that a person made, however their editor or spreadsheet saved it."""

import codecs
import re

from archiver.errors import UsageError

_BOMS = (  # UTF-32's begins with UTF-16's
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet, a document or a zip file",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file",
    b"%PDF-": "a PDF",
    b"\x1f\x8b": "compressed with gzip",
    b"{\\rtf": "rich text (RTF)",
}
_BINARY = re.compile(r"[\x00-\x08\x0e-\x19]")
_LINE_BREAK = re.compile(r"\r{0,2}\n|\r")  # text mode on Windows can double the CR


def decode_file(data: bytes) -> str:
    """The text, with `\\n` line ends and no byte order marks. UsageError if it is no text."""
    for magic, what in _NOT_TEXT.items():
        if data.startswith(magic):
            raise UsageError(f"The file is {what}: save it as plain text or CSV.")
    encoding = _wide_encoding(data)
    if encoding is None:
        # Line by line, since a file that two programs added to can hold both encodings.
        text = "".join(map(_decode_line, data.splitlines(keepends=True)))
    else:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError as error:
            raise UsageError(
                f"The file is neither UTF-8 nor whole {encoding.upper()} "
                f"(see byte {error.start}): save it again as UTF-8."
            ) from None
    text = text.rstrip("\x00\x1a")  # padding, and the end-of-file mark of DOS
    # Files that were joined have a mark at each seam.
    text = _LINE_BREAK.sub("\n", text).replace("\n\ufeff", "\n")
    if binary := _BINARY.search(text):
        line = text.count("\n", 0, binary.start()) + 1
        raise UsageError(f"The file has binary data on line {line}: save it as plain text or CSV.")
    return text.lstrip("\ufeff")


def _wide_encoding(data: bytes) -> str | None:
    for marks, encoding in _BOMS:
        if data.startswith(marks):
            return encoding
    sample = data[:4096]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) // 8 and min(even, odd) * 4 < max(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _decode_line(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")
