"""Picks the addresses of a host that may be dialled, and tries them in turn."""

import asyncio
import math
import os
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TypeVar

from archiver.net.dns import Resolver
from archiver.net.errors import FetchError
from archiver.reasons import Reason

LEAST_SECONDS_AN_ADDRESS = 2.0

T = TypeVar("T")
Allow = Callable[[str, str], bool] | None


def permitted(host: str, addresses: list[str], allow: Allow) -> list[str]:
    """The addresses that `allow` accepts. Raises FetchError if it refuses them all."""
    allowed = [address for address in addresses if allow is None or allow(host, address)]
    if addresses and not allowed:
        detail = f"{host} is at {addresses[0]}, which is not a public address."
        raise FetchError(Reason.PRIVATE_ADDRESS, detail, retry=False, reached=False)
    return allowed


async def dial(
    resolver: Resolver,
    host: str,
    port: int,
    allow: Allow,
    timeout: float,
    connect: Callable[[str], Awaitable[T]],
) -> T:
    """What `connect` gives for the first address that answers. All of them share the timeout."""
    addresses = permitted(host, await resolver.resolve(host), allow)
    deadline = monotonic() + (timeout or math.inf)
    for tried, address in enumerate(addresses):
        left = deadline - monotonic()
        share = max(left / (len(addresses) - tried), min(left, LEAST_SECONDS_AN_ADDRESS))
        try:
            async with asyncio.timeout(share):
                return await connect(address)
        except TimeoutError:
            detail = f"Connecting to {host} on port {port} timed out."
            failure = FetchError(Reason.TIMEOUT, detail, reached=False)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
            detail = f"Could not connect to {host} on port {port}: {cause}."
            failure = FetchError(Reason.CONNECT, detail, reached=False)
        resolver.demote(host, address)
        if monotonic() >= deadline:
            break
    raise failure
