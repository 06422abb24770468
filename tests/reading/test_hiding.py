"""Every way of reading must give the same answer to the question of what is hidden."""

import base64
import gzip
import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

import archiver
from archiver.archive.blocks import add_block, lift_block
from archiver.archive.crawls import CrawlRecord, save_crawl
from archiver.catalog.captures import Query
from archiver.config.load import load
from archiver.config.settings import Settings
from archiver.search.extract import extract
from archiver.server.app import make_app
from archiver.times import iso, timestamp
from archiver.transfer.export.formats import FORMATS
from archiver.transfer.importing.job import import_files
from archiver.warc.reader import read_records
from tests.support.archives import Page, add_segment
from tests.support.cli import get, wait_for
from tests.support.exports import text_rows
from tests.support.foreign import http, record, write
from tests.support.in_process import call, call_json
from tests.support.serving import Served

SITE = "http://a.test"
PATTERN = "a.test/private/"
# What each capture's payload says, by its path and its day.
WORDS = {
    ("/private/plan", 1): "zebra",
    ("/private/logo", 1): "shared",
    ("/open", 1): "plain",
    ("/changed", 1): "earlier",
    ("/copy", 2): "zebra",
    ("/unchanged", 2): "zebra",  # a 304
    ("/changed", 2): "zebra",
    ("/logo-copy", 2): "shared",  # its original is hidden, but /logo can stand in
    ("/open", 2): "plain",
    ("/private/copy", 2): "plain",
    ("/logo", 3): "shared",
    ("/by-digest", 4): "zebra",  # imported, and names no original
    ("/by-time", 4): "zebra",  # imported, and names a URL and a time
    ("/by-id", 4): "zebra",  # imported, and names a record id alone
}
VISIBLE = {key for key, word in WORDS.items() if word != "zebra" and "private" not in key[0]}


def key_of(url, time):
    return url.removeprefix(SITE), time.day


def fill(archive):
    def page(path, day, **more):
        word, time = WORDS[path, day], datetime(2026, 1, day, tzinfo=UTC)
        body = b"" if more.get("status") else f"<title>{word}</title><p>{word}</p>".encode()
        return Page(SITE + path, body, time, title=word, **more)

    def foreign(path, **fields):
        return record("revisit", SITE + path, http(b""), Date="2026-01-04T00:00:00Z", **fields)

    first = [page(path, 1) for path in ("/private/plan", "/private/logo", "/open", "/changed")]
    plan, logo, plain, _ = add_segment(archive, first)
    later = [
        page("/copy", 2, original=plan),
        page("/unchanged", 2, original=plan, status=304),
        page("/changed", 2, original=plan),
        page("/logo-copy", 2, original=logo),
        page("/open", 2, original=plain),
        page("/private/copy", 2, original=plain),
        page("/logo", 3),
    ]
    add_segment(archive, later)
    imported = [
        foreign("/by-digest", Payload_Digest=plan.digest),
        foreign("/by-time", Refers_To_Target_URI=plan.url, Refers_To_Date=iso(plan.time)),
        foreign("/by-id", Refers_To=plan.record_id),
    ]
    lines = b"".join(imported).replace(
        b"\r\nContent-Length", b"\r\nContent-Type: application/http\r\nContent-Length"
    )
    import_files(archive, Settings(), [write("in.warc", lines)], None, print)
    started = iso(plan.time)
    save_crawl(archive.store, CrawlRecord("default", "c1", started, True, None, started, 0))


def word_of(row):
    return WORDS[key_of(row.url, row.time)]


def by_get(row, *flags):
    done = call("get", row.url, "--at", timestamp(row.time), "--json", *flags, code=None)
    if done.returncode:
        assert done.returncode == 1 and "hidden by a block" in done.stderr
        return False
    return word_of(row).encode() in base64.b64decode(json.loads(done.stdout)["base64"])


def by_api(read):
    try:
        return bool(read())
    except archiver.MissingError as error:
        assert "hidden by a block" in str(error)
        return False


def searched(api, row):
    return [hit.url for hit in api.search(word_of(row), start=row.time, end=row.time)]


