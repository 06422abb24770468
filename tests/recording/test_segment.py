import os
import random
from uuid import UUID

from archiver.exchange import Body, Exchange
from archiver.times import now
from archiver.warc.compose import new_record_id, payload_digest
from archiver.warc.ids import new_object_id
from archiver.warc.segment import Segment, repair


def test_a_record_id_is_a_random_uuid():
    ids = {new_record_id() for _ in range(200)}
    assert len(ids) == 200
    for text in ids:
        parsed = UUID(text.strip("<>"))
        assert (f"<{parsed.urn}>", parsed.version) == (text, 4)


def test_a_segment_goes_to_the_disk_as_it_grows(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_size >> 20))
    segment = Segment(tmp_path, new_object_id(), {}, 4)
    body = Body.of(random.Random(0).randbytes(1 << 20))
    for number in range(17):
        exchange = Exchange(f"ftp://a.test/{number}", now(), body, "image/png")
        segment.write(exchange, payload_digest(body), {}, None)
    segment.seal()
    assert synced == [8, 16, 17]
    assert len(repair(segment.path, segment.key)[0]) == 17
