"""A proxy on loopback that ends TLS, and hands each of a browser's requests to a `Network`.

It connects to nothing itself. It serves only who knows its password or, if it has none, only this
user's programs. A page cannot borrow another proxy: the browser sends a page's request for that
port to the page's own proxy, like any other.
"""

import asyncio
import base64
import hmac
import logging
import re
import socket
from contextlib import suppress
from typing import Self, cast

from archiver.reasons import Reason
from archiver.render.certificate import Certificate, make_certificate
from archiver.render.flags import proxy_flags
from archiver.render.messages import FAILURE, RequestHead, frame, parse_request_head, pieces_of
from archiver.render.network import Answer, Network
from archiver.render.users import is_our_connection

logger = logging.getLogger(__name__)

MAX_HEAD_SIZE = 256 << 10
MAX_BODY_SIZE = 8 << 20
USER_NAME = "archiver"

_AUTHORITY = re.compile(r"(?:[\w.~-]+|\[[0-9a-fA-F:.]+\]):[0-9]{1,5}", re.A)
_TLS_HANDSHAKE = b"\x16"
_ASK_FOR_PASSWORD = (
    b'HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm="archiver"\r\n'
    b"Connection: close\r\nContent-Length: 0\r\n\r\n"
)
_FORBIDDEN = b"HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"


class Proxy:
    """Use it as `async with Proxy(network) as proxy`, and start a browser with `browser_flags()`.

    `network` may be changed at any time. While it is None, every request fails.
    """

    def __init__(
        self,
        network: Network | None,
        *,
        certificate: Certificate | None = None,
        password: str | None = None,
    ) -> None:
        self.network = network
        self.certificate = certificate or make_certificate()
        self.port = 0
        self._authorization = None
        if password is not None:
            self._authorization = b"Basic " + base64.b64encode(f"{USER_NAME}:{password}".encode())
        self._server: asyncio.Server | None = None
        self._connections: set[asyncio.Task[None]] = set()
        self._answering: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        """Listens on a free port."""
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, limit=MAX_HEAD_SIZE)
        self.port = self._server.sockets[0].getsockname()[1]

    async def close(self) -> None:
        """Stops listening, and cancels the calls to the network that are under way."""
        if self._server is not None:
            self._server.close()
        await _cancel(self._connections)

    async def abandon_requests(self) -> None:
        """Cancels the calls to the network that are under way. Idle connections stay open."""
        await _cancel(self._answering)

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def browser_flags(self) -> list[str]:
        """Flags that make this proxy Chromium's only network. They need a `--user-data-dir`."""
        return proxy_flags(self.url, self.certificate)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # uvloop raises RuntimeError on a socket that has just closed.
        with suppress(OSError, EOFError, RuntimeError, asyncio.LimitOverrunError):
            head = await _read_head(reader)
            if head is None or not await self._admit(head, writer):
                return
            origin = None
            if head.method == "CONNECT":
                if not _AUTHORITY.fullmatch(head.target):
                    return
                origin = await self._open_tunnel(head.target, writer)
                head = await _read_head(reader)
            while head is not None and await self._exchange(head, origin, reader, writer):
                head = await _read_head(reader)

    async def _admit(self, head: RequestHead, writer: asyncio.StreamWriter) -> bool:
        if self._authorization is not None:
            given = (head.get("proxy-authorization") or "").encode("latin-1")
            if hmac.compare_digest(given, self._authorization):
                return True
            writer.write(_ASK_FOR_PASSWORD)
            return False
        ends = writer.get_extra_info("peername"), writer.get_extra_info("sockname")
        if all(ends) and await asyncio.to_thread(is_our_connection, *ends):
            return True
        writer.write(_FORBIDDEN)
        return False

    async def _open_tunnel(self, authority: str, writer: asyncio.StreamWriter) -> str:
        """Gives the origin that the tunnel leads to. A `ws:` URL's tunnel has no TLS."""
        transport = cast(asyncio.Transport, writer.transport)
        transport.pause_reading()
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        if await _peek(writer.get_extra_info("socket").fileno()) != _TLS_HANDSHAKE:
            transport.resume_reading()
            return f"http://{authority.removesuffix(':80')}"
        await writer.start_tls(self.certificate.context)
        return f"https://{authority.removesuffix(':443')}"

    async def _exchange(
        self,
        head: RequestHead,
        origin: str | None,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> bool:
        """Answers one request, and says whether the connection can take another."""
        if not head.target.startswith("/" if origin else ("http://", "https://")):
            writer.write(_FORBIDDEN)
            return False
        url, size, network = (origin or "") + head.target, head.body_size, self.network
        if network is None:
            writer.write(FAILURE)
            return False
        if size is None or size > MAX_BODY_SIZE or head.get("upgrade"):
            detail = f"a request body of unknown size, or over {MAX_BODY_SIZE >> 20} MiB"
            if head.get("upgrade"):
                detail = "a WebSocket"
            network.note_refusal(head.request(url), Reason.RENDER_REFUSED, detail)
            # A browser that cannot finish sending would try again.
            while size and (skipped := await reader.read(min(size, 1 << 16))):
                size -= len(skipped)
            writer.write(FAILURE)
            return False

        task = asyncio.current_task()
        assert task is not None
        self._answering.add(task)
        try:
            request = head.request(url, await reader.readexactly(size))
            try:
                answer = await network.answer(request)
            except asyncio.CancelledError:
                writer.write(FAILURE)
                raise
            except Exception:
                logger.exception("The browser's request for %r could not be answered", url)
                answer = None
            if answer is None:
                writer.write(FAILURE)
                return False
            return await _send(head, answer, writer)
        finally:
            self._answering.discard(task)


async def _cancel(tasks: set[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks)


async def _read_head(reader: asyncio.StreamReader) -> RequestHead | None:
    return parse_request_head(await reader.readuntil(b"\r\n\r\n"))


async def _peek(descriptor: int) -> bytes:
    """The next byte that a socket receives, which stays there to be read."""
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    # The loop will not watch a descriptor that belongs to a transport, but it will watch a copy.
    with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as copy:
        loop.add_reader(copy.fileno(), readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(copy.fileno())
        return copy.recv(1, socket.MSG_PEEK)


async def _send(asked: RequestHead, answer: Answer, writer: asyncio.StreamWriter) -> bool:
    """False if the body ended early, which the browser learns from the connection's end."""
    head, part = frame(asked, answer)
    left = len(part)
    for piece in pieces_of(answer.chunks, part):
        writer.write(head + piece)
        head = b""
        left -= len(piece)
        await writer.drain()
        if left:
            await asyncio.sleep(0)  # a long body must not keep the loop to itself
    writer.write(head)
    return not left
