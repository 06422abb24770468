"""Answers whose start or end is not marked as it should be."""

from tests.support.cli import run, run_json
from tests.support.crawls import FILLER, captures, crawl, payload, reasons, records
from tests.support.site import Raw
from tests.support.tls import closing_server


def test_a_site_that_speaks_http_0_9(site):
    page, gif = f"<TITLE>1992</TITLE><IMG SRC=a.gif>{FILLER}".encode(), b"GIF89a\0\0\0\0"
    site["/"], site["/a.gif"], site.default = Raw(page), Raw(gif), Raw(b"<H1>No such file</H1>")
    for _ in range(2):
        crawl(site.url())
    rows = [row for row in captures() if row.kind != "robots"]
    assert [(row.mime, payload(row)) for row in rows] == [
        ("text/html", page),
        ("image/gif", gif),
    ] * 2
    assert (rows[0].type, rows[0].title, rows[2].type) == ("resource", "1992", "revisit")
    run("verify")


def test_a_body_that_ends_with_no_close_notify_is_marked_and_not_retried():
    answer = b'HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nETag: "a"\r\n\r\n' + FILLER.encode()
    with closing_server(answer, "silence") as (url, requests):
        for _ in range(2):
            run_json("crawl", url, "--delay", "0")
    asked = [request for request in requests if request.startswith(b"GET / ")]
    # The second crawl must see the body again, in case the first one had only a part.
    assert len(asked) == 2 and b"if-none-match" not in asked[1].lower()
    assert [row.truncated for row in captures(url=url)] == [None, None]
    assert reasons() == {}
    stored = [r for r in records() if r.url == url and r.type != "request"]
    assert ["close_notify" in r.fields["archiver-maybe-truncated"] for r in stored] == [True] * 2