def exported(ending):
    """The captures in an export of everything."""
    path = Path(f"out{ending}")
    call("export", "-o", path)
    if ending in (".warc.gz", ".wacz"):
        data = path.read_bytes()
        if ending == ".wacz":
            data = zipfile.ZipFile(path).read("archive/data.warc.gz")
        records = [r for r in read_records([data], "out") if r.type in ("response", "revisit")]
        keys = {key_of(r.url, datetime.fromisoformat(r.fields["warc-date"])) for r in records}
        assert (b"zebra" in gzip.decompress(data)) == (keys != VISIBLE)
        return keys
    if ending == ".cdxj":
        lines = (line.split(" ", 2) for line in path.read_text().splitlines())
        return {(json.loads(rest)["url"].removeprefix(SITE), int(t[6:8])) for _, t, rest in lines}
    pages = [page | {"time": datetime.fromisoformat(page["time"])} for page in text_rows(path)]
    texts = {key_of(page["url"], page["time"]): page["text"] for page in pages}
    assert texts == {key: WORDS[key] for key in texts}
    return set(texts)


def routes(server):
    """For each route that gives captures, whether it gives this one."""

    def replays(row, mode):
        answer = server.get(f"/web/{timestamp(row.time)}{mode}/{row.url}")
        assert answer.status in (200, 451)
        return f"<p>{word_of(row)}" in answer.text

    def timegate(row):
        when = {"Accept-Datetime": f"{row.time:%a, %d %b %Y %H:%M:%S} GMT"}
        return timestamp(row.time) in server.get(f"/timegate/{row.url}", when).headers.get(
            "Location", ""
        )

    def stored(row):
        part = {"Range": f"bytes={row.offset}-{row.offset + row.length - 1}"}
        return server.get(f"/objects/{row.object}", part).status == 206

    def compares(row):
        answer = server.get("/diff", url=row.url, a=row.record_id, b=row.record_id)
        assert answer.status in (200, 404, 451)
        return answer.status == 200

    def at_its_origin(row):
        host = f"{timestamp(row.time)}-h-a-test.replay.localhost:{server.port}"
        answer = server.get(row.url.removeprefix(SITE), {"Host": host})
        assert answer.status in (200, 451)
        return f"<p>{word_of(row)}" in answer.text

    def framed(row):
        answer = server.get(f"/web/{timestamp(row.time)}/{row.url}", {"Sec-Fetch-Dest": "document"})
        assert answer.status in (200, 451)
        return "<iframe" in answer.text and row.time.isoformat() in answer.text

    def in_banner(row):
        served = f"http://{timestamp(row.time)}-h-a-test.replay.localhost:{server.port}"
        url = row.url.replace(SITE, served)
        banner = json.loads(server.get("/frame/banner", url=url, page=url).text)["banner"]
        return row.time.isoformat() in banner and "0 of 0" not in banner

    def stamp_in(row, answer):
        return answer.status == 200 and timestamp(row.time) in answer.text

    return {
        "/web/{rest:path}": lambda row: replays(row, ""),
        "/web/ as sent": lambda row: replays(row, "id_"),
        "/web/ in a tab": framed,
        "an archived origin": at_its_origin,
        "/frame/banner": in_banner,
        "/cdx": lambda row: stamp_in(row, server.get("/cdx", url=row.url, fl="timestamp")),
        "/timegate/{rest:path}": timegate,
        "/timemap/{rest:path}": lambda row: stamp_in(row, server.get(f"/timemap/link/{row.url}")),
        "/objects/{key:path}": stored,
        "/url": lambda row: stamp_in(row, server.get("/url", url=row.url)),
        "/diff": compares,
    }


