"""What a client is told once, and what it is told for each fetch. A limit of 0 is no limit."""

import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from archiver.web.head import Head


@dataclass(frozen=True, slots=True)
class NetOptions:
    """The settings of a client. Times are in seconds, and sizes in bytes."""

    connect_timeout: float = 30
    idle_timeout: float = 60
    total_timeout: float = 1800
    max_size: int = 4 << 30
    max_header_size: int = 256 << 10
    spool_folder: Path | None = None
    spool_threshold: int = 1 << 20
    resolve: Mapping[str, str] = field(default_factory=dict)  # a host or "*", to its addresses
    dns_ttl: float = 300
    strict_tls: bool = False
    ca_file: Path | None = None
    max_idle_connections: int = 4096  # here 0 keeps none


@dataclass(slots=True)
class Fetch:
    """One request, with its own limits and hooks."""

    url: str
    method: str = "GET"
    headers: list[tuple[str, str]] = field(default_factory=list)  # Latin-1, sent as given
    body: bytes = b""
    secret_headers: frozenset[str] = frozenset()  # lower-case names, masked in the record
    proxy: str | None = field(default=None, repr=False)
    login: tuple[str, str] | None = field(default=None, repr=False)  # for FTP
    bind: tuple[str, int] | None = None
    max_size: int | None = None  # None leaves it to the options
    total_timeout: float | None = None
    # Awaited last of all before the request is written, each time. The clock stops meanwhile.
    pace: Callable[[], Awaitable[None]] | None = None
    # Either one stops the download by returning False.
    on_head: Callable[[Head], bool] | None = None
    on_data: Callable[[bytes], bool] | None = None
    # Given the host and an IP address for it. A refused address is never dialled.
    allow_address: Callable[[str, str], bool] | None = None

    def seconds_allowed(self, options: NetOptions) -> float:
        """The time limit of the whole fetch, which may be infinite."""
        seconds = options.total_timeout if self.total_timeout is None else self.total_timeout
        return seconds or math.inf

    def bytes_allowed(self, options: NetOptions) -> int:
        """The size at which the payload is cut."""
        size = options.max_size if self.max_size is None else self.max_size
        return size or 1 << 63
