"""A loopback HTTP server that serves what a test tells it to, and logs what it was asked.

    with Site() as site:
        site["/"] = '<a href="/a">a</a>'
        site["/a"] = [Reply(status=503), Reply(b"text", mime="text/plain")]
        site["www.example.test", "/"] = Raw(b"HTTP/1.0 200 OK\\r\\n\\r\\n", 0.5, b"late")

Callables and iterables run on the server's thread, so they must not block.
"""

import asyncio
import itertools
import socket
import struct
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.client import responses

SO_TIMESTAMPNS = 35  # Linux's; the socket module does not name it
TIMESPEC = struct.Struct("ll")


@dataclass
class Reply:
    body: bytes | str = b""
    status: int = 200
    headers: object = ()  # a dict, or a list of pairs
    mime: str | None = "text/html"
    delay: "float | Until" = 0.0


class Raw:
    """Exact bytes. A number among the pieces is a pause, in seconds."""

    def __init__(self, *pieces, close=True):
        self.pieces = pieces
        self.close = close


class Until:
    """A pause that lasts until the condition holds: a piece of `Raw`, or a `Reply`'s delay."""

    def __init__(self, condition):
        self.condition = condition

    def __iter__(self):
        while not self.condition():
            yield 0.005


@dataclass
class Hit:
    time: float  # when the request arrived, by the kernel's clock where it offers one
    host: str
    method: str
    target: str
    headers: dict
    raw: bytes
    connection: int

    @property
    def body(self):
        return self.raw.partition(b"\r\n\r\n")[2]


class Site:
    def __init__(self, tls=None):
        self.pages = {}
        self.default = None
        self.hits = []
        self.port = None
        self.open_connections = 0
        self._tls = tls
        self._turns = {}
        self._ids = itertools.count(1)
        self._errors = []

    def __setitem__(self, key, value):
        self.pages[key] = value

    def __getitem__(self, key):
        return self.pages[key]

    def url(self, path="/", host="127.0.0.1"):
        return f"{'https' if self._tls else 'http'}://{host}:{self.port}{path}"

    def targets(self):
        return [hit.target for hit in list(self.hits)]

    def __enter__(self):
        self._listener = _Listener.on_loopback()
        self.port = self._listener.getsockname()[1]
        self._loop = asyncio.SelectorEventLoop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="site", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, kind, error, traceback):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(10)
        if self._errors and kind is None:
            raise self._errors[0]  # a fault in the test's own callable

    def _run(self):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self):
        server = await asyncio.start_server(
            self._talk, sock=self._listener, ssl=self._tls, backlog=4096, limit=1 << 20
        )
        await self._stop.wait()
        server.close()

    async def _talk(self, reader, writer):
        connection = next(self._ids)
        self.open_connections += 1
        try:
            while True:
                hit = await self._read(reader, writer, connection)
                self.hits.append(hit)
                answer = self._choose(hit)
                await _send(writer, answer.pieces)
                if answer.close:
                    break
            writer.close()
            await writer.wait_closed()
        except (OSError, EOFError, asyncio.CancelledError):
            pass
        except Exception as error:
            self._errors.append(error)
        finally:
            self.open_connections -= 1
            with suppress(AttributeError):  # a TLS transport that has already closed
                writer.transport.abort()

    async def _read(self, reader, writer, connection):
        raw = await reader.readexactly(1)
        arrived = self._listener.arrivals.get(writer.get_extra_info("peername")) or time.time()
        raw += await reader.readuntil(b"\r\n\r\n")
        first, *lines = raw[:-4].decode("latin-1").split("\r\n")
        method, target, _ = first.split(" ", 2)
        headers = {}
        for line in lines:
            name, _, value = line.partition(":")
            name, value = name.lower(), value.strip(" \t")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        raw += await reader.readexactly(int(headers.get("content-length", 0)))
        host = headers.get("host", "").lower()
        host = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        return Hit(arrived, host, method, target, headers, raw, connection)

    def _choose(self, hit):
        key = (hit.host, hit.target) if (hit.host, hit.target) in self.pages else hit.target
        value = self.pages.get(key, self.default)
        while isinstance(value, list) or callable(value):
            if callable(value):
                value = value(hit)
            else:
                served, turn = self._turns.get(key, (value, 0))
                turn = turn if served == value else 0  # a new list starts from its beginning
                self._turns[key] = value, turn + 1
                value = value[min(turn, len(value) - 1)]
        if value is None:
            value = Reply(b"Not found", 404, mime="text/plain")
        elif isinstance(value, str | bytes):
            value = Reply(value, mime="text/html; charset=utf-8")
        return value if isinstance(value, Raw) else _render(value, hit)


def _render(reply, hit):
    body = reply.body.encode() if isinstance(reply.body, str) else reply.body
    headers = list(reply.headers.items() if isinstance(reply.headers, dict) else reply.headers)
    given = {name.lower(): value for name, value in headers}
    bodiless = reply.status in (204, 304)
    if reply.mime and "content-type" not in given:
        headers.insert(0, ("Content-Type", reply.mime))
    if not bodiless and not given.keys() & {"content-length", "transfer-encoding"}:
        headers.append(("Content-Length", len(body)))
    lines = [f"HTTP/1.1 {reply.status} {responses.get(reply.status, 'Unknown')}"]
    lines += [f"{name}: {value}" for name, value in headers]
    data = "\r\n".join([*lines, "", ""]).encode("latin-1")
    if not bodiless and hit.method != "HEAD":
        data += body
    close = "close" in (given.get("connection"), hit.headers.get("connection", "").lower())
    return Raw(reply.delay, data, close=close)


async def _send(writer, pieces):
    for piece in pieces:
        if isinstance(piece, bytes | bytearray | memoryview):
            writer.write(piece)
            await writer.drain()
            await asyncio.sleep(0)  # so that an endless body does not starve the others
        elif isinstance(piece, int | float):
            if piece:
                await asyncio.sleep(piece)
        elif isinstance(piece, str):
            raise TypeError("Raw takes bytes, not text")
        else:
            await _send(writer, piece)


class _Listener(socket.socket):
    """Its connections note when the kernel received what they last read."""

    @classmethod
    def on_loopback(cls):
        listener = cls(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        listener.arrivals = {}
        if sys.platform == "linux":
            with suppress(OSError):
                listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        listener.bind(("127.0.0.1", 0))
        listener.listen(4096)
        return listener

    def accept(self):
        plain, peer = super().accept()
        stamped = _Stamped(self.family, self.type, self.proto, plain.detach())
        stamped.arrivals, stamped.peer = self.arrivals, peer
        return stamped, peer


class _Stamped(socket.socket):
    def recv(self, size):
        data, extras, _, _ = self.recvmsg(min(size, 1 << 16), socket.CMSG_SPACE(TIMESPEC.size))
        if data:
            self.arrivals[self.peer] = time.time()
            for level, kind, value in extras:
                if (level, kind) == (socket.SOL_SOCKET, SO_TIMESTAMPNS):
                    seconds, nanoseconds = TIMESPEC.unpack(value)
                    self.arrivals[self.peer] = seconds + nanoseconds / 1e9
        return data

    def recv_into(self, buffer):
        data = self.recv(len(buffer))
        buffer[: len(data)] = data
        return len(data)
