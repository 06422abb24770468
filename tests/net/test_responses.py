"""What is kept of a response, however the server sends it."""

import gzip
import itertools
import socket
import tracemalloc
from datetime import UTC, datetime

import pytest

from tests.support.site import Raw, Reply

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


def test_an_exchange_holds_the_bytes_of_both_sides(http, site):
    head = b"HTTP/1.0 200 Fine\r\nSet-Cookie: a=1\r\ncOnTeNt-TyPe: Text/HTML; x=y\r\n"
    head += b"Set-Cookie: b=2\r\n\r\n"
    site["/a?b=%7e"] = Raw(0.05, head, b"hello")
    before = datetime.now(UTC)
    got = http().get(site.url("/a?b=%7e#part"), headers=[("x-B", "\xe9"), ("X-a", "2")])
    sent = b"GET /a?b=%%7e HTTP/1.1\r\nHost: 127.0.0.1:%d\r\nx-B: \xe9\r\nX-a: 2\r\n\r\n"
    assert got.request == site.hits[0].raw == sent % site.port
    assert (got.raw_head, got.body.read(), got.truncated) == (head, b"hello", None)
    assert (got.url, got.mime, got.address) == (site.url("/a?b=%7e"), "text/html", "127.0.0.1")
    assert got.head.get_all("set-cookie") == ["a=1", "b=2"]
    assert before <= got.time <= datetime.fromtimestamp(site.hits[0].time + 0.001, UTC)
    assert got.latency >= 0.04


@pytest.mark.parametrize(
    "head",
    [
        b"HTTP/1.1 200 Tr\xe8s bien\r\nX: caf\xe9\r\nY: caf\xc3\xa9\r\nContent-Length: 5\r\n\r\n",
        OK + b"no colon here\r\nContent-Length: 5\r\n\r\n",
        b"HTTP/1.1 200\nContent-Length: 5\n\n",
        OK + b"Content-Length: 5\r\nContent-Length: 5\r\n\r\n",
        OK + b"X: " + b"y" * 20_000 + b"\r\nContent-Length:\r\n 5\r\n\r\n",
    ],
    ids=["not-ascii", "no-colon", "bare-lf", "doubled-length", "long-and-folded"],
)
def test_sloppy_heads_are_kept_as_sent(http, site, head):
    site["/"] = Raw(b"\r\n\n", head, b"hello", close=False)
    got = http().get(site.url())
    assert (got.raw_head, got.body.read(), got.truncated) == (head, b"hello", None)


@pytest.mark.parametrize(
    ("stray", "line", "status"),
    [
        (b"", b"HTTP 200 Document follows", 200),
        (b"", b"HTTP/1.1 OK", 200),
        (b"", b"HTTP/1.0", 200),
        (b"", b"http/1.10  0404Gone", 404),
        (b"\xef\xbb\xbf", b"HTTP/1.1 404 Gone", 404),
        (b"\r\n0\r\n", b"HTTP/1.1 200 OK", 200),
    ],
)
def test_odd_status_lines_are_read_as_a_browser_reads_them(http, site, stray, line, status):
    head = line + b"\r\nA: b\rContent-Type: image/gif\r\n\r\n"
    site["/"] = Raw(stray + head + b"GIF89a")
    got = http().get(site.url())
    assert (got.head.status, got.mime) == (status, "image/gif")
    assert (got.raw_head, got.body.read()) == (head, b"GIF89a")


@pytest.mark.parametrize(
    ("body", "mime"),
    [(b"\n<TITLE>Old</TITLE>", "text/html"), (b"<p>", "text/html"), (b"GIF89a....", "image/gif")],
)
def test_an_answer_with_no_head(http, site, body, mime):
    site["/"] = Raw(body[:2], 0.01, body[2:])
    got = http().get(site.url())
    assert (got.raw_head, got.body.read(), got.truncated) == (b"", body, None)
    assert (got.head.status, got.mime) == (200, mime)


