"""TLS, and proxies."""

import random
import socket
import ssl
import threading
from datetime import UTC, datetime

import pytest
import trustme

from archiver.errors import UsageError
from archiver.net.guard import is_public
from tests.support.proxy import Proxy
from tests.support.site import Reply, Site
from tests.support.tls import closing_server

CA = trustme.CA()
EVERYTHING = {"*": "127.0.0.1"}


def serving(certificate):
    """A server's context, which lists the name asked for in each handshake."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    context.names = names = []
    context.sni_callback = lambda connection, name, context: names.append(name)
    return context


@pytest.fixture
def https(http, tmp_path):
    CA.cert_pem.write_to_path(tmp_path / "ca.pem")
    return lambda **options: http(ca_file=tmp_path / "ca.pem", resolve=EVERYTHING, **options)


def test_a_good_certificate(https):
    context = serving(CA.issue_cert("a.test", "127.0.0.1"))
    body = random.Random(1).randbytes(700_000)
    client = https(strict_tls=True)
    with Site(tls=context) as site:
        site["/"] = lambda hit: Reply(hit.body)
        for host in ("a.test", "a.test", "a.test.", "127.0.0.1"):
            got = client.get(site.url(host=host), method="POST", body=body)
            assert (got.body.read(), got.unverified, got.truncated) == (body, None, None)
    assert context.names == ["a.test", "a.test", None]


@pytest.mark.parametrize(
    ("certificate", "problem"),
    [
        (trustme.CA().issue_cert("a.test"), "unable to get local issuer certificate"),
        (CA.issue_cert("a.test", not_after=datetime(2001, 1, 1, tzinfo=UTC)), "has expired"),
        (CA.issue_cert("b.test"), "Hostname mismatch"),
    ],
    ids=["unknown-issuer", "expired", "other-name"],
)
def test_a_bad_certificate_is_noted_or_refused(https, certificate, problem):
    context = serving(certificate)
    with Site(tls=context) as site:
        site["/"] = "ok"
        error = https(strict_tls=True).failure(site.url(host="a.test"))
        assert (error.reason, error.retry, site.hits) == ("certificate", False, [])
        assert problem in error.detail
        client = https(max_idle_connections=0)
        for handshakes in (3, 4):
            got = client.get(site.url(host="a.test"))
            assert (got.body.read(), len(context.names)) == (b"ok", handshakes)
            assert problem in got.unverified


@pytest.mark.parametrize(
    ("fields", "ending", "truncated", "unconfirmed"),
    [
        (b"", "notify", None, False),
        (b"", "silence", None, True),
        (b"", "mid-record", "disconnect", False),
        (b"Content-Length: 40000\r\n", "silence", None, False),
    ],
)
def test_how_sure_the_end_of_a_body_is(http, fields, ending, truncated, unconfirmed):
    body = b"x" * 40_000
    with closing_server(b"HTTP/1.1 200 OK\r\n" + fields + b"\r\n" + body, ending) as (url, _):
        got = http().get(url)
    assert (got.body.read(), got.truncated, got.end_unconfirmed) == (body, truncated, unconfirmed)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_old_server(https):
    context = serving(CA.issue_cert("a.test"))
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1
    with Site(tls=context) as site:
        site["/"] = "ok"
        got = https().get(site.url(host="a.test"))
        assert got.body.read() == b"ok"
        assert "a modern TLS handshake failed" in got.unverified
        assert https(strict_tls=True).failure(site.url(host="a.test")).reason == "tls"


@pytest.mark.parametrize(("last", "truncated"), [(b"", None), (b"no TLS record", "disconnect")])
def test_an_end_with_no_close_notify(https, last, truncated):
    context = serving(CA.issue_cert("a.test"))
    context.set_alpn_protocols(["h2", "http/1.1"])

    def answer():
        with context.wrap_socket(server.accept()[0], server_side=True) as peer:
            peer.recv(1000)
            peer.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + peer.selected_alpn_protocol().encode())
            socket.socket.sendall(peer, last)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        got = https().get(f"https://a.test:{server.getsockname()[1]}/")
    assert (got.body.read(), got.truncated) == (b"http/1.1", truncated)


def test_a_handshake_that_hangs(https):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"https://a.test:{server.getsockname()[1]}/"
        assert https(connect_timeout=0.05).failure(url).reason == "timeout"


def test_a_ca_file_that_is_missing(http, site, tmp_path):
    with pytest.raises(UsageError, match=r"none\.pem"):
        http(ca_file=tmp_path / "none.pem").get(f"https://127.0.0.1:{site.port}/")


def test_http_through_a_proxy(http, site):
    site["/x"] = "ok"
    url = site.url("/x", host="a.test")
    client = http()
    with Proxy(login=("me", "p@ss")) as proxy:
        got = client.get(url, proxy=proxy.url("me:p%40ss"), allow_address=lambda *_: False)
        error = client.failure(url, proxy=proxy.url("me:hunter2"))
    assert (got.body.read(), got.address, proxy.log[0].target) == (b"ok", None, url)
    assert got.request.endswith(b"\r\nProxy-Authorization: [masked]\r\n\r\n")
    assert (error.reason, error.retry, "hunter2" in error.detail) == ("proxy", False, False)


def test_a_site_that_is_reached_directly_gets_no_proxy_login(http, site):
    http().get(site.url(), headers=[("Proxy-Authorization", "Basic bWU6cHc=")])
    assert [*site.hits[0].headers] == ["host"]


def test_https_through_a_proxy(https, closed_port):
    client = https()
    with Site(tls=serving(CA.issue_cert("a.test"))) as site, Proxy(login=("me", "pw")) as proxy:
        site["/"] = "ok"
        url = site.url(host="a.test")
        header = [("Proxy-Authorization", "Basic bWU6cHc=")]
        for fields in ({"proxy": proxy.url("me:pw")}, {"proxy": proxy.url(), "headers": header}):
            for _ in range(2):
                got = client.get(url, **fields)
                assert (got.body.read(), got.address, got.unverified) == (b"ok", None, None)
        assert [(ask.method, ask.target) for ask in proxy.log] == [("CONNECT", url[8:-1])] * 2
        assert [list(hit.headers) for hit in site.hits] == [["host"]] * 4
        error = client.failure(url, proxy=proxy.url())
        assert (error.reason, error.retry) == ("proxy", False)
        error = client.failure(f"https://a.test:{closed_port}/", proxy=proxy.url("me:pw"))
        assert (error.reason, error.retry, error.reached) == ("proxy", True, False)


@pytest.mark.parametrize("host", ["127.0.0.1", "0x7f.1", "localhost", "a.localhost."])
def test_the_guard_holds_behind_a_proxy(http, site, host):
    with Proxy() as proxy:
        fields = {"proxy": proxy.url(), "allow_address": lambda host, ip: is_public(ip)}
        assert http().failure(site.url(host=host), **fields).reason == "private-address"
    assert proxy.log == []


def test_a_proxy_that_is_down(http, site, closed_port):
    error = http().failure(site.url(), proxy=f"127.0.0.1:{closed_port}")
    assert (error.reason, error.retry, error.reached, site.hits) == ("proxy", True, False, [])
