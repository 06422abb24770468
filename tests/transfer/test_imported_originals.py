"""A crawl stores a payload that was imported or merged as a revisit of it."""

from pathlib import Path

import pytest

from archiver.archive.core import Archive
from archiver.config.settings import Settings
from archiver.state.history import History
from archiver.state.locate import open_state
from archiver.warc.digests import sha256_label
from tests.support.crawls import FILLER, captures, crawl, links, payload
from tests.support.foreign import http, record, response, sha1, write
from tests.support.in_process import call, call_json
from tests.support.merges import merge
from tests.support.site import Reply

BODY = FILLER.encode()
URL = "http://a.test/"


def crawled(site, location="archive"):
    found = [row for row in captures(location) if row.kind in ("seed", "page")]
    return {row.url.removeprefix(site.url("")): row for row in found}


def test_another_tools_captures_serve_their_urls(site):
    site["/"] = Reply(links("/same", "/changed", "/chunked"))
    site["/same"], site["/changed"], site["/chunked"] = (
        Reply(BODY + n) for n in (b"1", b"2", b"3")
    )
    framed = b"%x\r\n%s3\r\n0\r\n\r\n" % (len(BODY) + 1, BODY)
    old = response(site.url("/same"), BODY + b"1") + response(site.url("/changed"), BODY)
    old += record("response", site.url("/chunked"), http(framed, "Transfer-Encoding: chunked"))
    call("import", write("old.warc", old), "--archive", "elsewhere")
    merge(source="elsewhere", into="archive")
    for _ in range(2):
        crawl(site.url("/"))
        rows = crawled(site)
        assert (rows["/same"].type, rows["/same"].refers_to_time.year) == ("revisit", 2015)
        assert rows["/same"].digest == sha1(BODY + b"1")  # by which pywb finds the original
        assert [payload(rows[p]) for p in ("/same", "/changed", "/chunked")] == [
            BODY + n for n in (b"1", b"2", b"3")
        ]
    assert [row.type for row in captures() if row.kind == "page"].count("response") == 2
    assert call_json("verify")["ok"]
    # Erasing the original makes a revisit whole, with its SHA-1, and the history must take that.
    call("erase", site.url("/same"), "--to", "2016", "--yes")
    call("reindex")
    assert payload(crawled(site)["/same"]) == BODY + b"1" and call_json("verify")["ok"]


def test_a_restored_backup_goes_on_where_the_archive_was(site):
    site["/"] = Reply(BODY)
    crawl(site.url("/"), "--archive", "backup")
    merge(source="backup", into="archive")
    crawl(site.url("/"))
    assert crawled(site)["/"].refers_to == crawled(site, "backup")["/"].record_id


def known_original():
    with open_state(Settings(), Archive.open("archive").id) as state:
        return History(state).imported([(URL, sha256_label([BODY]))])[0]


@pytest.mark.parametrize("fate", ["lost", "erased"])
def test_one_that_is_gone_serves_no_longer(fate):
    call("import", write("old.warc", response(URL, BODY)))
    call("import", write("older.warc", response(URL, BODY * 2, Date="2014-01-01T00:00:00Z")))
    assert known_original().time.year == 2015
    if fate == "lost":
        Path("archive", captures()[-1].object).unlink()
        call("verify", "--repair", code=1)
    else:
        call("erase", URL, "--yes")
    assert known_original() is None