def test_plain_text_with_no_head_is_taken_on_the_usual_port(http, site):
    site.default = Raw(b"Only some text.")
    got = http().get("http://a.test/", proxy=site.url(""))
    assert (got.body.read(), got.mime) == (b"Only some text.", "text/plain")
    assert http().failure("http://a.test:81/", proxy=site.url("")).reason == "bad-response"


def test_the_late_tail_of_a_body_is_no_answer_of_its_own(http, site):
    site["/"] = [Reply("one"), Raw(b"<p>the rest of one"), Reply("two")]
    client = http()
    assert [client.get(site.url()).body.read() for _ in range(2)] == [b"one", b"two"]


def test_one_body_framed_in_many_ways(http, site):
    both = OK + b"content-length: 2\r\ntransfer-encoding:  chunked\r\n\r\n"
    site["/"] = [
        Reply(b"hello"),
        Raw(CHUNKED, b"5\r\nhello\r\n0\r\n\r\n", close=False),
        Raw(CHUNKED, b"2;x=y\r\nhe\r\n", 0.01, b"3\nllo\n0\r\nA: b\r\n\r\n", close=False),
        Raw(both, b"5\r\nhello\r\n0\r\n\r\n", close=False),
        Raw(CHUNKED, 0.01, b"hello"),
    ]
    client = http()
    got = [client.get(site.url()) for _ in range(5)]
    assert [(each.body.read(), each.truncated) for each in got] == [(b"hello", None)] * 5
    assert [each.raw_head for each in got[2:]] == [
        OK + b"X-Crawler-Transfer-Encoding: chunked\r\n\r\n",
        OK + b"X-Crawler-Content-Length: 2\r\nX-Crawler-Transfer-Encoding:  chunked\r\n\r\n",
        CHUNKED,
    ]
    assert [hit.connection for hit in site.hits] == [1, 1, 1, 1, 2]


def test_content_coding_is_kept(http, site):
    packed = gzip.compress(b"hello")
    site["/"] = Reply(packed, headers={"Content-Encoding": "gzip"})
    assert http().get(site.url()).body.read() == packed


def test_interim_heads_are_kept_apart(http, site):
    interim = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
    site["/"] = Raw(interim, 0.01, OK + b"\r\nhello")
    heads = []
    got = http().get(site.url(), on_head=lambda head: heads.append(head.status) or True)
    assert (got.interim, got.raw_head, heads) == (interim, OK + b"\r\n", [200])


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 204), ("GET", 304)])
def test_answers_that_have_no_body(http, site, method, status):
    head = b"HTTP/1.1 %d X\r\nContent-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n" % status
    site["/"] = Raw(head, close=False)
    got = http().get(site.url(), method=method, on_head=lambda head: False)
    assert (got.raw_head, got.body.size, got.truncated) == (head, 0, None)


def test_a_body_that_ends_early_is_truncated(http, site):
    site["/length"] = Raw(OK + b"Content-Length: 1000\r\n\r\n", b"x" * 400)
    site["/chunks"] = Raw(CHUNKED, b"190\r\n", b"x" * 400, b"\r\n")
    for target in site.pages:
        got = http().get(site.url(target))
        assert (got.body.read(), got.truncated) == (b"x" * 400, "disconnect")


def test_a_reset_is_not_the_end_of_a_body(http):
    with socket.create_server(("127.0.0.1", 0)) as server:
        accepted = []

        async def answer():
            accepted.append(server.accept()[0])
            accepted[0].sendall(OK + b"\r\npart")

        def reset(data):
            accepted[0].close()  # with the request unread, which makes it a reset
            return True

        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        got = http().get(url, pace=answer, on_data=reset)
    assert (got.body.read(), got.truncated) == (b"part", "disconnect")


