"""Where a redirect leads, whether it is followed, and what it does to the scope."""

from typing import NamedTuple

from archiver.frontier.target import Target, root_entry
from archiver.policy.rules import FROM, REDIRECTED_ROOT, REMOVED_ROOT, Rules
from archiver.policy.scope import same_site
from archiver.reasons import Reason
from archiver.web.links import Kind
from archiver.web.urls import normalize, seen_key, split_url

REDIRECTS = (301, 302, 303, 307, 308)
_MOST_RETURNS = 5  # redirects back to a URL that was seen, as sites make to set a cookie


class Hop(NamedTuple):
    target: Target
    refusal: str | None
    goes_back: bool  # to a URL that the chain has passed
    again: bool  # it is to be fetched although it was seen


def judge_redirect(rules: Rules, source: Target, url: str, *, has_cookies: bool) -> Hop:
    """The hop from `source` to `url`. A way back is followed only if a cookie may change it."""
    kind, refusal = _kind_after(rules, source, url)
    key, first = _short_key(url), source.first or _short_key(source.url)
    goes_back = url == source.url or (source.redirects > 0 and url == source.referrer)
    # A session id changes the URL and not its key, and a cookie changes neither.
    new_session = not goes_back and key == _short_key(source.url)
    goes_back = goes_back or (key == first and not new_session)
    # A form that is posted to its own page leads back there, with another method.
    again = (has_cookies or bool(source.request)) if goes_back else new_session
    if source.redirects >= rules.settings.max_redirects:
        refusal = Reason.TOO_MANY_REDIRECTS
    elif (goes_back and not again) or (again and source.redirects >= _MOST_RETURNS):
        refusal = Reason.REDIRECT_LOOP
    target = Target(url, kind, source.depth, source.url, source.embeds, source.redirects + 1)
    target.page_encoding = source.page_encoding
    target.first = first
    return Hop(target, refusal, goes_back, again)


def _kind_after(rules: Rules, source: Target, url: str) -> tuple[Kind, str | None]:
    origin = source.page or source.url  # an embed that redirects is still its page's
    if source.kind is Kind.SEED and is_same_site(source.url, url):
        reason = rules.judge(url, Kind.EMBED, origin)
        return Kind.SEED, None if reason == Reason.OFFSITE_EMBED else reason
    kind = Kind.PAGE if source.kind is Kind.SEED else source.kind
    reason = rules.judge(url, kind, origin)
    if reason == Reason.OUT_OF_SCOPE and rules.value("offsite_embeds", origin):
        # The landing page is kept as an embed is, so that the link replays.
        return kind if kind is Kind.SITEMAP else Kind.EMBED, rules.judge(url, Kind.EMBED, origin)
    return kind, reason


def _short_key(url: str) -> int:
    return seen_key(url) & 0xFFFF_FFFF


def moved_roots(rules: Rules, seed: Target, url: str) -> list[tuple[int, str]]:
    """How the scope changes when a seed redirects within its site."""

    def moved(source: str, root: str) -> tuple[int, str]:
        return root_entry(
            REDIRECTED_ROOT, root + FROM + source if rules.overrides.has_seeds else root
        )

    roots = [moved(seed.url, url)]
    # /docs stood for the whole site only until the server said that it is a folder.
    for old in dict.fromkeys(filter(None, (seed.url, seed.referrer))):
        if split_url(url)[3] == split_url(old)[3] + "/":
            roots += [moved(old, old + "/"), root_entry(REMOVED_ROOT, old)]
    return roots


def resolve_location(location: str, base: str) -> str | None:
    """The URL of a Location header. As browsers do, it sends bytes outside ASCII as they came."""
    escaped = "".join(c if c < "\x80" else f"%{ord(c):02X}" for c in location)
    return normalize(escaped, base)


def is_same_site(a: str, b: str) -> bool:
    """The same host but for `www.`, on the same port unless the scheme changed too."""
    first, second = split_url(a), split_url(b)
    return same_site(a, b) and (first[2] == second[2] or first[0] != second[0])
