"""What both stores promise, the Delta tables in them included."""

import hashlib
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from archiver.archive.core import Archive
from archiver.catalog.days import rows_of_day
from archiver.catalog.swap import replace_days
from archiver.errors import MissingError, StoreError
from archiver.store.base import BusyError, ExistsError
from archiver.store.documents import read_document, update_document
from tests.support.mixed import add_day

HOLDER = """
import sys
from archiver.store.locate import open_store
with open_store(sys.argv[1]).lock("job"):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def store(anywhere):
    return anywhere.store


def put_file(store, key, data, sha256=None):
    path = Path(f"upload-{random.random()}")
    path.write_bytes(data)
    store.put_file(key, path, sha256 or hashlib.sha256(data).hexdigest())


@pytest.mark.parametrize("size", [0, 1000, 17 << 20])
def test_an_object_is_written_once(store, size):
    data = random.Random(1).randbytes(size)
    put_file(store, "raw/a", data)
    put_file(store, "raw/a", data)
    store.put_bytes("raw/a", data)
    with pytest.raises(ExistsError):
        put_file(store, "raw/a", data + b"x")
    with pytest.raises(ExistsError):
        store.put_bytes("raw/a", b"other")
    assert store.read("raw/a") == data
    assert (store.stat("raw/a").size, store.stat("raw/a").readable) == (size, True)


@pytest.mark.parametrize("size", [1000, 17 << 20])
def test_bytes_that_miss_their_checksum_never_appear(store, size):
    with pytest.raises(StoreError, match="changed on its way"):
        put_file(store, "raw/a", bytes(size), "0" * 64)
    assert store.stat("raw/a") is None


def test_ranges(store):
    data = bytes(range(100))
    store.put_bytes("a", data)
    for offset, length in [(0, 1), (10, 20), (99, 1), (90, 50), (100, 5), (200, 5), (5, 0)]:
        assert store.read("a", offset, length) == data[offset : offset + length]
    assert store.read("a", 40) == data[40:]


def test_what_is_missing(store):
    assert store.stat("raw/none") is store.load("none.json") is None
    assert [*store.list("raw/")] == []
    store.delete(["raw/none"])
    with pytest.raises(MissingError):
        store.read("raw/none")
    with pytest.raises(StoreError, match="outside"):
        store.read("../other")


def test_listing_and_deleting(store):
    names = ["p/a.b/1", "p/a/1", "p/a/é +%.gz", "p/ab", "p/b/c/d"]
    for name in [*reversed(names), "pp/other", "p/.hidden"]:
        store.put_bytes(name, name.encode())
    assert [(i.key, i.size) for i in store.list("p/")] == [(n, len(n.encode())) for n in names]
    store.delete(iter(names[1:4]))
    assert [info.key for info in store.list("p/")] == [names[0], names[4]]


def test_documents_change_only_from_the_version_that_was_read(store):
    assert not store.swap("d", b"0", '"no-such-tag"')
    assert store.swap("d", b"1", None)
    assert not store.swap("d", b"2", None)
    _, tag = store.load("d")
    assert store.swap("d", b"3", tag)
    assert not store.swap("d", b"4", tag)
    assert store.load("d")[0] == b"3"


def test_no_concurrent_update_is_lost(store):
    with ThreadPoolExecutor(4) as pool:
        [*pool.map(lambda n: update_document(store, "d", lambda d: [*(d or []), n]), range(12))]
    assert sorted(read_document(store, "d")) == [*range(12)]


def test_a_lock_has_one_holder(store):
    with store.lock("job") as confirm, store.lock("other"):
        with pytest.raises(BusyError), store.lock("job"):
            pass
        confirm()
    with store.lock("job"):
        pass


def test_a_killed_holder_frees_its_lock_at_once(store):
    command = [sys.executable, "-c", HOLDER, store.location]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        with pytest.raises(BusyError), store.lock("job"):
            pass
        holder.kill()
    with store.lock("job"):
        pass


def test_concurrent_commits_all_land(anywhere):
    def commit(day):
        return add_day(Archive.open(anywhere.store.location), day, {"a.test": 2})

    with ThreadPoolExecutor(3) as pool:
        written = [row for rows in pool.map(commit, range(3)) for row in rows]
    assert [*anywhere.catalog.rows('true ORDER BY "time"')] == written


def retitled(old, day):
    rows = old.rows(f"day = '{day}'")
    return [old.batch([replace(row, title=f"{row.title}+") for row in rows])]


def titles(archive):
    return sorted(row.title.count("+") for row in archive.catalog.rows())


def test_a_swap_keeps_what_is_appended_meanwhile(anywhere):
    day = add_day(anywhere, 0, {"a.test": 2})[0].day
    add_day(anywhere, 1, {"a.test": 1})

    def rewrite(old, day):
        add_day(anywhere, 0, {"before.test": 1})
        yield from retitled(old, day)
        add_day(anywhere, 0, {"after.test": 1})

    replace_days(anywhere.catalog, [day], rewrite)
    assert titles(anywhere) == [0, 0, 0, 1, 1]


def test_a_swap_that_loses_to_another_is_redone(anywhere):
    day, versions = add_day(anywhere, 0, {"a.test": 2})[0].day, []

    def rewrite(old, day):
        versions.append(old.delta().version())
        if len(versions) == 1:
            replace_days(anywhere.catalog, [day], retitled)
        return retitled(old, day)

    replace_days(anywhere.catalog, [day], rewrite)
    assert len(set(versions)) == 2
    assert titles(anywhere) == [2, 2]


def test_a_swap_that_fails_changes_nothing(anywhere):
    rows = add_day(anywhere, 0, {"a.test": 2}) + add_day(anywhere, 1, {"a.test": 1})
    with pytest.raises(ValueError, match="another day"):
        replace_days(
            anywhere.catalog,
            {row.day for row in rows},
            lambda old, _: rows_of_day(old, rows[0].day),
        )
    assert [*anywhere.catalog.rows('true ORDER BY "time"')] == rows
