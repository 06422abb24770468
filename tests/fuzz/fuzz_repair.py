"""Fuzzes tail repair with atheris: whatever follows a segment's whole exchanges, they are kept."""

import gzip
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["archiver"]):
    from archiver.warc.compose import payload_digest
    from archiver.warc.segment import Segment, repair
    from tests.support.archives import Page, exchange_of


def main(folder):
    segment = Segment(folder, "open", {}, 4)
    for number in range(2):
        exchange = exchange_of(Page(f"http://a.test/{number}", b"<title>Page</title>"))
        segment.write(exchange, payload_digest(exchange.body), {}, None)
    segment.seal()
    whole, path = segment.path.read_bytes(), folder / "torn.warc.gz"
    last = segment.rows[-1]
    record = gzip.decompress(whole[last.offset :])

    def check(data):
        """The tail is raw bytes, or a sound gzip member around a record that was changed."""
        given = atheris.FuzzedDataProvider(data)
        at, packed = given.ConsumeIntInRange(0, len(record)), given.ConsumeBool()
        tail = given.ConsumeBytes(len(data))
        if packed:
            tail = gzip.compress(record[:at] + tail + record[at + len(tail) :], 1)
        path.write_bytes(whole + tail)
        rows, size = repair(path, "raw/torn.warc.gz")
        assert [row.record_id for row in rows[:2]] == [row.record_id for row in segment.rows]
        assert size >= len(whole)
        assert path.read_bytes() == (whole + tail)[:size]
        assert repair(path, "raw/torn.warc.gz") == (rows, size)

    atheris.Setup(sys.argv, check)
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
