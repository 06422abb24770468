"""The reader's own promises: revisits, choice, hiding, and what it spares the store."""

import hashlib
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest

from archiver.archive import revisits
from archiver.archive.blocks import add_block
from archiver.archive.choice import SelfRedirects
from archiver.archive.core import Archive
from archiver.archive.reader import ArchiveReader
from archiver.archive.records import FrameCache, Records
from archiver.capture import Capture
from archiver.catalog.captures import Query
from archiver.catalog.scratch.inventory import open_inventory
from archiver.config.settings import Settings
from archiver.errors import DamageError, HiddenError, NoArchiveError, UsageError
from archiver.search.extract import extract
from archiver.upkeep.rearrange.job import rearrange
from archiver.web.urls import surt_of
from tests.support.archives import Page, add_segment
from tests.support.in_process import call

START = datetime(2026, 1, 1, tzinfo=UTC)


def counted(monkeypatch, target, name):
    calls, real = [], getattr(target, name)
    monkeypatch.setattr(target, name, lambda *given: calls.append(given) or real(*given))
    return calls


def random_rows(rng):
    """Rows as careless tools leave them, with few ids, digests and times, which therefore clash."""
    urls = [f"http://a.test/{folder}/{n}" for folder in ("open", "private") for n in range(4)]
    times = [START + timedelta(days, seconds) for days in (0, 1) for seconds in (0, 0.5, 1)]
    digests = [None, *(f"sha1:{n:02}" for n in range(20))]
    for number in range(160):
        url, kind = rng.choice(urls), "response" if number < 30 else "revisit"
        row = Capture(url, surt_of(url), "a.test", rng.choice(times), kind, str(number), "c", "c")
        row.object, row.digest = "raw/x.warc.gz", rng.choice(digests)
        if kind == "revisit":
            row.refers_to = rng.choice([None, str(rng.randrange(40))])
            row.refers_to_url = rng.choice([None, *urls])
            row.refers_to_time = rng.choice([None, *times])
        else:
            row.truncated = rng.choice([None, None, "length"])
        yield row


def can_serve(row, revisit):
    """The rules, as plainly as they can be put."""
    if row.type == "revisit":
        return False
    if row.digest and revisit.digest:
        if row.digest != revisit.digest:
            return False
        if not row.truncated:
            return True
    when = revisit.refers_to_time
    if revisit.refers_to:
        return row.record_id == revisit.refers_to and (not when or when.date() == row.time.date())
    same_second = when and when.replace(microsecond=0) == row.time.replace(microsecond=0)
    return bool(same_second) and row.url == (revisit.refers_to_url or revisit.url)


def originals(revisit, rows):
    """A revisit that names nothing has the originals of the last page before it."""

    def names_nothing(row):
        return row.type == "revisit" and not (row.refers_to or row.refers_to_time or row.digest)

    if not names_nothing(revisit):
        return [row for row in rows if can_serve(row, revisit)]
    pages = [row for row in rows if not row.truncated and not names_nothing(row)]
    url = revisit.refers_to_url or revisit.url
    before = [row for row in pages if row.url == url and row.time <= revisit.time]
    if not before:
        return []
    page = max(before, key=lambda row: (row.time, row.record_id))
    if page.type != "revisit":
        page = replace(page, type="revisit", refers_to=page.record_id)
    return originals(page, rows)


@pytest.mark.parametrize("seed", range(4))
def test_originals_and_hiding_agree_with_a_plain_model(archive, seed):
    rows = [*random_rows(random.Random(seed))]
    archive.catalog.append(rows)
    add_block(archive.store, "a.test/private/", hide=True)
    sought = [row for row in rows if row.type == "revisit"]
    model = {r.record_id: originals(r, rows) for r in sought}

    def is_open(row):
        return "private" not in row.url

    with open_inventory() as inventory:
        inventory.list_store(archive.store, ())
        inventory.load_catalog(archive.store)
        for source in (archive.catalog, inventory):
            for revisit, found in zip(
                sought, revisits.resolve(source, sought, is_open), strict=True
            ):
                usable = [*filter(is_open, model[revisit.record_id])]
                assert found.original in (usable or [None])
                assert found.catalogued == bool(model[revisit.record_id])
        for revisit in sought:
            found = sorted(revisits.candidates(inventory, revisit), key=rows.index)
            assert found == model[revisit.record_id]

    def is_visible(row):
        originals = model.get(row.record_id)
        return is_open(row) and (not originals or any(map(is_open, originals)))

    visible = [*filter(is_visible, rows)]
    assert len(visible) < sum(map(is_open, rows))
    assert sorted(ArchiveReader(archive).find(Query()), key=rows.index) == visible
    assert len([*ArchiveReader(archive, include_hidden=True).find(Query())]) == len(rows)


