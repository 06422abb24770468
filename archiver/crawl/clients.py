"""Builds the protocol clients from settings."""

import resource
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Protocol

from archiver.config.settings import Settings
from archiver.exchange import Exchange
from archiver.net.dns import Resolver
from archiver.net.options import Fetch, NetOptions
from archiver.policy.rules import load_plugin

_BUILT_IN = {"http": "archiver.net.http.HttpClient", "ftp": "archiver.net.ftp.FtpClient"}
_BUILT_IN["https"] = _BUILT_IN["http"]
_IDLE_CONNECTIONS = 2500
_OPEN_FILES = 16384
_OTHER_FILES = 96  # for segments, the state, the store, DNS, and bodies that wait to be written


class Client(Protocol):
    def __init__(self, options: NetOptions, resolver: Resolver) -> None: ...

    async def fetch(self, fetch: Fetch) -> Exchange: ...

    async def close(self) -> None: ...


@cache
def most_connections() -> int:
    """How many downloads fit the limit of open files, which it first raises as far as it may.

    Each may need a file for its body, and as many connections again may be idle.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return sys.maxsize
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
        soft = max(soft, wanted)
    return max(1, (soft - _OTHER_FILES) // 3)


def net_options(settings: Settings, spool: Path | None) -> NetOptions:
    """`spool` is the folder for large bodies."""
    return NetOptions(
        connect_timeout=settings.connect_timeout,
        idle_timeout=settings.idle_timeout,
        total_timeout=settings.total_timeout,
        max_size=settings.max_size,
        max_header_size=settings.max_header_size,
        spool_folder=spool,
        spool_threshold=settings.spool_size,
        resolve=settings.resolve,
        dns_ttl=settings.dns_ttl,
        strict_tls=settings.strict_tls,
        ca_file=Path(settings.ca_file) if settings.ca_file else None,
        max_idle_connections=min(_IDLE_CONNECTIONS, most_connections()),
    )


class Clients:
    """One client for each protocol, made on first use."""

    def __init__(self, options: NetOptions, protocols: dict[str, str]) -> None:
        self._options, self.resolver = options, Resolver(options)
        self._paths = _BUILT_IN | protocols
        self._clients: dict[str, Client] = {}
        self.of("http:")  # a bad setting shows now, and not at the first request

    def of(self, url: str) -> Client:
        path = self._paths[url[: url.index(":")].lower()]
        if path not in self._clients:
            self._clients[path] = load_plugin(path, "protocols")(self._options, self.resolver)
        return self._clients[path]

    async def close(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].close()
