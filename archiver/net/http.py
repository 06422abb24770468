"""An HTTP/1.1 client that keeps the bytes of the request and of the response."""

import asyncio
from datetime import UTC, datetime
from time import monotonic

from archiver.exchange import Exchange
from archiver.net.connection import Connection
from archiver.net.connector import Connector
from archiver.net.dial import permitted
from archiver.net.dns import Resolver, known_addresses
from archiver.net.errors import FetchError
from archiver.net.framing import Headless
from archiver.net.options import Fetch, NetOptions
from archiver.net.pool import Pool
from archiver.net.request import Request, Route, build_request
from archiver.net.transfer import Transfer
from archiver.reasons import Reason
from archiver.web.head import media_type

MAX_CONNECTIONS_A_FETCH = 3

_USUAL_PORTS = {False: 80, True: 443}  # by whether TLS is used
_IDEMPOTENT = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"})


class HttpClient:
    """Fetches http: and https: URLs over reused connections. It follows no redirect."""

    def __init__(self, options: NetOptions, resolver: Resolver) -> None:
        self._options = options
        self._connector = Connector(options, resolver)
        self._pool: Pool[Connection] = Pool(options.max_idle_connections)
        # The loop holds tasks weakly, and Scrapy does not hold them at all.
        self._busy: dict[Connection, object] = {}

    async def fetch(self, fetch: Fetch) -> Exchange:
        """Raises FetchError, OSError for a full disk, or whatever one of the hooks raised."""
        request = build_request(fetch)
        route = request.route
        if route.proxy is not None:
            permitted(route.host, known_addresses(route.host), fetch.allow_address)
        deadline = monotonic() + fetch.seconds_allowed(self._options)
        connection = self._take_idle(route, fetch)
        for _ in range(MAX_CONNECTIONS_A_FETCH):
            connection = connection or await self._connect(route, fetch, deadline)
            self._busy[connection] = asyncio.current_task()
            try:
                if fetch.pace is not None:
                    paused = monotonic()
                    await fetch.pace()
                    deadline += monotonic() - paused
                if not connection.closed:
                    exchange = await self._exchange(connection, fetch, request, deadline)
                    if exchange is not None:
                        return exchange
            except BaseException:
                connection.close()
                raise
            finally:
                del self._busy[connection]
            connection.close()
            connection = None  # the other idle ones are likely to be just as stale
        raise FetchError(Reason.DISCONNECT, "The server closed each connection before it was used.")

    async def close(self) -> None:
        """Fetches that are under way end as if the server had hung up."""
        self._pool.close()
        for connection in list(self._busy):
            connection.close()
        await asyncio.sleep(0)  # transports close their sockets on the loop's next turn

    def _take_idle(self, route: Route, fetch: Fetch) -> Connection | None:
        connection = self._pool.take(route)
        if connection is None or connection.address is None or fetch.allow_address is None:
            return connection
        allowed = False
        try:  # it may have been opened for a fetch that was trusted further
            allowed = fetch.allow_address(route.host, connection.address)
        finally:
            if not allowed:
                self._pool.put(route, connection)
        return connection if allowed else None

    async def _connect(self, route: Route, fetch: Fetch, deadline: float) -> Connection:
        if not self._pool.closed:
            try:
                async with asyncio.timeout(deadline - monotonic()):
                    connection = await self._connector.open(route, fetch.allow_address)
            except TimeoutError:
                detail = f"Connecting to {route.host} took all the time allowed for a fetch."
                raise FetchError(Reason.TIMEOUT, detail, reached=False) from None
            if not self._pool.closed:
                return connection
            connection.close()
        raise FetchError(Reason.DISCONNECT, "The client has been closed.", reached=False)

    async def _exchange(
        self, connection: Connection, fetch: Fetch, request: Request, deadline: float
    ) -> Exchange | None:
        """None if the connection was stale and the request can be sent again."""
        transfer = Transfer(fetch, self._options, deadline, _headless(connection, request.route))
        parser, payload = transfer.parser, transfer.payload
        time = datetime.now(UTC)
        try:
            await transfer.run(connection, request.wire)
        except FetchError as error:
            unanswered = error.reason == Reason.DISCONNECT and transfer.latency is None
            # What is not HTTP may be the late tail of a body that was longer than declared.
            stale = parser.head is None and (unanswered or error.reason == Reason.BAD_RESPONSE)
            if stale and connection.reused and fetch.method in _IDEMPOTENT:
                return None
            raise
        head, route = parser.head, request.route
        assert head is not None
        if head.status == 407 and route.proxy is not None and not route.tunnel:
            payload.discard()
            detail = "The proxy answered 407: it wants other credentials."
            raise FetchError(Reason.PROXY, detail, retry=False, reached=False)
        if parser.done and parser.reusable and not connection.closed and connection.flushed:
            connection.reused = True
            self._pool.put(route, connection)
        else:
            connection.close()
        return Exchange(
            url=request.url,
            time=time,
            body=payload.body,
            mime=media_type(head.content_type),
            method=fetch.method,
            request=request.record,
            raw_head=parser.raw_head,
            head=head,
            interim=bytes(parser.interim),
            address=connection.address,
            latency=transfer.latency or 0.0,
            truncated=payload.truncated,
            unverified=connection.unverified,
            end_unconfirmed=transfer.ended_at_close and connection.end_unconfirmed,
        )


def _headless(connection: Connection, route: Route) -> Headless:
    """Chromium allows HTTP/0.9 on the usual ports only, since others may speak anything."""
    if connection.reused:  # this server has sent a status line before
        return Headless.NEVER
    return Headless.ALWAYS if route.port == _USUAL_PORTS[route.tls] else Headless.IF_KNOWN