def answers(rows, server):
    """The captures that each way of reading gives."""
    api = archiver.open_archive()
    ways = routes(server) | {
        "get": by_get,
        "get --raw": lambda row: by_get(row, "--raw"),
        "capture()": lambda row: by_api(lambda: api.capture(row.url, row.time) == row),
        "read()": lambda row: by_api(lambda: word_of(row).encode() in api.read(row)),
        "stream()": lambda row: by_api(lambda: b"".join(api.stream(row, raw=True))),
        "search()": lambda row: row.url in searched(api, row),
        "headers()": lambda row: by_api(lambda: api.headers(row)),
    }
    if rows[0].object.endswith(".zst"):  # dense packs have no records that stand alone
        del ways["/objects/{key:path}"]
    found = {name: {key_of(r.url, r.time) for r in rows if way(r)} for name, way in ways.items()}
    found["captures()"] = {key_of(row.url, row.time) for row in api.captures()}
    listed = server.cdx(f"{SITE}/*")
    found["/cdx of a prefix"] = {
        (line["url"].removeprefix(SITE), int(line["timestamp"][6:8])) for line in listed
    }
    return found | {ending: exported(ending) for ending in FORMATS}


def listings(server):
    """The pages that show the titles of many captures."""
    return {
        "/search": server.get("/search", kind="all").text,
        "/crawl": server.get("/crawl", collection="default", id="c1", reason="HTTP 200").text,
    }


@pytest.mark.parametrize("dense", [False, True], ids=["segments", "dense packs, text, no index"])
def test_every_way_of_reading_hides_the_same_captures(archive, dense):
    fill(archive)
    if dense:
        extract(archive, Settings())
        call("rearrange", "--all", "--dense")
    rows = [*archive.catalog.find(Query())]
    with Served("archive", "-s", f"lookup_index={not dense}") as server:
        add_block(archive.store, PATTERN, hide=True)
        wait_for(lambda: server.get(f"/web/2026/{SITE}/private/plan").status == 451)
        found = answers(rows, server)
        assert found == dict.fromkeys(found, VISIBLE)
        assert not any("zebra" in page for page in listings(server).values())
        assert "/changed" in listings(server)["/search"]
        wait_for(lambda: f'"Captures">{len(VISIBLE)}<' in server.get("/sites").text)
        assert "/changed" not in server.get("/search", q="zebra", kind="all").text
        assert get(f"{SITE}/copy", code=1) == b""
        assert b"earlier" in get(f"{SITE}/changed")
        assert call_json("export", "--dry-run")["hidden"] == len(WORDS) - len(VISIBLE)
        assert "/copy" not in call("report", "--json").stdout

        # These are for the archive's keeper, and are documented to show everything.
        assert len(call("ls").stdout.splitlines()) == len(WORDS)
        table = archiver.open_archive().sql("SELECT url, time FROM captures")
        assert {key_of(**row) for row in table.to_pylist()} == set(WORDS)

        # Without the block each way gives everything, so none of them passed by giving nothing.
        lift_block(archive.store, PATTERN)
        wait_for(lambda: server.get(f"/web/2026/{SITE}/private/plan").status == 200)
        found = answers(rows, server)
        assert found == {way: set(WORDS) for way in found}
        assert all("zebra" in page for page in listings(server).values())
        assert "/changed" in server.get("/search", q="zebra", kind="all").text


def test_the_overview_lists_no_revisit_of_a_hidden_page(archive):
    (secret,) = add_segment(archive, [Page(f"{SITE}/private/plan", b"x")])
    add_segment(archive, [Page(f"{SITE}/copy", b"x", original=secret, title="zebra")])
    with Served() as server:
        wait_for(lambda: "zebra" in server.get("/").text)
        add_block(archive.store, PATTERN, hide=True)
        wait_for(lambda: "zebra" not in server.get("/").text)
        # A visible copy of the payload uncovers the revisit, with no restart.
        add_segment(archive, [Page(f"{SITE}/elsewhere", b"x")])
        wait_for(lambda: server.get(f"/web/2026id_/{SITE}/copy").body == b"x")


def test_no_route_is_left_out_of_these_tests(archive):
    app = make_app(archive, load({"lookup_index": False}))
    name_no_capture = {"/live", "/crawls", "/static/{name}", "/frame/open"}
    tested = {*routes(None), "/search", "/crawl", "/", "/sites"}
    assert {route.path for route in app.routes} - name_no_capture <= tested
