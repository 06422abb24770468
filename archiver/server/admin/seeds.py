"""The addresses that a form may give a crawl."""

from collections.abc import Iterable, Sequence
from typing import Any

from archiver.config.settings import Settings
from archiver.errors import UsageError
from archiver.policy.addresses import AllowedAddresses
from archiver.server.admin.context import Call
from archiver.web.seeds import Seeds, parse_seeds
from archiver.web.urls import host_of, is_address, origin_of

MOST_TYPED = 2000
_SHOWN = 5


def typed_seeds(text: str) -> Seeds:
    """Raises UsageError for any line that is no address, since that is easy to mend in a form."""
    seeds = parse_seeds(text.encode(errors="replace"))
    if seeds.rejects:
        lines = [f"Line {reject.line}: {reject.problem}" for reject in seeds.rejects[:_SHOWN]]
        if more := seeds.rejects[_SHOWN:]:
            lines.append(f"And {len(more):,} more.")
        raise UsageError("\n".join(lines))
    if len(seeds.urls) > MOST_TYPED:
        raise UsageError(f"At most {MOST_TYPED:,} addresses can be typed. Upload more as a file.")
    return seeds


def refuse_private(call: Call, settings: Settings, urls: Iterable[str]) -> None:
    """Raises UsageError for what is plainly private, unless the operator permits that."""
    if call.admin.takes_private_seeds and settings.private_seeds:
        return
    allowed = AllowedAddresses(settings)
    for url in urls:
        host = host_of(url).strip("[]").rstrip(".")
        address = "127.0.0.1" if host.rpartition(".")[2] == "localhost" else host
        if is_address(address) and not allowed.allows(host, address):
            raise UsageError(
                f"{url} is at a private address. Only the operator of this server can permit "
                "that, with the setting allow_private or admin_private_seeds."
            )


def admit_seeds(
    call: Call, settings: Settings, urls: Sequence[str], earlier: Sequence[str]
) -> dict[str, Any]:
    """Checks the seeds that are to replace `earlier`, and gives the settings that must go along.

    A name can lead to a private address at any later time, so the crawl has to judge those.
    """
    known = {*map(origin_of, earlier)}
    added = next((url for url in urls if origin_of(url) not in known), None)
    if added is None:
        return {}
    secret = {"authorization", "proxy-authorization", "cookie", *settings.mask_headers}
    if settings.cookies_file or secret & {name.lower() for name in settings.headers}:
        raise UsageError(
            f"This collection sends a login to the sites of its seeds, so only the operator can "
            f"add the site of {added}."
        )
    refuse_private(call, settings, urls)
    return {} if call.admin.takes_private_seeds else {"private_seeds": False}
