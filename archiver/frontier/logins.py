"""The cookies of a crawl's logins, and the sites that may have them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from archiver.config.collection import Credential
from archiver.config.settings import Settings
from archiver.errors import UsageError
from archiver.frontier.plan import Order
from archiver.web.cookies import CookieJar
from archiver.web.logins import parse_cookies_txt
from archiver.web.seeds import parse_seed
from archiver.web.urls import domain_of, origin_of

Jars = dict[str, CookieJar]  # by registered domain


class Logins:
    """A browser exports all its cookies. Only those for the seeds and credentials are sent."""

    def __init__(self, settings: Settings, credentials: Sequence[Credential]) -> None:
        """Raises UsageError for a file that cannot be read."""
        self._name = settings.cookies_file
        self._of_seeds = _read(self._name) if self._name else {}
        self._by_origin = {
            origin_of(parse_seed(credential.origin)): _read(credential.cookies_file)
            for credential in credentials
            if credential.cookies_file
        }

    def __bool__(self) -> bool:
        return bool(self._of_seeds or self._by_origin)

    def cookies_for(self, url: str, *, is_seed_origin: bool) -> str | None:
        """The value of a Cookie header."""
        jars = self._by_origin.get(origin_of(url), self._of_seeds if is_seed_origin else {})
        jar = jars.get(domain_of(url))
        return jar.header(url) if jar else None

    def check(self, seeds: Iterable[str]) -> None:
        """Raises UsageError for a file with no live cookie for its sites, as after a log-out."""
        domains = {domain_of(seed) for seed in seeds} if self._name else set()
        if domains and not domains & self._of_seeds.keys():
            raise _stale(f"The file {self._name}", "any seed")
        for origin, jars in self._by_origin.items():
            if domain_of(origin + "/") not in jars:
                raise _stale("The cookies_file of its credentials", origin)


def require_cookies_file(order: Order, crawl: str) -> None:
    """For a crawl that had one. Without it, login forms would be stored in place of its pages."""
    if not order.settings.cookies_file and order.configuration.given.get("cookies", True):
        raise UsageError(
            f"The crawl {crawl} is logged in with a browser's cookies: give --cookies-file again, "
            "or `-s cookies=false` to go on logged out"
        )


def _stale(file: str, site: str) -> UsageError:
    return UsageError(
        f"{file} has no cookie for {site}, or only expired ones: log in, and export them again"
    )


def _read(name: str) -> Jars:
    try:
        return parse_cookies_txt(Path(name).expanduser().read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read the cookies_file {name}: {error.strerror}") from None
    except UsageError as error:
        raise UsageError(f"Cannot read the cookies_file {name}. {error}") from None
