"""Dialling, keeping and giving up connections."""

import asyncio
import gc
import socket

import pytest

from archiver.net.guard import is_public
from tests.support.site import Raw, Until

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
EVERYTHING = {"*": "127.0.0.1"}


def connections(site):
    return [hit.connection for hit in site.hits]


def test_a_connection_closed_while_idle_is_replaced(http, site):
    site["/"] = Raw(OK)
    client = http()
    assert [client.get(site.url()).body.read() for _ in range(3)] == [b"ok"] * 3
    assert connections(site) == [1, 2, 3]


@pytest.mark.parametrize("instead", [b"", b"the tail of the last body"])
def test_a_stale_connection_is_retried_and_paced_again(http, site, instead):
    site["/"] = ["one", Raw(instead), "two"]
    paced = []

    async def pace():
        paced.append(len(site.hits))

    client = http()
    client.get(site.url())
    assert client.get(site.url(), pace=pace).body.read() == b"two"
    assert (connections(site), paced) == ([1, 1, 2], [1, 2])


def test_a_post_is_not_sent_twice(http, site):
    site["/"] = ["one", Raw(), "two"]
    client = http()
    client.get(site.url())
    assert client.failure(site.url(), method="POST", body=b"a=1").reason == "disconnect"
    assert [hit.body for hit in site.hits] == [b"", b"a=1"]


def test_a_post_survives_a_connection_that_dies_during_the_pause(http, site):
    async def pace():
        pauses.append(1)
        while len(pauses) == 1 and site.open_connections:
            await asyncio.sleep(0.005)
        await asyncio.sleep(0.02)

    site["/"] = [Raw(OK, Until(lambda: pauses)), "two"]
    client, pauses = http(), []
    client.get(site.url())
    assert client.get(site.url(), method="POST", pace=pace).body.read() == b"two"
    assert connections(site) == [1, 2]


def test_the_pause_does_not_count_against_deadlines(http, site, http_clock):
    async def pace():
        http_clock.advance(100)

    site["/"] = Raw(0.05, OK)
    client = http(idle_timeout=30, total_timeout=30)
    assert client.get(site.url(), pace=pace).body.read() == b"ok"


@pytest.mark.parametrize("pause", [0, 0.02])
def test_extra_bytes_are_not_taken_for_the_next_answer(http, site, pause):
    site["/extra"] = Raw(OK, pause, b"HTTP/1.1 200 OK\r\n\r\nforged", close=False)
    site["/"] = "real"
    client = http()
    assert client.get(site.url("/extra")).body.read() == b"ok"
    client.wait_until(lambda: site.open_connections == 0)
    assert client.get(site.url()).body.read() == b"real"


def test_the_longest_idle_connection_goes_first(http, site):
    client = http(max_idle_connections=2, resolve=EVERYTHING)
    for host in "abacab":
        client.get(site.url(host=f"{host}.test"))
    assert connections(site) == [1, 2, 1, 3, 1, 4]


def test_idle_connections_expire(http, site, monkeypatch):
    monkeypatch.setattr("archiver.net.pool.IDLE_SECONDS", 0.02)
    client = http()
    client.get(site.url())
    client.wait_until(lambda: site.open_connections == 0)
    client.get(site.url())
    assert connections(site) == [1, 2]


def test_cancelling_closes_the_socket_and_the_spool(http, site, monkeypatch):
    site["/"] = Raw(b"HTTP/1.1 200 OK\r\n\r\nabc", close=False)
    closed = []
    monkeypatch.setattr("archiver.exchange.Body.close", lambda body: closed.append(body.size))
    client = http()

    async def cancel_at_the_first_byte():
        task = asyncio.create_task(client.start(site.url(), on_data=lambda data: task.cancel()))
        await asyncio.wait([task])
        return task.cancelled()

    assert client.run(cancel_at_the_first_byte())
    client.wait_until(lambda: site.open_connections == 0)
    assert closed == [3]


def test_a_fetch_that_nobody_holds_is_not_collected(http, site):
    site["/"] = Raw(0.05, OK)
    client, got = http(), []

    async def fetch():
        got.append(await client.start(site.url()))

    async def abandon():
        asyncio.create_task(fetch())  # noqa: RUF006

    client.run(abandon())
    client.wait_until(lambda: site.hits)
    gc.collect()
    client.wait_until(lambda: got)
    assert got[0].body.read() == b"ok"


def test_closing_the_client_ends_a_fetch(http, site):
    site["/"] = ["one", Raw(60.0)]
    client = http()
    client.get(site.url())

    async def close_midway():
        task = asyncio.create_task(client.start(site.url()))
        while len(site.hits) < 2:
            await asyncio.sleep(0.005)
        await client.inner.close()
        await asyncio.wait([task])
        return task.exception()

    assert client.run(close_midway()).reason == "disconnect"
    assert len(site.hits) == 2


def test_a_refused_connection(http, closed_port):
    error = http().failure(f"http://127.0.0.1:{closed_port}/")
    assert (error.reason, error.retry, error.reached) == ("connect", True, False)
    assert (
        str(error) == f"Could not connect to 127.0.0.1 on port {closed_port}: Connection refused."
    )


def test_the_next_address_is_tried_and_then_preferred(http, site):
    judged = []
    client = http(lookup=lambda host: ["127.0.0.2", "127.0.0.1"], max_idle_connections=0)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.2", site.port))
        for _ in range(2):
            url = site.url(host="a.test")
            got = client.get(url, allow_address=lambda host, ip: judged.append(ip) or True)
            assert got.address == "127.0.0.1"
    assert judged == ["127.0.0.2", "127.0.0.1", "127.0.0.1", "127.0.0.2"]


def test_a_refused_address_is_neither_dialled_nor_reused(http, site):
    client = http(resolve=EVERYTHING)
    url = site.url(host="a.test")
    for _ in range(2):
        error = client.failure(url, allow_address=lambda host, address: is_public(address))
        assert (error.reason, error.retry, error.reached) == ("private-address", False, False)
        client.get(url)
    assert connections(site) == [1, 1]


def test_the_local_address_can_be_chosen(http):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        http(idle_timeout=0.01).failure(url, bind=("127.0.0.3", 0))
        accepted, (address, _) = server.accept()
        accepted.close()
    assert address == "127.0.0.3"
