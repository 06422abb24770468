import gzip
import random
import zlib

import brotli
import pytest

from archiver.web.coding import DecodeError, decode, decode_stream
from archiver.web.decompress import zstd

TEXT = b"".join(b"<p>line %d</p>\n" % n for n in range(40_000))
CODERS = [
    ("gzip", lambda data: gzip.compress(data, 1)),
    ("X-Gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:], 1) + b"\0\0\n"),
    ("deflate", lambda data: zlib.compress(data, 1)),
    ("deflate", lambda data: zlib.compress(data, 1, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("br", lambda data: brotli.compress(data, quality=4) + b"\r\n" * bool(data)),
    ("zstd", lambda data: zstd.compress(data[:9]) + zstd.compress(data[9:])),
    ("gzip, identity,br", lambda data: brotli.compress(gzip.compress(data, 1), quality=1)),
]


def cut(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


@pytest.mark.parametrize(("coding", "encode"), CODERS)
@pytest.mark.parametrize(
    ("data", "size"),
    [(TEXT, 1 << 20), (TEXT[:3000], 1), (b"x", 1), (b"", 1), (random.Random(1).randbytes(5000), 7)],
    ids=["long", "bytewise", "short", "empty", "random"],
)
def test_round_trip(coding, encode, data, size):
    assert decode(cut(encode(data), size), coding, 1 << 20) == (data, None)


@pytest.mark.parametrize("coding", ["gzip", "deflate", "br", "zstd", "utf-8", ""])
@pytest.mark.parametrize(
    "data",
    [TEXT, b"<html>hi</html>", b"hello", b"body{color:red}", b'{"a":1}', b"\n\n<!doctype x>", b""],
    ids=lambda data: repr(data[:8]),
)
def test_a_coding_declared_over_plain_bytes(coding, data):
    assert decode([data], coding, 1 << 20) == (data, None)


@pytest.mark.parametrize(("coding", "encode"), CODERS)
def test_a_cut_stream_gives_what_it_has(coding, encode):
    whole = encode(TEXT)
    data, problem = decode([whole[: len(whole) * 3 // 4]], coding, 1 << 20)
    assert problem == "undecodable"
    assert len(data) > 100_000
    assert TEXT.startswith(data)


def test_a_wrong_checksum_loses_nothing():
    pieces = []
    with pytest.raises(DecodeError, match="gzip"):
        pieces.extend(decode_stream([gzip.compress(b"all of it")[:-8] + b"12345678"], "gzip"))
    assert b"".join(pieces) == b"all of it"


@pytest.mark.parametrize(("coding", "encode"), CODERS)
def test_a_bomb_comes_in_small_pieces(coding, encode):
    sizes = [len(piece) for piece in decode_stream([encode(bytes(8 << 20))], coding)]
    assert sum(sizes) == 8 << 20
    assert max(sizes) <= 1 << 20


@pytest.mark.parametrize(("size", "problem"), [(99, None), (100, None), (101, "decoded-size")])
def test_limit(size, problem):
    assert decode([gzip.compress(bytes(size))], "gzip", 100) == (bytes(min(size, 100)), problem)


def test_layers_that_decode_to_nothing_are_limited():
    bomb = gzip.compress(gzip.compress(b"") * 20_000)
    assert decode([bomb], "gzip, gzip", 100) == (b"", "decoded-size")
    assert decode([bomb], "gzip," * 5, 100) == (b"", "undecodable")


@pytest.mark.parametrize(("window", "expected"), [(24, (b"x", None)), (25, (b"", "undecodable"))])
def test_a_zstd_frame_cannot_ask_for_much_memory(window, expected):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: window})
    assert decode([compressor.compress(b"x") + compressor.flush()], "zstd", 100) == expected