def test_hiding_takes_few_queries_however_many_revisits_there_are(archive, monkeypatch):
    originals = add_segment(archive, [Page(f"http://a.test/{n}", b"%d" % n) for n in range(400)])
    add_segment(archive, [Page(row.url.replace("a.", "b."), original=row) for row in originals])
    add_block(archive.store, "a.test", hide=True)
    queries = counted(monkeypatch, archive.catalog, "batches")
    assert [*ArchiveReader(archive).find(Query(domain="b.test"))] == []
    assert len(queries) <= 5


def test_a_block_that_comes_after_the_finding_stops_the_reading(archive):
    (row,) = add_segment(archive, [Page("http://a.test/", b"<p>words")])
    extract(archive, Settings())
    reader = ArchiveReader(archive)
    assert reader.text(row).text == "words"
    add_block(archive.store, "a.test", hide=True)
    reader.reload_blocks()
    for read in (reader.open, reader.text, lambda row: [*reader.gzip_members([row], 1)]):
        with pytest.raises(HiddenError):
            read(row)
    with reader.texts([row]) as texts:
        assert texts.get(row.digest) is None
    with pytest.raises(UsageError, match="hidden"):
        reader.sql("SELECT * FROM text")


def test_a_redirect_to_the_url_itself_is_chosen_only_where_it_cannot_loop(archive):
    moved = {"status": 301, "headers": {"Location": "/dir/"}}
    add_segment(archive, [Page("http://a.test/dir", **moved), Page("http://b.test/dir/", **moved)])
    reader = ArchiveReader(archive)

    def allowed(url):
        return {kind for kind in SelfRedirects if reader.choose(url, None, kind)}

    assert allowed("http://a.test/dir") == set(SelfRedirects)
    assert allowed("http://a.test/dir/") == {SelfRedirects.ANY}
    assert allowed("http://b.test/dir/") == {SelfRedirects.ANY, SelfRedirects.OWN}


def dense_rows(archive):
    add_segment(archive, [Page(f"http://a.test/{n}", b"<p>page %d" % n) for n in range(50)])
    call("rearrange", "--all", "--dense")
    return [*archive.catalog.find(Query())]


def test_a_dense_frame_is_read_once_for_all_its_captures(archive, monkeypatch):
    rows = dense_rows(archive)
    reads, reader = counted(monkeypatch, archive.store, "stream"), ArchiveReader(archive)
    for row in rows:
        assert b"".join(reader.open(row).raw()).decode() == f"<p>page {row.url[14:]}"
    assert len(reads) == len({row.offset for row in rows}) == 1


def test_a_row_that_is_off_its_place_in_a_frame_is_damage(archive):
    pages = [Page(f"http://a.test/{n}", b"<p>page %d" % n) for n in range(6)]
    add_segment(archive, pages)
    rearrange(archive, Settings(dense=True, dense_frame=2000), flush=True)
    row = [*archive.catalog.find(Query())][1]
    assert Records(archive).main(row).id == row.record_id
    for column, error in product(["inner_offset", "inner_length", "length"], [-1, 1, 10**9]):
        with pytest.raises(DamageError):
            Records(archive).main(replace(row, **{column: getattr(row, column) + error}))


def test_the_cache_lets_the_least_recently_used_frame_go(archive):
    row = dense_rows(archive)[0]
    frame = Records(archive).frame(row.object, row.offset, row.length)
    first, second, third = (replace(row, offset=offset) for offset in range(3))
    cache = FrameCache(most_bytes=2 * frame.size)
    cache.put(first, frame)
    cache.put(second, frame)
    cache.get(first)
    cache.put(third, frame)
    assert [cache.get(row) for row in (first, second, third)] == [frame, None, frame]


def test_a_first_commit_asks_the_catalog_once(archive, monkeypatch):
    asked = counted(monkeypatch, archive.catalog, "has_segment")
    add_segment(archive, [Page("http://a.test/")])
    assert len(asked) == 1


def test_a_commit_that_reindex_finishes_meanwhile_is_not_doubled(archive, monkeypatch, tmp_path):
    with monkeypatch.context() as killed:
        killed.setattr(archive.catalog, "append", lambda rows: None)
        (row,) = add_segment(archive, [Page("http://a.test/")])
    path = tmp_path / "archive" / row.object
    sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    archive.commit_segment(
        row.segment, row.object, path, sha256, [row], lambda: archive.catalog.append([row])
    )
    assert [*archive.catalog.find(Query())] == [row]


def test_the_lack_of_an_archive_has_an_error_of_its_own(tmp_path):
    with pytest.raises(NoArchiveError):
        Archive.open(str(tmp_path / "nowhere"))
