import gzip
import socket

import pytest

from tests.support.cli import run

SITE = "https://example.org"
AT = f"/web/20260101120000/{SITE}"


@pytest.mark.parametrize(
    ("stamp", "date", "version"),
    [
        ("1999", "Thu, 01 Jan 2026", "1"),
        ("20260109000000", "Sat, 10 Jan 2026", "2"),
        ("20260115120000", "Thu, 15 Jan 2026", "3"),
        ("20260115120000123", "Thu, 15 Jan 2026", "3"),
    ],
)
def test_the_nearest_capture_is_shown_with_its_own_headers(library, stamp, date, version):
    answer = library.server.get(f"/web/{stamp}id_/{SITE}/news")
    assert (answer.status, answer.body) == (200, library.first)
    assert answer.headers["Memento-Datetime"] == f"{date} 12:00:00 GMT"
    assert answer.headers["X-Archive-Orig-X-V"] == version


def test_a_year_means_its_end(library):
    assert library.server.get(f"/web/2026id_/{SITE}/news").body == library.second


def test_a_page_is_rewritten_and_its_banner_steps_between_versions(server):
    text = server.get(f"/web/20260110120000/{SITE}/news").text
    assert f'href="/web/20260110120000/{SITE}/about#us"' in text
    assert f'rel="prev" href="{AT}/news"' in text
    assert f'rel="next" href="/web/20260115120000/{SITE}/news"' in text
    assert "10 Jan 2026, 12:00 UTC" in text and "2 of 4" in text
    assert "archiver-banner" not in server.get(f"/web/20260110120000if_/{SITE}/news").text


def test_archived_headers_have_no_effect(server):
    headers = server.get(f"{AT}/news").headers
    assert headers["Set-Cookie"] is None and "live.test" not in headers["Link"]
    assert headers["X-Archive-Orig-Set-Cookie"] == "a=b"


def test_the_content_coding_is_removed_except_as_sent(library):
    raw = library.server.get(f"/web/2026id_/{SITE}/zipped")
    assert raw.body == gzip.compress(library.first, mtime=0)
    assert raw.headers["Content-Encoding"] == "gzip"
    for path in ("/zipped", "/broken"):
        shown = library.server.get(AT + path)
        assert "The bridge opens" in shown.text and shown.headers["Content-Encoding"] is None


def test_a_style_sheet_is_rewritten_and_recoded(server):
    answer = server.get(f"{AT}/s.css")
    assert answer.text == f"a{{background:url({AT}/i.png)}}é"
    assert answer.headers["Content-Type"] == "text/css; charset=utf-8"


def test_a_page_with_no_type_is_rewritten(server):
    assert 'href="/web/20260101120000/https://live.test/"' in server.get(f"{AT}/untyped").text


def test_redirects_stay_inside_and_never_loop(server):
    moved = server.get(f"{AT}/dir")
    assert (moved.status, moved.headers["Location"]) == (301, f"{AT}/dir/#top")
    assert "a folder" in server.get(f"{AT}/dir/").text
    assert server.get(f"{AT}/loop").headers["Location"] == f"{AT}/loop/"
    assert server.get(f"{AT}/loop/").status == 404
    assert server.get(f"{AT}/gone").status == 410


@pytest.mark.parametrize("form", ["http://www.example.org/news", "https://example.org/news/"])
def test_another_form_of_a_url_leads_to_the_captured_one(server, form):
    assert server.get(f"/web/20260101120000/{form}").headers["Location"] == f"{AT}/news"


@pytest.mark.parametrize("form", ["example.org/news", "https:/example.org/news"])
def test_a_scheme_may_be_missing_or_squeezed_by_a_proxy(library, form):
    assert library.server.get(f"/web/2026id_/{form}").body == library.second


def test_escapes_in_a_url_are_kept(server):
    assert server.get(f"{AT}/q?b=%2F&a='%25").body == b"query"
    assert server.get(f"{AT}/a%7Cb?").body == b"odd"