@pytest.mark.parametrize(("size", "truncated"), [(99, None), (100, None), (101, "length")])
def test_the_size_cap(http, site, size, truncated):
    body = b"x" * size
    site["/length"] = Reply(body)
    site["/chunks"] = Raw(CHUNKED, b"%x\r\n%s\r\n" % (size, body), 0.01, b"0\r\n\r\n")
    site["/close"] = Raw(OK + b"\r\n", body[:100], 0.01, body[100:])
    client = http(max_size=100)
    for target in site.pages:
        got = client.get(site.url(target))
        assert (got.body.read(), got.truncated) == (body[:100], truncated)
    assert client.get(site.url("/length"), max_size=0).body.read() == body


def test_a_silent_server_times_out(http, site):
    site["/"] = Raw(60.0)
    error = http(idle_timeout=0.05).failure(site.url())
    assert (error.reason, error.retry, error.reached) == ("timeout", True, True)


def test_a_body_that_stalls_is_cut(http, site, http_clock):
    site["/"] = Raw(OK + b"\r\nabc", 60.0)
    got = http(idle_timeout=0.05).get(site.url(), on_data=lambda _: http_clock.advance(0.06))
    assert (got.body.read(), got.truncated) == (b"abc", "time")


def test_a_body_that_drips_for_ever_is_cut(http, site, http_clock):
    site["/"] = Raw(OK + b"\r\n", itertools.cycle([b"x", 0.01]))
    client = http()
    client.get(site.url("/other"))  # connecting goes by the real clock, so it is done beforehand
    got = client.get(site.url(), total_timeout=0.05, on_data=lambda _: http_clock.advance(0.01))
    assert (set(got.body.read()), got.truncated) == ({ord("x")}, "time")


def test_a_slow_body_is_not_idle(http, site, http_clock):
    site["/"] = Raw(OK + b"\r\n", [b"x", 0.02] * 10)
    got = http(idle_timeout=0.05).get(site.url(), on_data=lambda _: http_clock.advance(0.02))
    assert (got.body.read(), got.truncated) == (b"x" * 10, None)


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        (b"", "disconnect"),
        (OK + b"Content-", "disconnect"),
        (b"SSH-2.0-OpenSSH\r\n", "bad-response"),
        (b"HTTP/1.1 100 Continue\r\n\r\n<html>hello", "bad-response"),
        (OK + b"X: " + b"y" * 300_000 + b"\r\n\r\n", "header-size"),
    ],
    ids=["nothing", "half-a-head", "not-http", "no-head-after-an-interim", "huge"],
)
def test_no_usable_head(http, site, sent, reason):
    site["/"] = Raw(sent)
    assert http().failure(site.url()).reason == reason
    assert len(site.hits) == 1


def test_hooks_stop_a_download(http, site):
    site["/"] = Raw(OK + b"Content-Length: 9\r\n\r\nabc", 60.0)
    site["/small"] = "abc"
    client = http()
    got = client.get(site.url(), on_head=lambda head: False)
    assert (got.body.read(), got.truncated) == (b"", "unspecified")
    got = client.get(site.url(), on_data=lambda data: False)
    assert (got.body.read(), got.truncated) == (b"abc", "unspecified")
    assert client.get(site.url("/small"), on_data=lambda data: False).truncated is None


@pytest.mark.parametrize("hook", ["on_head", "on_data", "pace", "allow_address"])
def test_an_error_in_a_hook_propagates(http, site, hook):
    def fail(*arguments):
        raise KeyError("mine")

    client = http()
    with pytest.raises(KeyError, match="mine"):
        client.get(site.url(), **{hook: fail})
    client.wait_until(lambda: site.open_connections == 0)


def test_a_large_body_goes_to_disk(http, site, tmp_path):
    site["/"] = Raw(OK + b"\r\n", itertools.repeat(b"x" * (1 << 18), 128))
    tracemalloc.start()
    try:
        got = http(spool_folder=tmp_path).get(site.url())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (got.body.size, got.body.spooled, got.truncated) == (32 << 20, True, None)
    assert peak < 8 << 20
    got.body.close()


def test_a_full_disk_is_an_os_error(http, site, full_disk):
    site["/"] = "x" * 100
    with pytest.raises(OSError, match="No space left"):
        http(spool_threshold=10).get(site.url())
