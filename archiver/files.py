"""Files on the local disk: their text, durable writes, and locks."""

import fcntl
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

STDOUT = "the standard output"  # its name in an error
_LINE_BREAK = re.compile(r"\r{0,2}\n|\r")  # text mode on Windows can double the CR
_CELL = re.compile(rb"[^\r\n,;\t]*+[\r\n,;\t]*+")
_WIDE_URL = re.compile(rb"[./]\0{1,3}(?=[/a-z]\0)")  # as UTF-16 or UTF-32 spells a part of one
# Control characters, `://` in UTF-8 amid UTF-16, the start of a PDF or RTF file, or a byte order
# mark that shows as letters.
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x19\u2f2f\u2f3a\u3a2f]|^(?:%PDF-|\{\\rtf|ÿþ|þÿ|ï»¿)")


def text_of(data: bytes, sample_at: int = 0) -> str:
    """The text of bytes that name no encoding, and are in UTF-8, UTF-16, UTF-32 or Windows-1252.

    With no byte order mark, the width of a character shows only if the one at `sample_at` is Latin.
    """
    from resiliparse.parse.encoding import bytes_to_str

    return str(bytes_to_str(data, json.detect_encoding(data[sample_at:]), errors="replace"))


def lines_of(data: bytes) -> list[str]:
    """The lines of a file that a person saved, without the marks that editors leave."""
    if b"\0" in data.rstrip(b"\0") or data.isascii():
        url = _WIDE_URL.search(data)
        text = text_of(data, url.end() // 4 * 4 if url else 0)
    else:  # two programs may have written to it, one in UTF-8 and one in Windows-1252
        text = "".join(map(text_of, _CELL.findall(data)))
    text = text.rstrip("\x00\x1a")  # padding, and the end-of-file mark of DOS
    # Files that were joined have a byte order mark at each seam.
    return [line.lstrip("\ufeff") for line in _LINE_BREAK.split(text)]


def is_plain_text(line: str) -> bool:
    """False for a line of a binary file, or of one that is not in the encoding that it names."""
    return _NOT_TEXT.search(line) is None


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Gives this name to an OSError that has none, as that of a failed read or write has not."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and error.filename is None:
            error.filename = str(path)
        raise


def sync_folder(folder: Path) -> None:
    """A new or renamed file survives a power cut only once its folder is synced."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folders(folder: Path) -> None:
    if not folder.is_dir():
        make_folders(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def replace_file(path: Path, data: bytes) -> None:
    """Writes a file whole or not at all. One that exists keeps its permissions."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with naming(path), draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def uncache(descriptor: int, end: int = 0) -> None:
    """Lets a file, or its start, leave memory, so that a bulk job reuses a few pages and does not
    push out what others read."""
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(descriptor, 0, end, os.POSIX_FADV_DONTNEED)


def try_lock(path: Path) -> IO[bytes] | None:
    """An open file that holds the lock until it is closed or its process dies; None if taken."""
    file = path.open("a+b", buffering=0)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
