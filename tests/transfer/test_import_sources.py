"""Finding the records of a file, whole or damaged. Nothing altered or nested may come out."""

import gzip
import io
import random
import re
import zipfile
from itertools import accumulate, product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archiver.transfer.importing.sources import SourceReader
from archiver.warc.reader import zstd
from tests.support.foreign import http, members, record, response, text, with_length, write

RECORDS = [response(f"http://a.test/{n}", text(n)) for n in range(8)]
PLAIN = b"".join(RECORDS)
MEMBERS = [members([record]) for record in RECORDS]
NESTED = [response(f"http://forged.test/{n}", text(n, 200)) for n in range(3)]


def read(data):
    damage = []
    files = SourceReader(Path(), damage.append).files(write("source", data))
    found = [b"".join(record.serialized()) for _, records in files for record in records]
    return found, [error.offset for error in damage]


def zipped(files, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as package:
        for name, content in files.items():
            package.writestr(name, content)
    return data.getvalue()


def blocks(size):
    return members(PLAIN[at : at + size] for at in range(0, len(PLAIN), size))


def flipped(data, *places):
    data = bytearray(data)
    for at in places:
        data[at] ^= 0x10
    return bytes(data)


def starts(pieces):
    return [0, *accumulate(map(len, pieces))]


WRAPPINGS = {
    "plain": PLAIN,
    "a member a record": b"".join(MEMBERS),
    "one member": gzip.compress(PLAIN),
    "tiny blocks": blocks(7),
    "large blocks": blocks(5000),
    "endings apart": members(part for r in RECORDS for part in (r[:-4], b"", r[-4:])),
    "gzipped twice": gzip.compress(b"".join(MEMBERS)),
    "zstd": zstd.compress(PLAIN[: len(RECORDS[0])]) + zstd.compress(PLAIN[len(RECORDS[0]) :]),
    "zstd with frames to skip": b"".join(b"P*M\x18\2\0\0\0ab" + zstd.compress(r) for r in RECORDS),
    "short endings": b"".join(r[:-2] for r in RECORDS),
    "long endings": b"\r\n" + b"".join(r + b"\r\n\r\n" for r in RECORDS),
    "wacz": zipped(
        {
            "archive/a.warc.gz": b"".join(MEMBERS[:3]),
            "indexes/index.cdx.gz": gzip.compress(b"x"),
            "archive/b.warc": b"".join(RECORDS[3:]),
        }
    ),
    "wacz in a deflated zip": zipped({"a.wacz": zipped({"a.warc": PLAIN})}, zipfile.ZIP_DEFLATED),
}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_every_wrapping_gives_the_same_records(name):
    assert read(WRAPPINGS[name]) == (RECORDS, [])


@pytest.mark.parametrize("pieces", [RECORDS, MEMBERS], ids=["plain", "gzip"])
def test_a_cut_file_gives_what_came_before_and_names_the_offset(pieces):
    at = starts(pieces)
    for n in range(1, 8):
        for into in (3, 50, len(pieces[n]) - 40):
            assert read(b"".join(pieces)[: at[n] + into]) == (RECORDS[:n], [at[n]])


def test_a_cut_whole_file_gzip_gives_what_came_before():
    data = gzip.compress(PLAIN)
    assert read(data[: len(data) * 7 // 10]) == (RECORDS[:5], [0])


@pytest.mark.parametrize("pieces", [RECORDS, MEMBERS], ids=["plain", "gzip"])
@pytest.mark.parametrize("into", [5, 60, 900])
def test_a_file_that_was_written_on_after_a_crash(pieces, into):
    data = b"".join([*pieces[:3], pieces[3][:into], *pieces[4:]])
    assert read(data) == (RECORDS[:3] + RECORDS[4:], [starts(pieces)[3]])


@pytest.mark.parametrize("pieces", [RECORDS, MEMBERS], ids=["plain", "gzip"])
def test_junk_between_records_and_at_the_start(pieces):
    data = b"".join([b"\0" * 99, *pieces[:3], b"junk" * 50, *pieces[3:]])
    found, damage = read(data)
    assert found[-5:] == RECORDS[3:] and all(record in RECORDS for record in found)
    assert damage[0] == 0


def test_a_flipped_bit_costs_one_member():
    data, at = b"".join(MEMBERS), starts(MEMBERS)
    for n in (0, 4, 7):
        for place in [*range(at[n], at[n + 1], 61), at[n + 1] - 1, at[n + 1] - 6]:
            found, damage = read(flipped(data, place))
            if damage:
                assert damage == [at[n]]
                assert found in (RECORDS[:n] + RECORDS[n + 1 :], RECORDS)
            else:  # a gzip header has bytes that mean nothing
                assert found == RECORDS


def test_records_between_two_damaged_members_come_out():
    at = starts(MEMBERS)
    found, damage = read(flipped(b"".join(MEMBERS), at[1] + 900, at[5] + 900))
    assert (found, damage) == ([RECORDS[n] for n in (0, 2, 3, 4, 6, 7)], [at[1], at[5]])


@pytest.mark.parametrize("change", [-500, 500, 10**7])
@pytest.mark.parametrize("wrap", [b"".join, members, lambda r: gzip.compress(b"".join(r))])
def test_a_wrong_length_costs_at_most_one_record(wrap, change):
    found, damage = read(wrap([*RECORDS[:2], with_length(RECORDS[2], change), *RECORDS[3:]]))
    if wrap is members and change < 0:  # the end of its member shows where it ends
        assert [re.sub(rb"Archiver-Repaired: .*\n", b"", record) for record in found] == RECORDS
        assert damage == []
    else:
        assert found == RECORDS[:2] + RECORDS[3:] and len(damage) == 1


def with_witness(witness, body):
    """A record in which only this shows how long the block is."""
    url, block = "http://a.test/odd", http(body, f"Content-Length: {len(body)}")
    if witness == "block digest":
        return record("response", url, http(body))
    if witness == "payload digest":
        return response(url, body, Block_Digest=None)
    return record("response", url, block, Block_Digest=None)


@pytest.mark.parametrize("witness", ["block digest", "payload digest", "HTTP length"])
@pytest.mark.parametrize("wrap", [b"".join, members, lambda r: gzip.compress(b"".join(r))])
def test_a_length_that_is_a_few_bytes_out_alters_no_payload(wrap, witness):
    bodies = b"text", b"text\r\n", b"text\n", b"text\r\n\r\n"
    for body, change, later in product(bodies, [-4, -2, -1, 1, 2, 4, 6], [RECORDS[1:2], []]):
        right = with_witness(witness, body)
        found, damage = read(wrap([RECORDS[0], with_length(right, change), *later]))
        assert b"Archiver-Repaired: the length was given as" in found[1]
        found[1] = re.sub(rb"Archiver-Repaired: .*\n", b"", found[1])
        assert (found, damage) == ([RECORDS[0], right, *later], [])


@pytest.mark.parametrize("witness", ["block digest", "payload digest", "HTTP length"])
@pytest.mark.parametrize("ending", [b"", b"\r\n", b"\r\n\r\n\r\n"])
@pytest.mark.parametrize("wrap", [b"".join, members])
def test_a_right_length_holds_before_an_odd_ending(wrap, ending, witness):
    right = with_witness(witness, b"text\r\n\r\n")
    assert read(wrap([right[:-4] + ending, RECORDS[0]])) == ([right, RECORDS[0]], [])


def dictionary_file(pack):
    samples = [response(f"http://forged.test/{n}", text(n % 9, 200)) for n in range(300)]
    dictionary = zstd.train_dict(samples, 4096)
    assert b"WARC/1.0" in dictionary.dict_content
    content = pack(dictionary.dict_content)
    frames = [zstd.compress(record, zstd_dict=dictionary) for record in RECORDS]
    return [b"\x5d\x2a\x4d\x18" + len(content).to_bytes(4, "little") + content, *frames]


@pytest.mark.parametrize("pack", [bytes, zstd.compress], ids=["plain", "compressed"])
def test_zstd_with_a_dictionary(pack):
    pieces = dictionary_file(pack)
    data, at = b"".join(pieces), starts(pieces)
    assert read(data) == (RECORDS, [])
    assert read(data[: at[4] + 50]) == (RECORDS[:3], [at[4]])
    assert read(data[: at[1] - 50]) == ([], [0])
    for place in range(4, 24):
        found, damage = read(flipped(data, place))
        assert set(found) <= set(RECORDS) and (damage or found == RECORDS)


def test_a_corrupt_whole_file_gzip_gives_only_true_records():
    data, given_up = gzip.compress(PLAIN), 0
    for place in range(100, len(data), 293):
        found, damage = read(flipped(data, place))
        assert found == RECORDS[: len(found)] and damage == [0]
        given_up += len(found)
    assert given_up > 2 * len(data) // 293


def test_blocks_after_a_corrupt_one_are_used():
    data = blocks(2000)
    found, damage = read(flipped(data, len(data) // 2))
    assert len(found) >= 6 and set(found) < set(RECORDS) and len(damage) == 1


@pytest.mark.parametrize("wrap", [b"".join, lambda r: members(r, level=0)], ids=["plain", "gzip"])
def test_a_warc_inside_a_damaged_record_is_not_taken_for_records(wrap):
    holder = response("http://a.test/inner.warc", wrap(NESTED))
    data, at = wrap([RECORDS[0], holder, *RECORDS[1:]]), len(wrap(RECORDS[:1]))
    assert read(flipped(data, at)) == (RECORDS, [at])
    inner = data.index(wrap(NESTED))
    ends = [inner + len(wrap(NESTED[:count])) - back for count in (1, 2) for back in range(5)]
    for cut in [*range(at + 1, at + len(holder) - 4, 41), *ends]:
        assert read(data[:cut])[0] == RECORDS[:1]


def test_a_cut_wacz_gives_up_its_records():
    data = zipped({"datapackage.json": "{}", "archive/data.warc.gz": b"".join(MEMBERS)})
    found, damage = read(data[: data.index(MEMBERS[6]) + 100])
    assert found == RECORDS[:6] and len(damage) == 2
    hole = data.index(MEMBERS[6]) + 100
    assert read(data[:hole] + data[hole + 500 :])[0][:6] == RECORDS[:6]
    assert read(flipped(data, data.index(MEMBERS[6]) + 900))[0] == RECORDS[:6] + RECORDS[7:]


def test_no_damage_to_a_gzipped_file_lets_an_altered_record_through():
    data, at = b"".join(MEMBERS), starts(MEMBERS)

    @settings(derandomize=True, deadline=None, max_examples=200, database=None)
    @given(st.integers(0, len(data) - 1), st.integers(1, 3000), st.integers(0, 3000), st.booleans())
    def check(start, removed, added, zeros):
        junk = bytes(added) if zeros else random.Random(start).randbytes(added)
        found, _ = read(data[:start] + junk + data[start + removed :])
        untouched = [
            record
            for n, record in enumerate(RECORDS)
            if at[n + 1] <= start or at[n] >= start + removed
        ]
        assert set(untouched) <= set(found) <= set(RECORDS)

    check()