@pytest.mark.parametrize(
    ("header", "part"),
    [
        ("bytes=0-9", slice(0, 10)),
        ("bytes=1000000-", slice(1_000_000, None)),
        ("bytes=-5", slice(-5, None)),
        ("bytes=3071990-9999999", slice(3_071_990, None)),
    ],
)
def test_ranges_of_media(library, header, part):
    answer = library.server.get(f"{AT}/film", {"Range": header})
    start, stop, _ = part.indices(len(library.film))
    assert (answer.status, answer.body) == (206, library.film[part])
    assert answer.headers["Content-Range"] == f"bytes {start}-{stop - 1}/{len(library.film)}"


def test_ranges_that_cannot_be_met_or_do_not_apply(library):
    get, film = library.server.get, f"{AT}/film"
    assert get(film, {"Range": "bytes=9999999-"}).status == 416
    for headers in ({"Range": "bytes=9-1"}, {"Range": "bytes=0-1", "If-Range": '"other"'}):
        assert get(film, headers).body == library.film
    head = get(film, method="HEAD")
    assert (head.body, head.headers["Content-Length"]) == (b"", str(len(library.film)))
    assert get(film, {"Range": "bytes=0-1", "If-Range": head.headers["ETag"]}).status == 206


def test_hidden_captures_are_withheld_everywhere(library):
    server, url = library.server, f"{SITE}/private/a"
    for path in ("/web/2026/", "/web/2026id_/", "/web/", "/timegate/", "/url?url="):
        assert server.get(path + url).status == 451
    # This has the same SURT, and the block's pattern does not match it.
    assert server.get(f"/web/2026/{SITE}/PRIVATE/a").status == 404
    assert server.get(f"/timemap/link/{url}").status == 404
    assert server.cdx(url) == []
    assert url not in [line["url"] for line in server.cdx(f"{SITE}/*")]
    for path in ("/", "/search", "/search?q=classified&kind=all"):
        assert "Classified" not in server.get(path).text
    assert server.get(f"/web/2026id_/{SITE}/copy").status == 451


def test_objects_give_one_visible_record_and_nothing_else(library):
    server, secret, store = library.server, library.secret, library.archive.store
    line = server.cdx(f"{SITE}/news")[0]
    key, offset, length = line["filename"], int(line["offset"]), int(line["length"])

    def get(start, end="", key=key):
        return server.get(f"/objects/{key}", {"Range": f"bytes={start}-{end}"})

    assert get(offset, offset + length - 1).body == store.read(key, offset, length)
    assert secret.object == key and secret.offset > offset
    assert get(offset).body == store.read(key, offset, length)
    for start in (0, offset + 1, secret.span_offset, secret.offset):
        assert get(start).status == 403
    assert server.get(f"/objects/{key}").status == 403
    for other in ("blocks.json", f"index/{key}.jsonl.gz", f"raw/../{key}", "raw/a%00.warc.gz"):
        assert get(offset, key=other).status == 404


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *[(name, 200) for name in ("localhost:1", "127.0.0.1", "[::1]:80", "archive.example")],
        *[(name, 421) for name in ("evil.test", "127.0.0.1.evil.test", "localhost;x", "")],
    ],
)
def test_only_known_host_names_are_answered(server, host, status):
    assert server.get(f"{AT}/news", {"Host": host}).status == status


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/web/", 400),
        ("/web/20261399/https://example.org/", 400),
        ("/web/2026/javascript:alert(1)", 400),
        ("/web/2026/https://%00%ff/", 400),
        ("/web/2026/https://example.org/%00%ff'\\", 404),
        ("/url?url=https://example.org/news&page=0", 400),
        ("/diff?url=https://example.org/news&a=1&b=2", 404),
        ("/crawl?collection=..&id=..", 404),
        ("/search?q=%27%5C%00%25&domain=%27", 200),
        ("/static/..%2Fapp.py", 404),
    ],
)
def test_bad_addresses_get_a_plain_answer(server, path, status):
    assert server.get(path, {"Accept": "text/html"}).status == status


def test_it_only_reads(server):
    assert server.get(f"{AT}/news", method="POST").status == 405


def test_bad_options_get_one_sentence(archive):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in run("serve", "--port", taken.getsockname()[1], code=2).stderr
    assert "--port" in run("serve", "--port", "99999", code=2).stderr
    assert "no archive" in run("serve", "--archive", "nowhere", code=2).stderr
