import pytest

from archiver.net.errors import FetchError
from archiver.net.options import Fetch
from archiver.net.request import build_request


@pytest.mark.parametrize(
    ("url", "target", "host"),
    [
        ("HTTP://Example.test", "/", "example.test"),
        ("http://example.test:80?q#f", "/?q", "example.test"),
        ("https://a_b.test:80/a/../%7e|?", "/a/../%7e|?", "a_b.test:80"),
        ("http://bücher.test/ä b", "/%C3%A4%20b", "xn--bcher-kva.test"),
        ("http://[::1]:8080//x", "//x", "[::1]:8080"),
    ],
)
def test_the_request_for_a_url(url, target, host):
    expected = f"GET {target} HTTP/1.1\r\nHost: {host}\r\n\r\n"
    assert build_request(Fetch(url)).wire == expected.encode()


def test_secrets_are_sent_but_not_recorded():
    headers = [("X-Key", "hunter2"), ("Accept", "*/*")]
    fetch = Fetch("http://me:p%40ss@a.test/", headers=headers, secret_headers=frozenset({"x-key"}))
    request = build_request(fetch)
    form = b"GET / HTTP/1.1\r\nHost: a.test\r\nX-Key: %s\r\nAccept: */*\r\n"
    form += b"Authorization: %s\r\n\r\n"
    assert request.wire == form % (b"hunter2", b"Basic bWU6cEBzcw==")
    assert request.record == form % (b"[masked]", b"[masked]")
    assert request.url == "http://a.test/"


@pytest.mark.parametrize(
    ("headers", "body", "rest"),
    [
        ([], b"", b"Host: a.test\r\nContent-Length: 0\r\n\r\n"),
        ([], b"a=1", b"Host: a.test\r\nContent-Length: 3\r\n\r\na=1"),
        ([("content-length", "9"), ("host", "b")], b"a", b"content-length: 1\r\nhost: b\r\n\r\na"),
    ],
)
def test_host_and_length_are_sent_once(headers, body, rest):
    request = build_request(Fetch("http://a.test/", "POST", headers, body))
    assert request.wire == b"POST / HTTP/1.1\r\n" + rest


@pytest.mark.parametrize(
    "fields",
    [
        {"url": "http://me:hunter2@a.test/\r\nX: y"},
        {"url": "http://me:hunter2@a.test:99999/"},
        {"url": "http://a.test\n/"},
        {"url": "http://[::1/"},
        {"url": "http://.a.test/"},
        {"url": "http:///"},
        {"url": "file:///etc/hosts"},
        {"url": "/relative"},
        {"method": "GET /"},
        {"headers": [("A", "hunter2\nB: c")]},
        {"headers": [("A", "b\r")]},
        {"headers": [("A", "b\0")]},
        {"headers": [("A\r\nB", "c")]},
        {"headers": [("A", "€")]},
        {"proxy": "socks5://me:hunter2@proxy.test"},
    ],
)
def test_what_cannot_be_sent_is_refused(fields):
    with pytest.raises(FetchError) as caught:
        build_request(Fetch(**{"url": "http://a.test/", **fields}))
    assert (caught.value.retry, caught.value.reached) == (False, False)
    assert "hunter2" not in caught.value.detail
