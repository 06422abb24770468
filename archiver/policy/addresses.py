"""Which addresses a crawl may dial. A page must not be able to send it into a private network."""

from functools import lru_cache
from ipaddress import ip_address, ip_network

from archiver.config.settings import Settings
from archiver.net.guard import is_public
from archiver.web.urls import host_of, origin_of

_is_public = lru_cache(maxsize=8192)(is_public)


class AllowedAddresses:
    """Public addresses, and private ones that a seed or a setting names."""

    def __init__(self, settings: Settings) -> None:
        self._networks = [ip_network(network) for network in settings.allow_private]
        self._named = set(settings.resolve.values())  # hosts and addresses
        self._trusts_seeds = settings.private_seeds
        self._has_headers = bool(
            settings.headers or settings.cookies_file
        )  # else nobody asks about origins
        self._origins: set[str] = set()

    def is_seed_origin(self, origin: str) -> bool:
        """Whether the collection's secret headers may be sent there."""
        return origin in self._origins

    def add_seed(self, url: str, *, typed: bool) -> None:
        """`typed` is false for a URL that a seed only redirected to."""
        # A redirect must not bring secrets into the clear.
        if self._has_headers and (typed or url.startswith("https:")):
            self._origins.add(origin_of(url))
        if not self._trusts_seeds:
            return
        host = host_of(url).strip("[]")
        self._named.update(("localhost", "127.0.0.1", "::1") if host == "localhost" else (host,))

    def allows(self, host: str, address: str) -> bool:
        """Whether `address`, which `host` resolved to, may be dialled."""
        if address in self._named or host in self._named or _is_public(address):
            return True
        return any(ip_address(address) in network for network in self._networks)
