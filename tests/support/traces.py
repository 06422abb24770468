"""Looks for words in every file below a folder, however the file is packed."""

import base64
import io
import re
import zlib
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from archiver.web.decompress import zstd

_ZSTD = b"\x28\xb5\x2f\xfd"
_STREAM = re.compile(b"|".join([rb"\x1f\x8b\x08", rb"\x78[\x01\x5e\x9c\xda]", re.escape(_ZSTD)]))
_STEP = 4096


def _spellings(word):
    """The word, and what it becomes at each alignment in base 64, which the state uses."""
    yield word
    for skip in range(3):
        rest = word[skip:]
        yield base64.b64encode(rest[: len(rest) // 3 * 3])


def _streams(data):
    """What each gzip member, zlib stream or zstd frame in the data holds, wherever it begins."""
    position = 0
    while found := _STREAM.search(data, position):
        position = found.end()
        is_zstd = found[0] == _ZSTD
        unpacker = zstd.ZstdDecompressor() if is_zstd else zlib.decompressobj(zlib.MAX_WBITS | 32)
        pieces, at = [], found.start()
        with suppress(zlib.error, zstd.ZstdError):  # a torn stream still gives its beginning
            while at < len(data) and not unpacker.eof:
                pieces.append(unpacker.decompress(data[at : at + _STEP]))
                at = min(at + _STEP, len(data))
        if unpacker.eof:
            position = at - len(unpacker.unused_data)
        yield b"".join(pieces)


def _unpacked(data):
    """The data and all that is packed in it, such as a gzipped page in a gzipped record."""
    yield data
    if data.startswith(b"PAR1"):
        with suppress(pa.ArrowException):
            yield repr(pq.read_table(io.BytesIO(data)).to_pylist()).encode()
    for inner in _streams(data):
        yield from _unpacked(inner)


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
