"""Looks for words in every file below a folder, however the file is packed."""

import base64
import gzip
import io
import zlib
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from archiver.web.decompress import zstd


def _spellings(word):
    """The word, and what it becomes at each alignment in base 64, which the state uses."""
    yield word
    for skip in range(3):
        rest = word[skip:]
        yield base64.b64encode(rest[: len(rest) // 3 * 3])


def _unpacked(data):
    yield data
    if data.startswith(b"PAR1"):
        with suppress(pa.ArrowException):
            yield repr(pq.read_table(io.BytesIO(data)).to_pylist()).encode()
    elif data.startswith(b"\x1f\x8b"):
        with suppress(EOFError, OSError, zlib.error), gzip.open(io.BytesIO(data)) as file:
            pieces = [b""]
            while piece := file.read1():
                pieces = [pieces[-1][-100:], piece]
                yield b"".join(pieces)
    elif data.startswith(b"\x28\xb5\x2f\xfd"):
        yield zstd.decompress(data)


def holds(data, words):
    sought = [form for word in words for form in _spellings(word.encode())]
    return any(form in plain for plain in _unpacked(data) for form in sought)


def files_with(words, folder="."):
    """The files and folders that hold one of the words, or have it in their name."""
    return sorted(
        str(path)
        for path in Path(folder).rglob("*")
        if holds(path.name.encode(), words) or (path.is_file() and holds(path.read_bytes(), words))
    )
