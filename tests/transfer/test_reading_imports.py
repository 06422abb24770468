"""What readers make of the 304s, ranges, POSTs and odd URLs that other tools store."""

import gzip
import json
import zipfile
from pathlib import Path

import pytest

from archiver import open_archive
from archiver.errors import HiddenError
from tests.support.cli import get, ls, run, run_json
from tests.support.foreign import http, http_request, members, record, response, sha1, write
from tests.support.serving import Served

NOT_MODIFIED = "http://netpreserve.org/warc/1.0/revisit/server-not-modified"
FORM = "http://a.test/form"
ODD_URLS = [
    *("urn:pageinfo:http://a.test/", "metadata://gnu.org/software/wget/warc/wget.log"),
    *("dns:a.test", "http://user@a.test/", "http://A.test:80/d/../x", "http://a.test/#x"),
]


def on(day):
    return {"Date": f"2015-06-{day:02}T12:00:00Z"}


def page(name, day, body, *lines):
    return record("response", f"http://a.test/{name}", http(body, *lines), **on(day))


def unchanged(name, day, kind="response", etag=None):
    head = "HTTP/1.1 304 Not Modified\r\n" + (f"ETag: {etag}\r\n" if etag else "") + "\r\n"
    profile = NOT_MODIFIED if kind == "revisit" else None
    return record(kind, f"http://a.test/{name}", head.encode(), Profile=profile, **on(day))


def part(name, day, body, span):
    head = f"HTTP/1.1 206 Partial Content\r\nContent-Range: bytes {span}\r\n\r\n"
    return record("response", f"http://a.test/{name}", head.encode() + body, **on(day))


def exchange(url, day, method, sent, answer):
    name = f"<urn:test:{day}>"
    request = record("request", url, http_request(method, sent), Concurrent_To=name, **on(day))
    return [response(url, answer, Record_ID=name, **on(day)), request]


RECORDS = [
    *(page("304", 1, b"old"), unchanged("304", 5), page("304", 6, b"new"), unchanged("304", 9)),
    *(page("bare", 1, b"old"), unchanged("bare", 5, "revisit"), page("bare", 6, b"new")),
    record("revisit", "http://a.test/bare", b"", Profile=NOT_MODIFIED, **on(9)),
    *(unchanged("late", 1), page("late", 9, b"later")),
    unchanged("alone", 1),
    *(page("tags", 1, b"one", 'ETag: W/"1-gzip"'), page("tags", 2, b"two", 'ETag: "2"')),
    unchanged("tags", 3, etag='"1"'),
    response("http://a.test/source", b"shared", **on(1)),
    record("revisit", "http://a.test/copy", http(b""), Payload_Digest=sha1(b"shared"), **on(2)),
    unchanged("copy", 3, "revisit"),
    *(page("206", 1, b"0123456789"), part("206", 2, b"567", "5-7/10")),
    *(page("all", 1, b"old"), part("all", 2, b"newer", "0-4/5"), part("all", 3, b"er", "3-4/5")),
    part("part", 1, b"567", "5-7/10"),
    *exchange(FORM, 1, "GET", b"", b"the form"),
    *exchange(FORM, 2, "POST", b"q=a", b"about a"),
    *exchange(FORM, 3, "POST", b"q=b", b"about b"),
    *exchange("http://a.test/api?v=1", 4, "POST", b"q=a", b"posted"),
    *(record("resource", url, url.encode()) for url in ODD_URLS),
]
KEYS = ["test,a)/form", "test,a)/form?__wb_method=post&q=a", "test,a)/form?__wb_method=post&q=b"]


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    run("import", write(folder / "in.warc.gz", members(RECORDS)), "--archive", folder / "archive")
    return folder / "archive"


@pytest.fixture(autouse=True)
def _use_it(imported, monkeypatch):
    monkeypatch.setenv("ARCHIVER_ARCHIVE", str(imported))


@pytest.fixture(scope="module")
def served(imported):
    with Served(imported) as server:
        yield server


@pytest.mark.parametrize(
    ("name", "day", "body"),
    [
        *[("304", 9, b"new"), ("304", 5, b"old"), ("bare", 9, b"new"), ("bare", 5, b"old")],
        *[("late", 1, b"later"), ("tags", 3, b"one"), ("copy", 3, b"shared")],
        *[("206", 2, b"0123456789"), ("all", 3, b"newer"), ("all", 1, b"old")],
        *[("form", 3, b"the form"), ("api?v=1", 4, b"posted")],
    ],
)
def test_the_whole_page_is_read(imported, served, name, day, body):
    url, stamp, reader = f"http://a.test/{name}", f"201506{day:02}120000", open_archive(imported)
    assert reader.read(reader.capture(url, stamp)) == body
    answer = served.get(f"/web/{stamp}id_/{url}")
    assert (answer.status, answer.body) == (200, body)


def test_what_has_nothing_better_is_read_as_it_is():
    assert get("http://a.test/alone") == b""
    done = run("get", "http://a.test/part")
    assert done.stdout == "567" and "only a part" in done.stderr


def test_a_304_is_verified_and_exported_with_its_page():
    assert run_json("verify")["unresolved_revisits"] == 0
    run("export", "--from", "2015-06-09", "--match", "304|bare", "-o", "out.warc.gz")
    stored = gzip.decompress(Path("out.warc.gz").read_bytes())
    assert (stored.count(b"\r\n\r\nnew\r\n"), stored.count(b"\r\n\r\nold\r\n")) == (2, 0)


def test_a_304_does_not_show_a_hidden_page(monkeypatch):
    monkeypatch.delenv("ARCHIVER_ARCHIVE")
    run("import", write("in.warc.gz", members(RECORDS)))
    run("block", "a.test/source", "--hide")
    with pytest.raises(HiddenError):
        open_archive().capture("http://a.test/copy", "2015-06-03")


def test_a_post_has_its_own_key(served):
    assert [row["surt"] for row in ls(FORM)] == KEYS
    assert [line["urlkey"] for line in served.cdx(FORM + "*")] == KEYS
    assert [line["urlkey"] for line in served.cdx(FORM)] == KEYS[:1]
    assert len(served.cdx("http://a.test/api?v=1")) == 1
    (line,) = served.cdx(f"{FORM}?__wb_method=POST&q=a")
    assert (line["url"], line["timestamp"]) == (FORM, "20150602120000")
    assert get(f"{FORM}?__wb_method=POST&q=a") == b"about a"
    run("export", FORM, "-o", "out.cdxj")
    assert [line.split()[0] for line in Path("out.cdxj").read_text().splitlines()] == KEYS
    run("export", FORM, "-o", "out.wacz")
    with zipfile.ZipFile("out.wacz") as package:
        index = gzip.decompress(package.read("indexes/index.cdx.gz")).decode()
    lines = [line.split(" ", 2) for line in index.splitlines()]
    assert [line[0] for line in lines] == KEYS
    assert json.loads(lines[1][2]).items() >= {"method": "POST", "requestBody": "q=a"}.items()


@pytest.mark.parametrize("url", ODD_URLS)
def test_whatever_is_listed_can_be_read(imported, url):
    assert get(url) == url.encode()
    assert [capture.url for capture in open_archive(imported).captures(url)] == [url]


def test_a_url_of_another_scheme_in_the_other_readers(served):
    url = ODD_URLS[0]
    assert [row["url"] for row in ls(url)] == [line["url"] for line in served.cdx(url)] == [url]
    assert served.get(f"/web/2015/{url}").body == url.encode()
    assert served.get("/url", url=url).status == 200
    run("get", "urn:not-held", code=2)
