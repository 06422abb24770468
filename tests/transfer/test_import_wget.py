"""What wget wrote imports, verifies, rearranges, replays and exports."""

import shutil

import pytest

from archiver.warc.reader import read_records
from tests.support.cli import get, ls, run, run_json
from tests.support.foreign import stored_records, text, wget
from tests.support.serving import Served
from tests.support.site import Raw, Reply

HOME = b'<title>Home</title><img src="/logo.png"><a href="/chunked">a</a><a href="/moved">b</a>'
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n2\r\nde\r\n0\r\n\r\n"
BODIES = {"/": HOME, "/logo.png": text(1), "/chunked": b"abcde", "/here": b"arrived"}


@pytest.fixture
def files(site):
    """A crawl, and a second one that has revisits of it."""
    site["/"] = HOME.decode()
    site["/logo.png"] = Reply(text(1), mime="image/png")
    site["/chunked"] = Raw(CHUNKED, close=False)  # wget will use the connection again
    site["/moved"] = Reply(status=301, headers={"Location": "/here"})
    site["/here"] = "arrived"
    first = wget(site.url(), "first", "--warc-cdx")
    return first, wget(site.url(), "second", "--warc-dedup=first.cdx")


def records_in(path):
    return [b"".join(r.serialized()) for r in read_records([path.read_bytes()], path.name)]


def test_the_whole_way(archive, site, files):
    first, second = files
    revisits = run_json("import", second)["added"]["revisit"]
    assert run_json("verify")["unresolved_revisits"] == revisits >= 3
    run("import", first, second)
    assert sorted(stored_records(archive)) == sorted(records_in(first) + records_in(second))
    run("rearrange", "--all", "-s", "grace=0")
    assert not [*archive.store.list("raw/")]
    shutil.rmtree("archive/catalog")
    run("reindex")
    found = run_json("verify")
    assert (found["unresolved_revisits"], found["revisits"]) == (0, revisits)
    assert sorted(stored_records(archive)) == sorted(records_in(first) + records_in(second))
    assert get(site.url("/chunked")) == b"abcde"
    with Served() as server:
        for path, body in BODIES.items():
            stamp = server.cdx(site.url(path))[-1]["timestamp"]
            assert server.get(f"/web/{stamp}id_/{site.url(path)}").body == body
        stamp = server.cdx(site.url())[-1]["timestamp"]
        assert f'{site.url("/logo.png")}"' in server.get(f"/web/{stamp}/{site.url()}").text


@pytest.mark.parametrize("name", ["out.warc.gz", "out.wacz"])
def test_an_export_imports_elsewhere_and_adds_nothing_at_home(archive, site, files, name):
    run("import", *files)
    run("export", "--domain", "127.0.0.1", "-o", name)
    assert run_json("import", name)["added"] == {}
    run("import", name, "--archive", "other")
    there, here = ls("--archive", "other"), ls("--domain", "127.0.0.1")
    assert {row["record_id"] for row in there} == {row["record_id"] for row in here}
    assert get(site.url("/logo.png"), "--archive", "other") == text(1)
