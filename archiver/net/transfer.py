"""Receives one HTTP response: the framing, the caller's hooks, the cap and the deadlines."""

import asyncio
import math
from time import monotonic

from archiver.exchange import Truncation
from archiver.net.connection import Connection
from archiver.net.errors import FetchError
from archiver.net.framing import Headless, ResponseParser
from archiver.net.options import Fetch, NetOptions
from archiver.net.payload import BodyCollector
from archiver.reasons import Reason


class Transfer:
    """One request and its response, on a connection that is open already."""

    __slots__ = (
        "_deadline",
        "_fetch",
        "_finished",
        "_heard",
        "_idle",
        "_sent",
        "_timer",
        "ended_at_close",
        "latency",
        "parser",
        "payload",
    )

    _timer: asyncio.TimerHandle

    def __init__(
        self,
        fetch: Fetch,
        options: NetOptions,
        deadline: float,
        headless: Headless = Headless.NEVER,
    ) -> None:
        self._fetch = fetch
        self._idle = options.idle_timeout or math.inf
        self._deadline = deadline
        self._finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._sent = self._heard = monotonic()
        self.parser = ResponseParser(fetch.method, options.max_header_size, headless)
        self.payload = BodyCollector(fetch, options)
        self.latency: float | None = None  # None until a byte comes
        self.ended_at_close = False  # only the close shows that the payload is whole

    async def run(self, connection: Connection, request: bytes) -> None:
        """Writes before its first await. On a normal return, the parser has a head."""
        try:
            self._set_timer(self._sent)
            connection.send(request, self)
            await self._finished
        except BaseException:
            self.payload.discard()
            raise
        finally:
            self._timer.cancel()
            connection.detach()

    def received(self, data: bytes) -> None:
        """Takes the next bytes. An error in them, or in a hook, is raised by `run`."""
        parser, payload = self.parser, self.payload
        if self._finished.done():
            if data:
                parser.reusable = False
            return
        self._heard = monotonic()
        if not data:
            return
        if self.latency is None:
            self.latency = self._heard - self._sent
        try:
            had_head = parser.head is not None
            data = parser.feed(data)
            if parser.head is None:
                return
            on_head = self._fetch.on_head
            if not had_head and on_head is not None and on_head(parser.head) is False:
                if data or not parser.complete:
                    payload.truncated = "unspecified"
                self._finished.set_result(None)
                return
            payload.add(data, parser.complete)
        except Exception as error:
            self._finished.set_exception(error)
            return
        if parser.done or payload.truncated:
            self._settle("disconnect")  # a break in the chunk framing is as good as one

    def ended(self, orderly: bool) -> None:
        """Ends the response at the close, as truncated unless its framing allows that."""
        detail = "The server closed the connection before it had sent a response."
        self._cut("disconnect", orderly, FetchError(Reason.DISCONNECT, detail))

    def _set_timer(self, now: float) -> None:
        # Arriving bytes only move `_heard`. The timer finds that out when it fires.
        wait = min(self._heard + self._idle, self._deadline) - now
        self._timer = self._finished.get_loop().call_later(max(wait, 0.001), self._check_time)

    def _check_time(self) -> None:
        now = monotonic()
        if now >= self._deadline:
            detail = "The server did not answer within the time allowed for a fetch."
        elif now >= self._heard + self._idle:
            detail = f"The server said nothing for {self._idle:g} s."
        else:
            self._set_timer(now)
            return
        self._cut("time", False, FetchError(Reason.TIMEOUT, detail))

    def _cut(self, why: Truncation, orderly: bool, without_head: FetchError) -> None:
        if self._finished.done():
            return
        rest = self.parser.finish(orderly)
        if self.parser.head is None:
            self._finished.set_exception(without_head)
            return
        self.ended_at_close = self.parser.complete and self.parser.ends_at_close
        try:
            self.payload.add(rest, last=True)
        except Exception as error:
            self._finished.set_exception(error)
        else:
            self._settle(why)

    def _settle(self, if_incomplete: Truncation) -> None:
        if not self.payload.truncated and not self.parser.complete:
            self.payload.truncated = if_incomplete
        self._finished.set_result(None)
