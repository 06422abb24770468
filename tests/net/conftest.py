import asyncio
import errno
import io
import socket

import pytest
import uvloop

from archiver.net.dns import Resolver
from archiver.net.errors import FetchError
from archiver.net.ftp import FtpClient
from archiver.net.http import HttpClient
from archiver.net.options import Fetch, NetOptions
from tests.support.site import Site


def no_lookup(host):
    raise AssertionError(f"{host} was looked up")


class Client:
    """A client with calls that block. Its loop runs only during them."""

    def __init__(self, runner, kind, lookup, options):
        options = NetOptions(**{"idle_timeout": 10, **options})
        self.run = runner.run
        self.inner = kind(options, Resolver(options, lookup))

    def start(self, url, **fields):
        return self.inner.fetch(Fetch(url, **fields))

    def get(self, url, **fields):
        return self.run(self.start(url, **fields))

    def failure(self, url, **fields):
        with pytest.raises(FetchError) as caught:
            self.get(url, **fields)
        return caught.value

    def wait_until(self, condition):
        async def poll():
            async with asyncio.timeout(10):
                while not condition():
                    await asyncio.sleep(0.005)

        self.run(poll())


@pytest.fixture(params=[asyncio.SelectorEventLoop, uvloop.new_event_loop], ids=["stock", "uvloop"])
def runner(request):
    """Fails the test if any callback raised into the loop."""
    unhandled = []
    with asyncio.Runner(loop_factory=request.param) as runner:
        runner.get_loop().set_exception_handler(lambda loop, context: unhandled.append(context))
        yield runner
    assert unhandled == []


def clients(runner, kind):
    made = []

    def make(lookup=no_lookup, **options):
        made.append(Client(runner, kind, lookup, options))
        return made[-1]

    yield make
    for client in made:
        runner.run(client.inner.close())


@pytest.fixture
def http(runner):
    yield from clients(runner, HttpClient)


@pytest.fixture
def ftp(runner):
    yield from clients(runner, FtpClient)


@pytest.fixture
def site():
    with Site() as site:
        yield site


class Clock:
    now = 0.0

    def advance(self, seconds):
        self.now += seconds


@pytest.fixture
def http_clock(monkeypatch):
    """The HTTP client's deadlines go by this clock, which moves only when the test says so."""
    clock = Clock()
    for module in "http", "transfer":
        monkeypatch.setattr(f"archiver.net.{module}.monotonic", lambda: clock.now)
    return clock


@pytest.fixture
def full_disk(monkeypatch):
    class Full(io.RawIOBase):
        def writable(self):
            return True

        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.TemporaryFile", lambda dir: io.BufferedWriter(Full()))


@pytest.fixture
def closed_port():
    with socket.socket() as held:  # bound but not listening, so nobody else can take it
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
