"""The search for erased words can fail: it finds them however a file packs them."""

import base64
import gzip
import io
import random
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from archiver.web.decompress import zstd
from tests.support.traces import files_with

NOISE = random.Random(0).randbytes(20_000)


def parquet(data):
    file = io.BytesIO()
    pq.write_table(pa.table({"text": [data]}), file, compression="brotli", write_statistics=False)
    return file.getvalue()


PACKINGS = {
    "base 64": lambda data: base64.b64encode(b"x" + data),
    "a later gzip member": lambda data: gzip.compress(NOISE) + gzip.compress(data),
    "a torn gzip member": lambda data: gzip.compress(data + NOISE)[:-5000],
    "a later zstd frame": lambda data: zstd.compress(NOISE) + zstd.compress(data),
    "a gzipped page in a record": lambda data: zstd.compress(b"WARC/1.1" + gzip.compress(data)),
    "zlib within a file": lambda data: NOISE + zlib.compress(data) + NOISE,
    "Parquet": parquet,
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_packed_word_is_found(packing):
    for word in ("marmalade", "porridge"):
        Path(f"{len(word)}.bin").write_bytes(PACKINGS[packing](f"ma arm {word} ".encode() * 50))
    assert files_with(["marmalade"]) == ["9.bin"]
