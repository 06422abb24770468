"""One socket, with or without TLS, that hands what arrives to one receiver at a time."""

import asyncio
import ssl
from typing import Protocol, cast

from archiver.net.tls import TlsSession

MAX_EARLY_BYTES = 256 << 10


class Receiver(Protocol):
    """Neither method may raise."""

    def received(self, data: bytes) -> None:
        """Bytes have come. They are empty if only part of a TLS record has."""

    def ended(self, orderly: bool) -> None:
        """The connection has closed. `orderly` is False for a reset, an error or our own close."""


class Connection(asyncio.Protocol):
    """The protocol object that the event loop calls for one socket."""

    __slots__ = (
        "_early",
        "_handshake",
        "_receiver",
        "_tls",
        "_transport",
        "address",
        "closed",
        "end_unconfirmed",
        "reused",
        "unverified",
    )

    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._tls: TlsSession | None = None
        self._handshake: asyncio.Future[None] | None = None
        self._receiver: Receiver | None = None
        self._early = b""
        self.address: str | None = None  # the server's; None behind a proxy
        self.unverified: str | None = None
        self.reused = False
        self.closed = False
        self.end_unconfirmed = False  # TLS ended with no close_notify, so it may have been cut

    async def start_tls(self, context: ssl.SSLContext, host: str) -> None:
        """Raises SSLError, or ConnectionError if the server hangs up."""
        tls = self._tls = TlsSession(context, host)
        if not self.closed and not tls.ended:
            self._handshake = asyncio.get_running_loop().create_future()
            self._transport.write(tls.outgoing.read())
            await self._handshake
        if not tls.established:
            raise tls.error or ConnectionResetError()

    def send(self, data: bytes, receiver: Receiver) -> None:
        """Writes a request, and hands all that comes back to `receiver` until `detach`."""
        self._receiver = receiver
        try:
            self._transport.write(data if self._tls is None else self._tls.encrypt(data))
        except (OSError, RuntimeError):  # uvloop raises the latter if the socket has just closed
            self.close()
        if self._early:
            early, self._early = self._early, b""
            self._deliver(early)

    def detach(self) -> None:
        """Forgets the receiver, so that the connection can be used again."""
        self._receiver = None

    @property
    def flushed(self) -> bool:
        """Whether all that was sent has been handed to the system."""
        return not self._transport.get_write_buffer_size()

    def close(self, orderly: bool = False) -> None:
        """Drops the socket at once, and tells the receiver. A second call does nothing."""
        if self.closed:
            return
        self.closed = True
        self._transport.abort()
        self._tls = None
        self._end_handshake()
        receiver, self._receiver = self._receiver, None
        if receiver is not None:
            receiver.ended(orderly)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """Called by the event loop when the socket is open."""
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        """Called by the event loop with the bytes as they are on the wire."""
        tls = self._tls
        if tls is None:
            self._deliver(data)
            return
        data = tls.decrypt(data)
        if tls.outgoing.pending:
            self._transport.write(tls.outgoing.read())
        if self._handshake is not None and tls.established:
            self._end_handshake()
        # Even with no whole record yet, a receiver learns that the server is not idle.
        self._deliver(data)
        if tls.ended:
            self.close(orderly=tls.error is None)

    def eof_received(self) -> None:
        """Called by the event loop when the server has finished sending."""
        tls = self._tls
        # Many servers send no close_notify after a whole answer. Half a record is proof of a cut.
        self.end_unconfirmed = tls is not None
        self.close(orderly=tls is None or not tls.inside_record)

    def connection_lost(self, exc: Exception | None) -> None:
        """Called by the event loop when the socket has closed, for whatever reason."""
        self.close()

    def _deliver(self, data: bytes) -> None:
        if self._receiver is not None:
            self._receiver.received(data)
        elif data:
            # Some servers answer without waiting for the request. On a connection that has been
            # used, though, such bytes belong to no request and must not pass for the next answer.
            self._early += data
            if self.reused or len(self._early) > MAX_EARLY_BYTES:
                self.close()

    def _end_handshake(self) -> None:
        handshake, self._handshake = self._handshake, None
        if handshake is not None and not handshake.done():
            handshake.set_result(None)
