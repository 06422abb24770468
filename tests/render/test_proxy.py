"""The proxy, as any HTTP client sees it."""

import asyncio
import http.client
import os
import random
import socket
import ssl
import subprocess

import pytest

from archiver.reasons import Reason
from archiver.render.messages import FAILURE, RequestHead, frame, parse_request_head, pieces_of
from archiver.render.network import Answer
from archiver.render.proxy import MAX_BODY_SIZE, Proxy
from tests.support.rendering import FakeNetwork, answer


@pytest.fixture
def proxy(rig):
    proxy = Proxy(FakeNetwork({"/file": "0123456789"}))
    rig.submit(proxy.start()).result()
    yield proxy
    rig.submit(proxy.close()).result()


def tunnel(proxy, host="site.test", port=443):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    connection = http.client.HTTPSConnection("127.0.0.1", proxy.port, context=context)
    connection.set_tunnel(host, port)
    return connection


def send(proxy, data):
    with socket.create_connection(("127.0.0.1", proxy.port)) as connection:
        connection.sendall(data)
        return connection.makefile("rb").read()


def test_parts_are_cut_from_the_whole_file_on_one_connection(proxy):
    connection, seen = tunnel(proxy, port=8443), []
    for wanted in ("bytes=0-", "bytes=7-8", "bytes=10-", "nonsense"):
        connection.request("GET", "/file", headers={"Range": wanted})
        reply = connection.getresponse()
        seen.append((reply.status, reply.getheader("Content-Range"), reply.read()))
    connection.close()
    assert seen == [
        (206, "bytes 0-9/10", b"0123456789"),
        (206, "bytes 7-8/10", b"78"),
        (416, "bytes */10", b""),
        (200, None, b"0123456789"),
    ]
    asked = {(request.url, request.header("range")) for request in proxy.network.requests}
    assert asked == {("https://site.test:8443/file", None)}


def test_a_fault_of_the_network_fails_one_request_and_is_logged(proxy, caplog):
    proxy.network.files["/bad"] = lambda _: 1 / 0
    assert send(proxy, b"GET http://site.test/bad HTTP/1.1\r\n\r\n") == FAILURE
    assert "ZeroDivisionError" in caplog.text


def test_a_body_that_ends_early_ends_the_connection(proxy):
    proxy.network.files["/short"] = Answer(200, (), 10, [b"01234"])
    reply = send(proxy, b"GET http://site.test/short HTTP/1.1\r\n\r\n")
    assert reply.endswith(b"Content-Length: 10\r\n\r\n01234")


def test_too_large_a_request_is_refused_with_a_reason(proxy):
    size = MAX_BODY_SIZE + 1
    head = b"POST http://site.test/up HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % size
    assert send(proxy, head + bytes(size)) == FAILURE
    assert proxy.network.requests == []
    assert proxy.network.refusals[0][:3] == ("POST", "http://site.test/up", Reason.RENDER_REFUSED)


@pytest.mark.parametrize(
    "line", [b"GET /file", b"GET file:///file", b"CONNECT a@site.test:443", b"\x16\x03\x01"]
)
def test_what_is_no_request_for_a_proxy_reaches_no_network(proxy, line):
    assert b" 200 " not in send(proxy, line + b" HTTP/1.1\r\n\r\n")
    assert proxy.network.requests == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_a_proxy_with_no_password_serves_no_other_user(proxy):
    talk = f"""exec 3<>/dev/tcp/127.0.0.1/{proxy.port}
        printf 'GET http://site.test/file HTTP/1.1\\r\\n\\r\\n' >&3; head -1 <&3"""
    said = [subprocess.check_output(["bash", "-c", talk], user=uid, cwd="/") for uid in (0, 4321)]
    assert said == [b"HTTP/1.1 200 OK\r\n", b"HTTP/1.1 403 Forbidden\r\n"]


def test_closing_cancels_what_the_network_is_doing(rig, proxy):
    asked, stuck = asyncio.Event(), rig.loop.create_future()
    proxy.network.files["/stuck"] = lambda _: asked.set() or stuck
    with socket.create_connection(("127.0.0.1", proxy.port)) as connection:
        connection.sendall(b"GET http://site.test/stuck HTTP/1.1\r\n\r\n")
        rig.submit(asked.wait()).result()
        rig.submit(proxy.close()).result()
        assert connection.makefile("rb").read() == FAILURE
    assert stuck.cancelled()


def test_no_header_of_an_answer_can_change_its_framing():
    rng, asked = random.Random(1), RequestHead("GET", "/", ())
    bits = [
        "Content-Length",
        "transfer-encoding",
        "chunked",
        "\r\n",
        "\n",
        "\0",
        ":",
        " ",
        "é",
        "字",
        "9",
    ]
    for _ in range(3000):
        name, value = ("".join(rng.choices(bits, k=rng.randint(0, 3))) for _ in range(2))
        head, part = frame(asked, Answer(200, ((name, value),), 5, []))
        names = [line.partition(b":")[0].lower() for line in head.splitlines()]
        assert head.endswith(b"\r\nContent-Length: 5\r\n\r\n") and part == range(5)
        assert [names.count(n) for n in (b"content-length", b"transfer-encoding", b"")] == [1, 0, 1]


def test_a_damaged_request_is_refused_or_has_clean_fields():
    rng, whole = random.Random(2), b"POST /a HTTP/1.1\r\nHost: a\r\nContent-Length: 12\r\n\r\n"
    assert parse_request_head(whole).body_size == 12
    for _ in range(3000):
        raw = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            raw[rng.randrange(len(raw))] = rng.choice(b"\r\n\0\t :-\xb2\xff")
        if head := parse_request_head(bytes(raw)):
            assert not {*"\r\n\0"} & {*"".join([head.target, *map("".join, head.fields)])}
            assert head.body_size is None or head.body_size >= 0


def test_any_part_is_cut_rightly_from_any_chunks():
    rng = random.Random(3)
    for _ in range(1000):
        chunks = [rng.randbytes(rng.randint(0, 5)) for _ in range(5)]
        whole = b"".join(chunks)
        start, stop = sorted(rng.randint(0, len(whole)) for _ in range(2))
        assert b"".join(pieces_of(chunks, range(start, stop))) == whole[start:stop]


def test_an_answer_to_head_has_the_length_but_no_body():
    head, part = frame(RequestHead("HEAD", "/", ()), answer("", Content_Length="70"))
    assert head.endswith(b"Content-Length: 70\r\n\r\n") and not part
