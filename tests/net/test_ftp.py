import os
import re
from dataclasses import replace

import pytest

from archiver.net.ftp_session import FtpSession
from archiver.net.guard import is_public
from archiver.net.listing import parse_listing
from tests.support.ftp import ftp_server

DATA = bytes(range(256)) * 400 + b"\r\n\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pub" / "sub dir").mkdir(parents=True)
    (tmp_path / "data.tar.gz").write_bytes(DATA)
    for name in ("voilà".encode(), b"caf\xe9.txt", b"<a>&#.txt", b" padded "):
        (tmp_path / "pub" / os.fsdecode(name)).write_bytes(name)
    return tmp_path


@pytest.fixture
def server(folder):
    with ftp_server(folder) as server:
        server.handler.unicode_errors = "surrogateescape"
        yield server


def arguments(server, command):
    return [argument for _, name, argument in server.log if name == command]


def links(exchange):
    return re.findall(r'href="([^"]*)"', exchange.body.read().decode())


def test_files_share_one_anonymous_login(ftp, server):
    client = ftp()
    got = client.get(server.url("/data.tar.gz;type=i"))
    assert (got.body.read(), got.mime, got.head) == (DATA, "application/gzip", None)
    assert (got.truncated, got.address) == (None, "127.0.0.1")
    got = client.get(server.url("/pub/voil%C3%A0"))
    assert (got.body.read(), got.mime) == ("voilà".encode(), "application/octet-stream")
    assert arguments(server, "USER") == ["anonymous"]


@pytest.mark.parametrize("without", [(), ("MLSD", "EPSV", "SIZE")], ids=["modern", "old"])
def test_a_directory_is_a_page_of_links_that_work(ftp, folder, without):
    with ftp_server(folder, without=without) as server:
        server.handler.unicode_errors = "surrogateescape"
        client = ftp()
        got = client.get(server.url("/pub"))
        assert (got.mime, got.truncated) == ("text/html", None)
        assert got.body.read() == client.get(server.url("/pub/")).body.read()
        names = ["%20padded%20", "%3Ca%3E%26%23.txt", "caf%E9.txt", "sub%20dir/", "voil%C3%A0"]
        assert links(got) == [server.url("/pub/" + name) for name in names]
        assert b">&lt;a&gt;&amp;#.txt</a>" in got.body.read()
        assert client.get(links(got)[1]).body.read() == b"<a>&#.txt"
        assert client.get(links(got)[0]).body.read() == b" padded "
        assert links(client.get(links(got)[3])) == []
        assert len(arguments(server, "USER")) == 1


def test_a_name_that_is_not_utf8_is_asked_for_as_bytes(ftp, server):
    server.handler.encoding = "latin-1"
    server.handler.ftp_RETR = lambda self, path: self.respond("550 No.")
    ftp().failure(server.url("/pub/caf%E9.txt"))
    assert arguments(server, "RETR") == ["/pub/caf\xe9.txt"]


def test_an_unknown_listing_format_falls_back_to_names(ftp, folder):
    def odd(self, path):
        self.push_dtp_data(b"DATA.TAR;1  9/16  1-JAN-1990\r\n", cmd="LIST")

    with ftp_server(folder, without=["MLSD"]) as server:
        server.handler.ftp_LIST = odd
        assert links(ftp().get(server.url())) == [server.url("/data.tar.gz"), server.url("/pub")]


def test_listing_formats():
    lines = [
        b"total 12",
        b"drwxr-sr-x+  2 ftp ftp 4096 Jan  1  2020 .",
        b"drwxr-sr-x+  2 ftp ftp 4096 Jan  1  2020 May 1 2020 notes",
        b"lrwxrwxrwx   1 0 7 Feb 29 12:00 latest -> v1/",
        b"-rw-r--r--   1 a b 7 2020-01-01 12:00 iso",
        b"01-02-20  03:04PM       <DIR>          My Files",
        b"01-02-2020  15:04                1,234 a.txt",
    ]
    expected = {b"May 1 2020 notes": True, b"latest": False, b"iso": False}
    expected |= {b"My Files": True, b"a.txt": False}
    assert parse_listing("LIST", b"\r\n".join(lines)) == (expected, True)


def test_logins(ftp, folder):
    client = ftp()
    with ftp_server(folder, users={"me": "p@ss"}) as server:
        url = server.url("/data.tar.gz")
        assert client.get(url, login=("me", "p@ss")).body.read() == DATA
        assert client.get(url.replace("//", "//me:p%40ss@")).url == url
        for login in (None, ("me", "hunter2")):
            error = client.failure(url, login=login)
            assert (error.reason, error.retry) == ("ftp", False)
            assert error.detail == "The FTP server answered the login with 530."


