"""The filters of data sets, in `export`, `ls`, the Python API and the SQL view."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

import archiver
from archiver.archive.core import Archive
from tests.support.archives import Page, add_segment
from tests.support.exports import exported, listed
from tests.support.foreign import http, http_request, record, response, sha1, write
from tests.support.in_process import call, call_json

SITE = "http://a.test"
NOT_MODIFIED = b"HTTP/1.1 304 Not Modified\r\n\r\n"


def page(path, text, day, language="en", **more):
    body = f'<html lang="{language}"><p>{text}'.encode() if text else b""
    url = path if "://" in path else SITE + path
    return Page(url, body, datetime(2026, 1, day, tzinfo=UTC), **more)


def part(path, day, whole):
    text = f"part of {path}"
    size = len(page(path, text, day).body)
    span = f"bytes 0-{size - 1}/{size if whole else 9999}"
    return page(path, text, day, status=206, headers={"Content-Range": span})


def keys(rows):
    return [(row["url"].removeprefix(SITE), int(row["time"][8:10])) for row in rows]


@pytest.fixture
def crawled(archive):
    same, *_ = add_segment(
        archive,
        [
            page("/same", "Same", 1),
            page("/changed", "Alt", 1, "de"),
            page("/gone", "Here", 1),
            page("/never", "Not found", 1, status=404),
            page("/moved", "", 1, status=301, headers={"Location": "/same"}),
            page("/film", "Film", 1),
        ],
    )
    add_segment(
        archive,
        [
            page("/same", "", 2, status=304, original=same),
            page("/changed", "Nouveau", 2, "fr"),
            page("/gone", "Not found", 2, status=404),
            page("/copy", "<b>Same</b>", 2),
            part("/film", 2, whole=False),
            part("/ranged", 2, whole=True),
        ],
    )
    return archive


GOOD = [("/changed", 2), ("/copy", 2), ("/film", 1), ("/gone", 1), ("/ranged", 2), ("/same", 2)]
CASES = {
    "--latest": GOOD,
    "--latest --to 2026-01-01": [("/changed", 1), ("/film", 1), ("/gone", 1), ("/same", 1)],
    "--latest --status 404": [("/gone", 2), ("/never", 1)],
    "--status 200 --match same": [("/same", 1), ("/same", 2)],
    "--status 304": [("/same", 2)],
    "--status 4XX,304": [("/gone", 2), ("/never", 1), ("/same", 2)],
    "--language de --language FR-ca": [("/changed", 1), ("/changed", 2)],
    "--latest --language de,fr": [("/changed", 2)],
    "--query alt": [("/changed", 1)],
    "--query alt --latest --match changed|same --to 2026-01-01": [("/changed", 1)],
    "--query found": [("/gone", 2), ("/never", 1)],
    "--query SAME --latest --match same|changed": [("/same", 2)],
    "--unique exact --match same|copy|never|gone": [("/gone", 1), ("/never", 1), ("/same", 1)],
}


@pytest.mark.parametrize("extracted", [False, True])
def test_export_and_ls_choose_the_same_captures(crawled, extracted):
    if extracted:
        call("extract")
    for filters, expected in CASES.items():
        assert keys(exported(*filters.split())[0]) == expected, filters
        assert keys(listed(*filters.split())) == expected, filters


def test_python_has_the_filters_too(crawled):
    captures = archiver.open_archive().captures
    assert keys(row.to_json() for row in captures(latest=True)) == GOOD
    found = captures(status=200, language="en", query="same", unique="exact")
    assert keys(row.to_json() for row in found) == [("/same", 1)]


def test_redirects_are_not_mixed_with_unchanged_pages(crawled):
    assert keys(listed("--status", "3xx")) == [("/moved", 1)]


def test_the_summary_says_what_each_filter_left_out(crawled):
    filters = ("--latest", "--language", "en", "--unique", "exact")
    assert exported(*filters)[1]["left_out"] == {"latest": 6, "language": 1, "unique": 1}
    plan = call("export", *filters, "--dry-run").stdout
    assert "6 by --latest, 1 by --language, 1 by --unique" in plan and "cursor" not in plan


def test_an_unchanged_page_has_its_text_and_a_part_of_one_has_no_row(crawled):
    rows, result = exported("--from", "2026-01-02", "--match", "same|film|ranged")
    assert [(row["status"], row["content_status"], row["text"]) for row in rows] == [
        (206, 206, "part of /ranged"),
        (304, 200, "Same"),
    ]
    assert result["not_pages"] == 1


def test_plain_text_has_a_row_and_robots_txt_has_none(archive):
    files = [
        Page(f"{SITE}/{name}.txt", name.encode(), mime="text/plain") for name in ("a", "robots")
    ]
    add_segment(archive, files)
    assert [(row["mime"], row["text"]) for row in exported("--latest")[0]] == [("text/plain", "a")]


def test_a_warc_of_the_latest_versions_still_stands_alone(crawled):
    result = call_json("export", "--latest", "-o", "out.warc.gz")
    assert (result["captures"], result["originals"]) == (len(GOOD) + 1, 1)
    call("import", "out.warc.gz", "--archive", "copy")
    assert keys(listed("--latest", "--archive", "copy")) == GOOD


def test_files_with_no_text_are_unique_by_their_bytes(archive):
    images = [Page(f"{SITE}/{n}", b"%d" % (n % 2), mime="image/png") for n in range(4)]
    add_segment(archive, [*images, *(page(f"/r{n}", "", 15, status=301) for n in range(2))])
    assert sorted(row["size"] for row in listed("--unique", "exact")) == [0, 0, 1, 1]


@pytest.fixture
def imported(archive):
    """The ways in which other tools say that a page was unchanged."""
    records = []
    for name in ("response", "unnamed", "named", "headless"):
        body, url = f"<p>{name}".encode(), f"{SITE}/{name}"
        kind, block, fields = {
            "response": ("response", NOT_MODIFIED, {}),
            "unnamed": ("revisit", b"", {}),
            "named": ("revisit", NOT_MODIFIED, {"Refers_To": f"<urn:{name}>"}),
            "headless": ("revisit", b"", {"Payload_Digest": sha1(body)}),
        }[name]
        records.append(response(url, body, Date="2026-01-01T00:00:00Z", Record_ID=f"<urn:{name}>"))
        records.append(record(kind, url, block, Date="2026-01-02T00:00:00Z", **fields))
    records.append(record("response", f"{SITE}/alone", NOT_MODIFIED, Date="2026-01-02T00:00:00Z"))
    call("import", write("in.warc", b"".join(records)))


def test_other_tools_unchanged_pages_count_as_pages(imported):
    names = ["headless", "named", "response", "unnamed"]
    for filters in (["--latest"], ["--status", 200, "--from", "2026-01-02"]):
        rows, _ = exported(*filters)
        assert keys(rows) == keys(listed(*filters)) == [(f"/{name}", 2) for name in names]
        assert [(row["text"], row["content_status"]) for row in rows] == [(n, 200) for n in names]


def test_the_view_has_the_pages_that_status_200_has(crawled, imported):
    call("extract")
    sql = archiver.open_archive().sql
    found = sql("""
        SELECT v.url, v.sent_status, text.text
        FROM versions v JOIN text ON text_digest = text.digest
        WHERE status = 200 AND mime = 'text/html' ORDER BY v.url, v.time""")
    rows = exported("--status", 200)[0]
    assert [(r["url"], r["text"]) for r in found.to_pylist()] == [
        (row["url"], row["text"]) for row in rows
    ]
    assert len(rows) == 15 and found["sent_status"].to_pylist().count(304) == 3
    assert sql("SELECT url FROM versions WHERE status = 304")["url"].to_pylist() == [
        SITE + "/alone"
    ]
    assert sql("SELECT * FROM versions").num_rows == len(listed())


def test_the_latest_is_whole_and_each_post_has_its_own(archive):
    url, later = f"{SITE}/form", {"Date": "2016-01-01T00:00:00Z"}
    records = [response(url, b"whole"), response(url, b"cu", Truncated="length", **later)]
    for method, body in (("POST", b"q=1"), ("POST", b"q=2"), ("HEAD", b"")):
        records.append(record("request", url, http_request(method, body), **later))
        records.append(record("response", url, http(body * 2), **later))
    for number, some in enumerate([records[:2], records[2:]]):
        call("import", write(f"{number}.warc", b"".join(some)))
    found = [(row["method"], row["size"]) for row in listed("--latest")]
    assert found == [(None, 5), ("POST", 6), ("POST", 6)]


HOSTS = ["a.org", "www.a.org", "b.org", "blog.b.org", "x.blog.b.org", "xn--bcher-kva.org", "ca.org"]


@pytest.mark.parametrize(
    "data",
    [
        "a.org\nblog.b.org\nbücher.org\n".encode(),
        "# Ours\r\n*.A.org\r\n\r\nhttps://blog.b.org/\r\n.Bücher.org.".encode("utf-8-sig"),
        "Name\tDomain\nA\ta.org\nB\tblog.b.org\nC\tbücher.org\n".encode("utf-16"),
    ],
    ids=["plain", "typed", "spreadsheet"],
)
def test_a_file_of_domains(archive, data):
    add_segment(archive, [page(f"http://{host}/", host, 1) for host in HOSTS])
    Path("sites.txt").write_bytes(data)
    rows, _ = exported("--domains", "sites.txt")
    assert {row["text"] for row in rows} == {*HOSTS} - {"b.org", "ca.org"}
    both = listed("--domains", "sites.txt", "--domain", "b.org")
    assert [row["url"] for row in both] == ["http://blog.b.org/", "http://x.blog.b.org/"]


def test_more_domains_than_a_query_can_name(archive):
    add_segment(archive, [page(f"http://{host}/", host, 1) for host in ("s1.org", "other.org")])
    Path("sites.txt").write_text("".join(f"s{n}.org\n" for n in range(6000)))
    assert [row["domain"] for row in listed("--domains", "sites.txt")] == ["s1.org"]


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--status", "ok", "such as 200"),
        ("--status", "", "such as 200"),
        ("--language", "German", "such as de"),
        ("--unique", "nearly", "near"),
        ("--since", "2026-01-01", "not a cursor"),
        ("--since", "", "is empty"),
        ("--query", " ", "is empty"),
        ("--domains", "none.txt", "Cannot read none.txt"),
        ("--domains", "empty.txt", "names no domain"),
        ("--domains", "bad.txt", "Line 2 of bad.txt"),
    ],
)
def test_a_bad_filter_is_named(archive, option, value, message):
    Path("empty.txt").write_text("# nothing\n")
    Path("bad.txt").write_text("a.org\nnot one\n")
    for command in (["ls"], ["export", "-o", "out.jsonl"]):
        assert message in call(*command, option, value, code=2).stderr


def test_pages_that_a_filter_reads_from_s3_pass_the_budget(s3):
    archive = Archive.open(s3.location, create=True)
    add_segment(archive, [page("/de", "Alt", 1, "de"), page("/en", "Old", 1)])
    german = ("--language", "de")
    plan = call_json("export", *german, "-o", "out.jsonl", "--dry-run")
    assert (plan["captures"], plan["unjudged"]) == (2, 2) and plan["cost_usd"] > 0
    call("export", *german, "-o", "out.jsonl", "--max-cost", "0.000000001", code=3)
    assert "archiver extract" in call("ls", *german, code=1).stderr
    assert keys(exported(*german)[0]) == [("/de", 1)]
    call("extract")
    s3.freeze("web/raw/")
    assert keys(exported(*german)[0]) == keys(listed(*german)) == [("/de", 1)]
    assert not s3.restores()
