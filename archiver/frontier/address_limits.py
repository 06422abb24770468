"""Which IP addresses have a limit, and when a domain that found its address busy should return.

An address with a limit of N gets as many requests as N domains would. Each request books a turn in
the state, and takes an Nth of its domain's delay from the address. So one domain alone never waits,
and a server that slows down gets fewer requests, as its domains' delays grow.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from archiver.config.settings import Settings
from archiver.policy.rules import Rules
from archiver.web.head import Head

LONGEST_BOOKING = 2.0  # a domain whose turn would be further off lets others have its lane
_LONGEST_LINE = 3600.0
_MOST_ADDRESSES = 20_000
_CDN_ANSWERS = 8  # in a row, since one site of a small host may pass on a CDN's headers
_TO_RECOGNISE = 10.0  # seconds in which an address may yet turn out to be a CDN's
# A header that a CDN adds to its answers, and how the value begins.
_CDN_HEADERS = (
    ("cf-ray", ""),  # Cloudflare
    ("x-amz-cf-id", ""),  # CloudFront
    ("x-served-by", "cache-"),  # Fastly
    ("x-fastly-request-id", ""),
    ("akamai-grn", ""),
    ("server", "AkamaiGHost"),
    ("x-azure-ref", ""),  # Azure Front Door
    ("x-vercel-id", ""),
    ("x-nf-request-id", ""),  # Netlify
    ("cdn-requestid", ""),  # Bunny
)


@lru_cache(maxsize=8192)
def _network_of(address: str) -> IPv4Network | IPv6Network:
    """A server has a whole /64 of IPv6, and may give each of its sites an address there."""
    found = ip_address(address)
    found = getattr(found, "ipv4_mapped", None) or found
    return ip_network((found, 32 if found.version == 4 else 64), strict=False)


def server_address(addresses: Iterable[str]) -> str:
    """The one of a host's addresses that stands for all, in whatever order DNS gives them."""
    return min(addresses, key=lambda address: (_network_of(address).version, address))


def turn_name(address: str) -> str:
    """The name under which the state keeps the address's turns."""
    return str(_network_of(address).network_address)


def _is_from_cdn(head: Head) -> bool:
    return any(value.startswith(start) for n, start in _CDN_HEADERS for value in head.get_all(n))


@dataclass(slots=True)
class _Server:
    since: float
    cdn_answers: int = 0  # in a row
    is_plain: bool = False  # an answer has had no CDN's header
    line: float = 0.0  # when the last domain that was sent away returns


class AddressLimits:
    """One worker's knowledge of addresses. Times are by its monotonic clock."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._servers: dict[str, _Server] = {}
        self._read: Settings | None = None  # what `_networks` was made from
        self._networks: list[tuple[IPv4Network | IPv6Network, int]] = []

    def _named_limit(self, address: str) -> int | None:
        """That of the narrowest network in `per_network` that has the address."""
        settings = self._rules.settings
        if settings is not self._read:
            named = ((ip_network(name), limit) for name, limit in settings.per_network.items())
            self._read, self._networks = settings, sorted(named, key=lambda n: -n[0].prefixlen)
        if not self._networks:
            return None
        found = ip_address(address)
        return next((limit for network, limit in self._networks if found in network), None)

    def limit(self, address: str) -> int:
        """As many domains' worth of requests as the address may get. 0 is no limit."""
        if (named := self._named_limit(address)) is not None:
            return named
        server = self._servers.get(turn_name(address))
        if server is not None and server.cdn_answers >= _CDN_ANSWERS:
            return 0
        return 0 if _is_loopback(address) else self._rules.settings.per_address

    def _server(self, address: str, now: float) -> _Server:
        name = turn_name(address)
        server = self._servers[name] = self._servers.pop(name, _Server(now))
        if len(self._servers) > _MOST_ADDRESSES:  # the least used comes first
            del self._servers[next(iter(self._servers))]
        return server

    def note_answer(self, address: str, head: Head, now: float) -> None:
        """Learns whether the address is a CDN's."""
        server = self._server(address, now)
        if _is_from_cdn(head):
            server.cdn_answers += 1
        else:
            server.cdn_answers, server.is_plain = 0, True

    def return_time(self, address: str, now: float, wait: float, spacing: float) -> float:
        """For a domain whose turn would have come in `wait` seconds.

        Those that are sent away return `spacing` apart, so that thousands do not keep asking.
        """
        server = self._server(address, now)
        earliest = now + wait - LONGEST_BOOKING / 2
        if not server.is_plain and now - server.since < _TO_RECOGNISE:
            return earliest
        server.line = min(max(server.line + spacing, earliest), now + _LONGEST_LINE)
        return server.line


@lru_cache(maxsize=8192)
def _is_loopback(address: str) -> bool:
    return ip_address(address).is_loopback
