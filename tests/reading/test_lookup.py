import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from archiver.archive.blocks import add_block, lift_block
from archiver.archive.lookup import LAST, Lookup, index_path
from archiver.archive.reader import ArchiveReader
from archiver.catalog.captures import Query
from archiver.config.settings import Settings
from tests.support.archives import Page, add_segment
from tests.support.cli import run, wait_for
from tests.support.serving import Served

URL = "https://example.org/"


def fill(archive, day=1):
    time = datetime(2026, 1, day, 1, 2, 3, 456, tzinfo=UTC)
    pages = [Page(f"{URL}{name}", name.encode(), time) for name in ("", "b", "a", "a/b", "%C3")]
    first = add_segment(archive, pages)[0]
    add_segment(archive, [Page(URL, b"", time.replace(hour=5), original=first)])


def caught_up(lookup):
    wait_for(lambda: lookup.refresh() or lookup.indexed)
    return lookup


def everything(lookup, **options):
    return [*lookup.between("", LAST, **options)]


def test_the_index_and_the_catalog_give_the_same_rows(archive):
    fill(archive, 2)
    fill(archive, 1)
    rows = [*archive.catalog.find(Query())]
    for lookup in (
        caught_up(Lookup(archive, Settings())),
        Lookup(archive, Settings(lookup_index=False)),
    ):
        assert everything(lookup) == rows
        assert everything(lookup, reverse=True) == rows[::-1]
        assert ArchiveReader(archive, lookup=lookup).history(f"{URL}a") == [
            row for row in rows if row.url == f"{URL}a"
        ]


def test_a_rearrange_replaces_the_rows_of_the_index(archive):
    fill(archive)
    lookup = caught_up(Lookup(archive, Settings()))
    run("rearrange", "--all")
    rows = [*archive.catalog.find(Query())]
    assert all(row.object.startswith("packs/") for row in rows)
    assert everything(caught_up(lookup)) == rows
    with closing(sqlite3.connect(index_path(archive, Settings()))) as db:
        wait_for(lambda: db.execute("SELECT count(*) FROM captures").fetchall() == [(len(rows),)])


def test_a_damaged_index_is_built_again(archive):
    fill(archive)
    path = index_path(archive, Settings())
    path.parent.mkdir(parents=True)
    path.write_bytes(b"no database" * 100)
    assert len(everything(caught_up(Lookup(archive, Settings())))) == 6


def test_lookups_work_where_no_index_can_be_kept(archive, tmp_path, caplog):
    fill(archive)
    (tmp_path / "file").touch()
    assert len(everything(Lookup(archive, Settings(lookup_folder="file/index")))) == 6
    assert "No lookup index can be kept" in caplog.text


def test_a_running_server_follows_the_archive_and_leaves_it_alone(archive, tmp_path):
    def files():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "archive").rglob("*")}

    def holders():
        return [line["filename"].partition("/")[0] for line in server.cdx(f"{URL}a")]

    empty = files()
    with Served() as server:
        assert holders() == []
        wait_for(lambda: "The shelves are empty" in server.get("/").text)
        assert files() == empty
        fill(archive)
        wait_for(lambda: holders() == ["raw"])
        wait_for(lambda: "<dd>6</dd>" in server.get("/").text)

        run("rearrange", "--all", "--dense", "-s", "grace=0")
        assert server.get(f"/web/2026id_/{URL}a").body == b"a"
        assert holders() == ["packs"]

        add_block(archive.store, "example.org", hide=True)
        wait_for(lambda: server.get(f"/web/2026id_/{URL}a").status == 451)
        lift_block(archive.store, "example.org")
        wait_for(lambda: server.get(f"/web/2026id_/{URL}a").status == 200)

        shutil.rmtree("archive/catalog")
        run("reindex")
        fill(type(archive).open("archive"), 2)
        wait_for(lambda: holders() == ["packs", "raw"])
        wait_for(lambda: "<dd>12</dd>" in server.get("/").text)
