"""S3 fails for a while, now and then, or for good. None of it is damage, and nothing is lost."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from archiver import open_archive
from archiver.archive.core import Archive
from archiver.catalog import spool
from archiver.catalog.captures import Catalog
from archiver.catalog.compact import compact, join_small_files
from archiver.catalog.text import TextRow
from archiver.errors import OutageError, StoreError
from archiver.store import retry
from tests.support.audits import DAYS, all_rows, three_crawls
from tests.support.cli import run
from tests.support.foreign import members, response, text, write
from tests.support.in_process import call, call_json
from tests.support.s3_faults import FAULTS, FaultyS3

LOG_LISTING = "_delta_log/&start-after"


@pytest.fixture
def proxy(s3, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.001)
    with FaultyS3(s3.endpoint, seed=8) as faulty:
        monkeypatch.setenv("AWS_ENDPOINT_URL", faulty.endpoint)
        yield faulty


@pytest.fixture
def filled(s3, proxy):
    archive = Archive.open(s3.location, create=True)
    three_crawls(archive)
    return archive


def files_of(archive):
    return [*archive.store.list("catalog/"), *archive.store.list("broken/")]


def assert_plain(message):
    assert not re.search(r"\x1b|\\x1b|↳|panick|<unknown>|<Error>|Errno|os error", message), message


def test_reindex_waits_for_reads_that_are_slowed_down(filled, proxy):
    before = files_of(filled)
    proxy.set(1, ["slow_down"], "GET .*parquet", seconds=5)
    assert "nothing had to change" in run("reindex").stdout
    assert proxy.counts()["slow_down"] > 20 and files_of(filled) == before


@pytest.mark.parametrize(
    ("pattern", "fault"),
    [("GET .*parquet", "slow_down"), ("GET .*_log.*json", "dropped"), (LOG_LISTING, "cut")],
)
def test_an_outage_that_lasts_is_no_damage(filled, proxy, quick_retries, pattern, fault):
    before = files_of(filled)
    proxy.set(1, [fault], pattern)
    for command in ("verify", "reindex", "ls"):
        done = call(command, code=1)
        assert done.stdout == "" and "out of reach" in done.stderr
        assert_plain(done.stderr)
    assert files_of(filled) == before


@pytest.mark.parametrize("how", ["403 AccessDenied", "403 InvalidObjectState", "404 NoSuchBucket"])
def test_a_refusal_is_no_damage_and_is_not_repeated(s3, filled, how):
    before = files_of(filled)
    s3.fail("^GET .*parquet", how, 999)
    for command in ("verify", "reindex"):
        done = call(command, code=1)
        assert done.stdout == "" and how[4:] in done.stderr
        assert_plain(done.stderr)
    assert files_of(filled) == before
    assert 999 - s3.faults_left() <= 2 * 3  # each command asked at most once for each file


@pytest.mark.parametrize("harm", ["missing", "cut", "empty", "garbled"])
@pytest.mark.parametrize("name", ["parquet", "1.json"])
def test_real_damage_on_s3_is_still_damage(filled, name, harm):
    before, store = all_rows(filled), filled.store
    key = next(info.key for info in store.list("catalog/") if info.key.endswith(name))
    data = store.read(key)
    store.delete([key])
    left = {"cut": data[:-50], "empty": b"", "garbled": b"{x" + bytes(len(data) - 2)}
    if harm in left:
        store.put_bytes(key, left[harm])
    said = call("verify", code=1).stdout
    assert "DAMAGED" in said
    assert_plain(said)
    call("reindex")
    assert all_rows(filled) == before


def test_every_job_gets_through_a_share_of_bad_replies(s3, proxy, site, capfd):
    for number in range(6):
        site[f"/{number}"] = f"<a href=/{(number + 1) % 6}>Page {number}</a>"
    records = [response(f"http://a.test/{n}", text(n)) for n in range(30)]
    sources = [write(f"{n}.warc.gz", members(records[n::3])) for n in range(3)]
    proxy.set(0.08)
    run("crawl", site.url("/0"), "--delay", "0", "--no-offsite-embeds")
    for source in sources:
        call("import", source)
    call("extract")
    call("rearrange", "--all", "-s", "grace=0")
    call("export", "--domain", "a.test", "-o", "out.warc.gz")
    call("export", "--domain", "a.test", "-o", "out.jsonl")
    for command in ("tick", "report", "reindex", "status"):
        call(command)
    call("lifecycle", "--apply")
    assert call_json("verify")["ok"]
    rows = [json.loads(line) for line in call("ls", "--json").stdout.splitlines()]
    assert set(proxy.counts()) == set(FAULTS)
    proxy.set(0)
    urls = [row["url"] for row in rows if not row["url"].endswith((".txt", ".xml"))]
    crawled = [site.url(f"/{n}") for n in range(6)]
    assert sorted(urls) == sorted(crawled + [f"http://a.test/{n}" for n in range(30)])
    assert len(Path("out.jsonl").read_text().splitlines()) == 30
    archive = Archive.open(s3.location)
    keys = [*archive.text.all_keys()]
    assert len(keys) == len(set(keys)) >= 36 and not [*archive.store.list("broken/")]
    assert_plain(capfd.readouterr().err)


@pytest.mark.parametrize("fault", FAULTS)
def test_documents_and_listings_outlast_each_fault(cloud, s3, proxy, fault):
    store = Archive.open(s3.location).store
    proxy.set(0.3, [fault])
    for number in range(8):
        found = store.load("count")
        assert store.swap("count", b"%d" % number, found and found[1])
        store.put_bytes(f"raw/{number}", b"data")
        assert len([*store.list("raw/")]) == number + 1
    assert store.read("count") == b"7" and proxy.counts()[fault]


def test_a_commit_that_was_not_answered_is_not_made_again(s3, filled, monkeypatch):
    """Not even if its file has been compacted away by the time that the writer looks."""
    before, wait = all_rows(filled), retry.Backoff.wait
    new = replace(before[0], record_id="<new>")

    def compact_meanwhile(backoff, error):
        s3.heal()
        monkeypatch.setattr(retry.Backoff, "wait", wait)
        assert compact(Catalog(filled.store), lambda: None) == 1

    monkeypatch.setattr(retry.Backoff, "wait", compact_meanwhile)
    s3.fail("^PUT web/catalog/_delta_log/.*json", "lost", 99)
    filled.catalog.append([new])
    assert sorted(row.record_id for row in all_rows(filled)) == sorted(
        row.record_id for row in [*before, new]
    )


def test_a_long_result_is_whole_though_its_query_fails_half_way(s3, filled, monkeypatch):
    before = all_rows(filled)
    monkeypatch.setattr(spool, "_IN_MEMORY", 0)
    s3.fail("^GET web/catalog/day=2026-01-03", "503 SlowDown", 8)
    assert sorted(filled.catalog.rows(), key=lambda row: row.record_id) == before
    assert s3.faults_left() == 0


def test_small_files_of_text_are_joined_once_though_the_reply_is_lost(s3, cloud):
    for number in range(17):
        cloud.text.append([TextRow(f"{number:02}", "u", "d", DAYS[0], None, None, None, "", None)])
    s3.fail("^PUT web/text/_delta_log/.*json", "lost")
    assert join_small_files(cloud.text, [DAYS[0].date().isoformat()], 16)
    assert len(cloud.text.delta().file_uris()) == 1
    assert sorted(cloud.text.all_keys()) == [f"{number:02}" for number in range(17)]


def test_a_query_of_a_user_is_not_blamed_for_an_outage(s3, filled, proxy, quick_retries):
    proxy.set(1, ["slow_down"], "parquet")
    with pytest.raises(OutageError, match="SlowDown"):
        open_archive(s3.location).sql("SELECT url FROM captures")


@pytest.mark.parametrize("refused", ["raw/", "catalog/day", "catalog/_delta_log/.*1.json"])
def test_a_refusal_ends_the_crawl_with_its_cause(s3, site, refused):
    site["/"] = "<p>Hello"
    crawl = ("crawl", site.url("/"), "--delay", "0", "--no-offsite-embeds")
    s3.fail(f"^PUT web/{refused}", "400 InvalidRequest", 999)
    said = run(*crawl, code=1, timeout=40).stderr
    assert "InvalidRequest: From the test server" in said and s3.faults_left() >= 997
    assert_plain(said)
    s3.heal()
    assert "Recovered" in run(*crawl).stderr


@pytest.mark.parametrize(
    ("command", "refused"),
    [("import a.warc.gz", "catalog/day"), ("extract", "text/day"), ("rearrange", ".*checkpoint")],
)
def test_a_failed_write_to_a_table_shows_no_panic(s3, filled, capfd, command, refused):
    write("a.warc.gz", members([response("http://c.test/", text(1))]))
    s3.fail(f"^PUT web/{refused}", "403 AccessDenied", 99)
    said = call(*command.split(), code=1).stderr
    assert "AccessDenied" in said
    assert_plain(said + capfd.readouterr().err)


def test_a_delete_that_is_denied_is_not_repeated(s3, cloud):
    s3.fail(r"\?delete", "403 AccessDenied", 9)
    with pytest.raises(StoreError, match="AccessDenied"):
        cloud.store.delete(["raw/a"])
    assert s3.faults_left() == 8


def test_retries_within_retries_do_not_multiply(quick_retries):
    attempts = []

    def fail():
        attempts.append(1)
        raise OutageError("down")

    with pytest.raises(OutageError):
        retry.retry(lambda: retry.retry(fail))
    assert len(attempts) == 3