def test_refusals(ftp, server):
    client = ftp()
    for path in ("/none", "/none/"):
        error = client.failure(server.url(path))
        assert (error.reason, error.retry, "550" in error.detail) == ("ftp", False, True)
    server.handler.ftp_RETR = lambda self, path: self.respond("450 Busy.")
    assert client.failure(server.url("/data.tar.gz")).retry


def test_what_is_refused_before_connecting(ftp, server):
    client = ftp()
    assert client.failure(server.url("/a%0D%0ANOOP")).reason == "ftp"
    assert client.failure(server.url(), proxy=server.url()).reason == "proxy"
    error = client.failure(server.url(), allow_address=lambda host, ip: is_public(ip))
    assert (error.reason, server.log) == ("private-address", [])


def test_data_comes_only_from_the_address_that_was_dialled(ftp, folder):
    with ftp_server(folder, without=["EPSV"]) as server:
        server.handler.masquerade_address = "127.0.0.2"
        assert ftp().get(server.url("/data.tar.gz")).body.read() == DATA


@pytest.mark.parametrize(("spare", "truncated"), [(1, None), (0, None), (-1, "length")])
def test_the_size_cap(ftp, server, spare, truncated):
    got = ftp().get(server.url("/data.tar.gz"), max_size=len(DATA) + spare)
    assert (got.body.read(), got.truncated) == (DATA[: len(DATA) + spare], truncated)


def test_a_short_transfer_is_truncated_whatever_the_server_says(ftp, server):
    server.handler.ftp_RETR = lambda self, path: self.push_dtp_data(DATA[:400], cmd="RETR")
    got = ftp().get(server.url("/data.tar.gz"))
    assert (got.body.read(), got.truncated) == (DATA[:400], "disconnect")


def test_deadlines(ftp, server, monkeypatch):
    def impatient_read(session, read=FtpSession.read):
        # Only now, since the steps before the transfer may be slow on a busy machine.
        session._options = replace(session._options, idle_timeout=0.05)
        return read(session)

    monkeypatch.setattr(FtpSession, "read", impatient_read)
    server.handler.ftp_RETR = lambda self, path: self.respond("150 Any moment now.")
    assert ftp(idle_timeout=0).get(server.url("/data.tar.gz")).truncated == "time"
    server.handler.ftp_USER = lambda self, name: None
    assert ftp().failure(server.url(), total_timeout=0.05).reason == "timeout"


def test_a_stale_session_is_replaced(ftp, server):
    server.handler.banner = "Welcome\r\n2024 was a good year\r\n" + "x" * 80
    server.handler.ftp_NOOP = lambda self, line: self.close()
    paced = []

    async def pace():
        paced.append(len(arguments(server, "USER")))

    client = ftp()
    for _ in range(2):
        assert client.get(server.url("/data.tar.gz"), pace=pace).body.read() == DATA
    assert (paced, len(arguments(server, "USER"))) == ([0, 1], 2)


def test_old_forms_of_reply(ftp, server):
    def respond(self, reply, **options):
        if reply.startswith("227"):
            reply = reply.replace("(", "").replace(")", "")
        plain(self, reply.replace("230 ", "202 "), **options)

    plain, server.handler.respond = server.handler.respond, respond
    server.handler.ftp_EPSV = lambda self, line: self.respond("522 Not on this network.")
    server.handler.ftp_PWD = lambda self, line: self.respond("550 A secret.")
    assert ftp().get(server.url("/data.tar.gz")).body.read() == DATA


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("Hello", "bad-response"),
        ("227 No port", "bad-response"),
        ("227 (127,0,0,1,0,0)", "bad-response"),
        ("227-" + "\r\n" * 2000, "header-size"),
    ],
    ids=lambda value: value[:12],
)
def test_replies_that_cannot_be_used(ftp, server, reply, reason):
    server.handler.ftp_EPSV = lambda self, line: self.respond("229 No port")
    server.handler.ftp_PASV = lambda self, line: self.respond(reply)
    assert ftp(max_header_size=1000).failure(server.url("/data.tar.gz")).reason == reason


def test_a_full_disk_is_an_os_error(ftp, server, full_disk):
    with pytest.raises(OSError, match="No space left"):
        ftp(spool_threshold=10).get(server.url("/data.tar.gz"))
