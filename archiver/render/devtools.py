"""The Chrome DevTools Protocol on a pipe: JSON messages, each ended by a zero byte."""

import asyncio
import itertools
import json
from collections.abc import Callable, Mapping
from typing import Any, cast

from archiver.errors import ArchiverError

Message = dict[str, Any]
Handlers = Mapping[str, Callable[[Message], None]]

_EVENT = b'{"method":"'
_MAX_MESSAGE_SIZE = 64 << 20


class DevToolsError(ArchiverError):
    """The browser refused a command, or is gone."""


class DevTools(asyncio.Protocol):
    """A session is the id of a tab or a worker that we are attached to, or "" for the browser."""

    def __init__(self) -> None:
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._transport: asyncio.Transport | None = None
        self._buffer = bytearray()
        self._numbers = itertools.count(1)
        self._calls: dict[int, asyncio.Future[Message]] = {}
        self._handlers: dict[str, Handlers] = {}
        self._wanted: set[bytes] = set()

    def listen(self, session: str, handlers: Handlers) -> None:
        """Each event of the session goes to the handler of its name, until `forget`."""
        self._handlers[session] = handlers
        self._wanted.update(name.encode() for name in handlers)

    def forget(self, session: str) -> None:
        self._handlers.pop(session, None)

    def send(self, session: str, method: str, **params: object) -> int:
        """Sends a command whose result does not matter, and gives its number."""
        number = next(self._numbers)
        message = {"id": number, "method": method, "params": params}
        if session:
            message["sessionId"] = session
        if self._transport is not None and not self._transport.is_closing():
            self._transport.write(json.dumps(message).encode() + b"\0")
        return number

    async def call(self, session: str, method: str, **params: object) -> Message:
        """The command's result. It waits for as long as the browser lives."""
        if self.closed.done():
            raise DevToolsError("The browser has ended")
        number = self.send(session, method, **params)
        self._calls[number] = asyncio.get_running_loop().create_future()
        try:
            reply = await self._calls[number]
        finally:
            del self._calls[number]
        if "error" in reply:
            raise DevToolsError(f"{method}: {reply['error'].get('message')}")
        return cast(Message, reply["result"])

    def close(self) -> None:
        if self._transport is not None:
            self._transport.abort()
        self.connection_lost(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.closed.done():
            self.closed.set_result(None)
        for call in self._calls.values():
            if not call.done():
                call.set_result({"error": {"message": "the browser has ended"}})

    def data_received(self, data: bytes) -> None:
        *ends, rest = data.split(b"\0")
        for end in ends:
            message = bytes(self._buffer) + end
            self._buffer.clear()
            if len(message) <= _MAX_MESSAGE_SIZE:
                self._receive(message)
        if len(self._buffer) <= _MAX_MESSAGE_SIZE:  # a page decides how long some events are
            self._buffer += rest

    def _receive(self, raw: bytes) -> None:
        # Most events are of no use to us, and are dropped without being parsed.
        start = len(_EVENT)
        if raw.startswith(_EVENT) and raw[start : raw.index(b'"', start)] not in self._wanted:
            return
        message = json.loads(raw.decode(errors="replace"))
        if "id" in message:
            call = self._calls.get(message["id"])
            if call is not None and not call.done():
                call.set_result(message)
        elif handler := self._handlers.get(message.get("sessionId", ""), {}).get(message["method"]):
            handler(message.get("params", {}))
