"""Opens a connection along a route: TCP, then a proxy's tunnel, then TLS."""

import asyncio
import math
import ssl

from archiver.net.connection import Connection
from archiver.net.dial import Allow, dial
from archiver.net.dns import Resolver
from archiver.net.errors import FetchError
from archiver.net.options import Fetch, NetOptions
from archiver.net.request import Route
from archiver.net.tls import TlsContexts, describe
from archiver.net.transfer import Transfer
from archiver.reasons import Reason


class Connector:
    """Opens connections. Without `strict_tls`, it accepts a bad certificate and notes why."""

    def __init__(self, options: NetOptions, resolver: Resolver) -> None:
        self._options = options
        self._resolver = resolver
        self._contexts = TlsContexts(options.ca_file)

    async def open(self, route: Route, allow: Allow) -> Connection:
        """A connection that is ready for a request. Raises FetchError."""
        if not route.tls:
            return await self._open_plain(route, allow)
        problem = self._contexts.known_problem(route.host, route.port)
        lasting = False
        if problem is None:
            try:
                return await self._open_tls(route, allow, await self._contexts.verifying())
            except (ssl.SSLError, ConnectionError) as error:
                if self._options.strict_tls:
                    raise _tls_failure(route, error) from None
                problem = _why_unverified(error)
                # Old servers hang up on a hello that they dislike, but so do busy ones.
                lasting = isinstance(error, ssl.SSLError)
        try:
            connection = await self._open_tls(route, allow, self._contexts.lenient())
        except (ssl.SSLError, ConnectionError) as error:
            raise _tls_failure(route, error) from None
        if lasting:
            self._contexts.remember(route.host, route.port, problem)
        connection.unverified = problem
        return connection

    async def _open_tls(self, route: Route, allow: Allow, context: ssl.SSLContext) -> Connection:
        connection = await self._open_plain(route, allow)
        try:
            async with asyncio.timeout(self._options.connect_timeout or None):
                if route.tunnel:
                    await self._open_tunnel(connection, route)
                await connection.start_tls(context, route.host)
        except BaseException as error:
            connection.close()
            if not isinstance(error, TimeoutError):
                raise
            if connection.address is not None:
                self._resolver.demote(route.host, connection.address)
            detail = f"Setting up TLS with {route.host} timed out."
            raise FetchError(Reason.TIMEOUT, detail, reached=route.proxy is None) from None
        return connection

    async def _open_plain(self, route: Route, allow: Allow) -> Connection:
        proxy, timeout = route.proxy, self._options.connect_timeout
        host, port = (route.host, route.port) if proxy is None else (proxy.host, proxy.port)

        async def connect(address: str) -> Connection:
            loop = asyncio.get_running_loop()
            made = await loop.create_connection(Connection, address, port, local_addr=route.bind)
            made[1].address = address if proxy is None else None
            return made[1]

        if proxy is None:
            return await dial(self._resolver, host, port, allow, timeout, connect)
        try:  # the operator chose the proxy, so its address is not judged
            return await dial(self._resolver, host, port, None, timeout, connect)
        except FetchError as error:
            raise _proxy_failure(error) from None

    async def _open_tunnel(self, connection: Connection, route: Route) -> None:
        transfer = Transfer(Fetch("", "CONNECT"), self._options, math.inf)
        try:
            await transfer.run(connection, route.tunnel)
        except FetchError as error:
            raise _proxy_failure(error) from None
        assert transfer.parser.head is not None
        status = transfer.parser.head.status
        if status // 100 != 2:
            detail = f"The proxy answered {status} when asked for a tunnel to {route.host}."
            retry = status >= 500 or status in (408, 429)
            raise FetchError(Reason.PROXY, detail, retry=retry, reached=False)


def _proxy_failure(error: FetchError) -> FetchError:
    return FetchError(Reason.PROXY, f"The proxy failed. {error.detail}", reached=False)


def _why_unverified(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return describe(error)
    cause = describe(error) if isinstance(error, ssl.SSLError) else "connection closed"
    return f"not checked, because a modern TLS handshake failed ({cause})"


def _tls_failure(route: Route, error: OSError) -> FetchError:
    if isinstance(error, ssl.SSLCertVerificationError):
        detail = f"The certificate of {route.host} could not be verified: {describe(error)}."
        return FetchError(Reason.CERTIFICATE, detail, retry=False)
    if isinstance(error, ssl.SSLError):
        cause = describe(error)
        detail = f"The TLS handshake with {route.host} failed: {cause}."
        return FetchError(Reason.TLS, detail, retry="internal error" in cause)
    return FetchError(Reason.TLS, f"{route.host} closed the connection during the TLS handshake.")
