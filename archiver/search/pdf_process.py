"""The program that reads PDF files for `pdf.py`. It is run by its path, and stands alone.

Its arguments are a file's descriptor, and the limits in CPU seconds, bytes and characters. For each
line on its input it reads that file, and prints a line of JSON for each page and one to end with.
"""

import ctypes
import json
import os
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any, BinaryIO

import pypdfium2
from pypdfium2 import raw

_LOCKED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
_LONGEST_URL = 8192
_LINKS_A_PAGE = 2000


def _say(message: dict[str, Any]) -> None:
    print(json.dumps(message), flush=True)


def _links(document: Any, page: Any, text: Any) -> Iterator[tuple[str, str]]:
    """Each link's URL, and the text that it covers."""
    at, link, box = ctypes.c_int(0), raw.FPDF_LINK(), raw.FS_RECTF()
    url = ctypes.create_string_buffer(_LONGEST_URL)
    while at.value < _LINKS_A_PAGE and raw.FPDFLink_Enumerate(page, at, link):
        action = raw.FPDFLink_GetAction(link)
        if action and 1 < raw.FPDFAction_GetURIPath(document, action, url, len(url)) <= len(url):
            anchor = ""
            if raw.FPDFLink_GetAnnotRect(link, box):
                bottom, top = sorted((box.bottom, box.top))
                anchor = text.get_text_bounded(box.left, bottom, box.right, top)
            yield url.value.decode("utf-8", "replace"), anchor[:4096]


def _read(file: BinaryIO, characters: int) -> str | None:
    """Prints what the file holds, and gives its problem."""
    try:
        document = pypdfium2.PdfDocument(file)
    except pypdfium2.PdfiumError as error:
        return "encrypted" if error.err_code in _LOCKED else "damaged"
    problem = None
    with closing(document):
        for name in ("Title", "Subject"):
            with suppress(UnicodeError):
                _say({name.lower(): document.get_metadata_value(name)[:65536]})
        for number in range(len(document)):
            try:
                with closing(document[number]) as page, closing(page.get_textpage()) as text:
                    words = text.get_text_range()
                    _say({"text": words[:characters], "links": [*_links(document, page, text)]})
            except pypdfium2.PdfiumError:
                problem = "damaged"
                continue
            characters -= len(words)
            if characters < 0:
                return "decoded-size"
    return problem


def main(descriptor: int, seconds: float, memory: int, characters: int) -> None:
    """Ends with its input, or by a signal at a limit: PDFium cannot be interrupted."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    _say({"ready": True})
    for _ in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            try:
                problem = _read(file, characters)
            except MemoryError:
                os.abort()  # as PDFium does
        _say({"problem": problem})


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
