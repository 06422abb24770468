"""A fingerprint of a text, by which near-duplicates are found without comparing the texts.

It is a MinHash with one permutation. Each run of four words is hashed to a place on a circle, and
the fingerprint notes the first hash after each of 120 evenly spaced points. Two texts agree at a
point about as often as a run that is in either is in both.

Fingerprints are stored, so what they are made of must never change. They depend on CRC-32 and on
the patterns here, and on no library or table of Unicode that has versions.
"""

import re
import struct
from collections.abc import Iterator
from operator import eq
from zlib import crc32

import numpy
from numpy.typing import NDArray

NEAR = 0.75  # the least similarity of near-duplicates

_RUN = 4  # words
_POINTS = numpy.array([number * (1 << 32) // 120 for number in range(120)], numpy.uint32)
_PACKED = struct.Struct(f"<{len(_POINTS)}H")
_BANDS = 20
_STRETCH = 1 << 18  # characters whose words are in memory at once
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words, so each of their
# characters counts as one.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
    "\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef])"
)


def _words(text: str) -> list[bytes]:
    if not text.isascii():
        text = " ".join(_UNSPACED.split(text))
    return text.encode("utf-8", "replace").lower().split()


def _hashes(text: str) -> Iterator[NDArray[numpy.uint32]]:
    """The hashes of the runs in each stretch of the text."""
    for start in range(0, len(text), _STRETCH):
        if words := _words(text[start : start + _STRETCH]):
            runs = zip(*(words[skip:] for skip in range(min(_RUN, len(words)))), strict=False)
            yield numpy.fromiter(map(crc32, map(b" ".join, runs)), numpy.uint32)


def fingerprint(text: str) -> bytes | None:
    """240 bytes, or None if the text has no words. Spacing and the case of A to Z do not count."""
    nearest = numpy.empty(0, numpy.uint32)
    for stretch in _hashes(text):
        hashes = numpy.sort(numpy.concatenate([stretch, nearest]))
        nearest = hashes.take(hashes.searchsorted(_POINTS), mode="wrap")  # the circle closes
    return nearest.astype("<u2").tobytes() or None  # the low half of each


def similarity(first: bytes, second: bytes) -> float:
    """An estimate, from 0 to 1, of the share of their runs of words that two texts both have."""
    agreed: int = sum(map(eq, _PACKED.unpack(first), _PACKED.unpack(second)))
    return agreed / len(_POINTS)


def bands(of: bytes) -> list[bytes]:
    """20 keys to file a fingerprint under, so that only those with a key in common are compared.

    Texts whose similarity is 0.75 share one 98 times in 100, and those at 0.3 once in 70.
    """
    # Neighbouring points often see the same hash, so a band takes points that lie far apart.
    values = memoryview(of).cast("H")
    return [bytes([band]) + values[band::_BANDS].tobytes() for band in range(_BANDS)]
