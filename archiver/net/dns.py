"""Host names to addresses, through the system's resolver and a cache."""

import asyncio
import socket
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address
from queue import SimpleQueue
from time import monotonic

from archiver.errors import UsageError
from archiver.net.errors import FetchError
from archiver.net.options import NetOptions
from archiver.reasons import Reason

MAX_HOSTS = 20_000
MAX_THREADS = 64
UNKNOWN_HOST_SECONDS = 30.0
FAILURE_SECONDS = 1.0

_NO_SUCH_HOST = {socket.EAI_NONAME, getattr(socket, "EAI_NODATA", socket.EAI_NONAME)}

_Jobs = SimpleQueue[Callable[[], None] | None]


def system_lookup(host: str) -> list[str]:
    """Asks the system for a host's addresses, and blocks until it answers."""
    # As bytes, because Python's IDNA codec refuses some names that resolve.
    found = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def known_addresses(host: str) -> list[str]:
    """The addresses of an IP literal in any spelling, or of localhost. Empty for other hosts."""
    name = host.removesuffix(".")
    if name == "localhost" or name.endswith(".localhost"):
        return ["127.0.0.1", "::1"]
    with suppress(OSError, ValueError):
        if ":" in name:
            return [str(ip_address(name))]
        if name[:1].isdigit():
            return [socket.inet_ntoa(socket.inet_aton(name))]
    return []


@dataclass(slots=True)
class _Answer:
    addresses: list[str]
    problem: str = ""
    retry: bool = True
    expires: float = 0.0


class Resolver:
    """Looks names up in threads, once for all who wait, and remembers failures briefly too."""

    def __init__(
        self, options: NetOptions, lookup: Callable[[str], list[str]] = system_lookup
    ) -> None:
        self._ttl = options.dns_ttl
        self._lookup = lookup
        self._overrides = {
            host.lower().strip("[]").removesuffix("."): _parse_override(host, addresses)
            for host, addresses in options.resolve.items()
        }
        self._cache: OrderedDict[str, _Answer] = OrderedDict()
        self._pending: dict[str, asyncio.Future[_Answer]] = {}
        self._jobs: _Jobs = SimpleQueue()
        self._threads = 0
        weakref.finalize(self, self._jobs.put, None)

    async def resolve(self, host: str) -> list[str]:
        """At least one address, best first, or a FetchError."""
        host = host.lower()
        fixed = self._overrides.get(host.removesuffix(".")) or self._overrides.get("*")
        if fixed := fixed or known_addresses(host):
            return list(fixed)
        answer = self._cache.get(host)
        if answer is None or answer.expires <= monotonic():
            # Shielded, because other fetches may be waiting for the same answer.
            answer = await asyncio.shield(self._pending.get(host) or self._start(host))
        if not answer.addresses:
            detail = f"The name {host} could not be resolved: {answer.problem}."
            raise FetchError(Reason.DNS, detail, retry=answer.retry, reached=False)
        return list(answer.addresses)

    def demote(self, host: str, address: str) -> None:
        """Puts an address that failed last, so that the next fetch does not wait for it again."""
        if answer := self._cache.get(host):
            answer.addresses.sort(key=lambda other: other == address)

    def _start(self, host: str) -> asyncio.Future[_Answer]:
        loop = asyncio.get_running_loop()
        future = self._pending[host] = loop.create_future()
        self._jobs.put(partial(self._ask, host, loop))
        if self._threads < min(len(self._pending), MAX_THREADS):
            self._threads += 1
            # Not an executor: its threads are joined at exit, and a hung lookup would delay that.
            threading.Thread(target=_work, args=(self._jobs,), name="dns", daemon=True).start()
        return future

    def _ask(self, host: str, loop: asyncio.AbstractEventLoop) -> None:
        try:
            answer = _Answer(self._lookup(host), "it has no address", retry=False)
        except OSError as error:
            answer = _Answer([], error.strerror or str(error), error.errno not in _NO_SUCH_HOST)
        except Exception as error:  # whatever went wrong, those who wait must hear of it
            answer = _Answer([], str(error), retry=False)
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(self._store, host, answer)

    def _store(self, host: str, answer: _Answer) -> None:
        negative = FAILURE_SECONDS if answer.retry else UNKNOWN_HOST_SECONDS
        answer.expires = monotonic() + (self._ttl if answer.addresses else min(self._ttl, negative))
        self._cache[host] = answer
        self._cache.move_to_end(host)
        if len(self._cache) > MAX_HOSTS:
            self._cache.popitem(last=False)
        self._pending.pop(host).set_result(answer)


def _work(jobs: _Jobs) -> None:
    while job := jobs.get():
        job()
        del job  # it refers to the resolver, whose collection is what ends this thread
    jobs.put(None)


def _parse_override(host: str, addresses: str) -> list[str]:
    try:
        return [str(ip_address(address.strip("[] "))) for address in addresses.split(",")]
    except ValueError:
        raise UsageError(f"Cannot resolve {host} to {addresses!r}: give an IP address.") from None
