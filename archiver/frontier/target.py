"""What the queue keeps of a URL, its compact form there, and its place in the order."""

from dataclasses import dataclass
from os.path import commonprefix

from archiver.policy.overrides import Overrides
from archiver.state.base import Link, Seen
from archiver.state.ring import hash64
from archiver.web.links import Kind
from archiver.web.urls import domain_of, seen_key

ROBOTS_FIRST = 0  # and subrequests, for which a page waits
EMBEDS_NEXT = 1
_USUAL_LEVEL = 5
_KINDS = tuple(Kind)
_STARTS = {"S": "https://www.", "s": "https://", "H": "http://www.", "h": "http://", "-": ""}
_MOST_SHARED = 94  # so that one printable character holds the number
# Written as the referrer's fragment, where it does no harm to an older release.
_ENCODING = "#page-encoding="
_SUBREQUEST = "!"  # in place of a spider's request, whose key is hexadecimal
_FLAGS = {"l": "last_try", "p": "paid", "e": "excused"}


@dataclass(slots=True)
class Target:
    url: str
    kind: Kind
    depth: int = 0
    referrer: str | None = None
    embeds: int = 0  # how many embeds lie between it and a page
    redirects: int = 0
    attempts: int = 0  # the failures that were its own, and not its site's
    first: int = 0  # after a redirect, a hash of the URL that the chain began with
    last_try: bool = False  # it was deferred to the end of the crawl
    paid: bool = False  # it has been counted against max_pages
    excused: bool = False  # an outage began with its failure, and it was not charged
    # What a spider's own request adds to the URL: a word that tells it from others, a space, and
    # the rest as one line. See crawl/spider_requests.py.
    request: str = ""
    page_encoding: str = "utf-8"  # for an embed: a style sheet that declares none is in this one
    subrequest: str = ""  # what a rendered page's request adds. See crawl/rendering/subrequest.py.

    @property
    def page(self) -> str | None:
        """The URL whose overrides it has if it has none itself, as an embed has its page's."""
        return None if self.kind in (Kind.PAGE, Kind.SEED) else self.referrer

    @property
    def request_key(self) -> str:
        """What tells a spider's request from others for this URL; empty for a link."""
        return self.request.partition(" ")[0]

    @property
    def is_page(self) -> bool:
        """Seeds are pages too."""
        return self.kind is Kind.PAGE or self.kind is Kind.SEED

    @property
    def needs_page(self) -> bool:
        """Whether it has yet to be counted against max_pages."""
        return self.is_page and not (self.redirects or self.attempts or self.paid)

    def pack(self, domain: str) -> str:
        """Leaves out the domain, which names the queue, and what the referrer shares with it."""
        url, referrer = self.url, self.referrer
        numbers = f"{self.kind:d}{self.depth}"
        if self.embeds or self.redirects or self.attempts:
            numbers += f".{self.embeds}"
        if self.redirects or self.attempts:
            numbers += f".{self.redirects}.{self.attempts}.{self.first}"
        if self.last_try or self.paid or self.excused:
            numbers += "/" + "".join(code for code, name in _FLAGS.items() if getattr(self, name))
        code = next(code for code, start in _STARTS.items() if url.startswith(start))
        short = url[len(_STARTS[code]) :].replace(domain, "\1", 1)
        packed = f"{code}{numbers}\t{short}"
        if referrer:
            shared = referrer.rfind("/") + 1
            if not url.startswith(referrer[:shared]):
                shared = len(commonprefix((url, referrer)))  # noqa: RUF071
            shared = min(shared, _MOST_SHARED)
            packed += f"\t{chr(32 + shared)}{referrer[shared:]}"
            if self.page_encoding != "utf-8":
                packed += _ENCODING + self.page_encoding
        if self.subrequest:
            return f"{packed}\n{_SUBREQUEST}{self.subrequest}"
        return f"{packed}\n{self.request}" if self.request else packed

    @classmethod
    def unpack(cls, data: str, domain: str) -> "Target":
        """The reverse of `pack`."""
        data, _, request = data.partition("\n")
        head, short, *rest = data.split("\t", 2)
        url = _STARTS[head[0]] + short.replace("\1", domain, 1)
        referrer = url[: ord(rest[0][0]) - 32] + rest[0][1:] if rest else None
        numbers, _, flags = head[2:].partition("/")
        depth, embeds, redirects, attempts, first = [*map(int, numbers.split(".")), 0, 0, 0, 0][:5]
        target = cls(url, _KINDS[int(head[1])], depth, referrer, embeds, redirects, attempts, first)
        if request.startswith(_SUBREQUEST):
            target.subrequest = request[1:]
        else:
            target.request = request
        if referrer and _ENCODING in referrer:
            target.referrer, _, target.page_encoding = referrer.rpartition(_ENCODING)
        for code in flags:
            setattr(target, _FLAGS[code], True)
        return target


def root_entry(sign: str, url: str) -> tuple[int, str]:
    """A change to a crawl's scope, with its key in the seen set. See `Rules.add_roots`."""
    return hash64(f"root {sign}{url}"), sign + url


def seen_entry(url: str) -> Seen:
    """What `State.see` takes, so that no link to the URL is queued."""
    return seen_key(url), domain_of(url)


def link_for(
    target: Target,
    overrides: Overrides,
    *,
    rank: int | None = None,
    boost: int = 0,
    again: bool = False,
) -> Link:
    """The target as the state takes it. With `again`, it is queued even if it was seen.

    Pages go by their level (the override `priority`, plus `boost`), then by `rank` or depth.
    """
    domain = domain_of(target.url)
    if target.kind is Kind.ROBOTS or target.subrequest:
        priority = ROBOTS_FIRST
    elif rank is None and (target.kind is Kind.EMBED or target.redirects):
        priority = EMBEDS_NEXT
    else:
        level = overrides.get("priority", _USUAL_LEVEL, domain, target.url) + boost
        place = min(target.depth if rank is None else rank, 999)
        priority = EMBEDS_NEXT + 1 + (9 - max(0, min(level, 9))) * 1000 + place
    key: int | None = seen_key(target.url)
    if target.request:  # the same URL with another callback or body is another request
        key = hash64(f"{key} {target.request_key}")
    return Link(None if again else key, domain, priority, target.pack(domain))
