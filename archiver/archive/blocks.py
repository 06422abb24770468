"""Blocks: URLs that no crawl may fetch and, if hidden, that no reader may see.

They live in the archive, so that they hold for every machine and outlast the crawl state.
"""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import lru_cache

from archiver.capture import Capture
from archiver.display import plural
from archiver.errors import UsageError
from archiver.patterns import Pattern, SlowPatternError
from archiver.store.base import Store
from archiver.store.documents import read_document, update_document
from archiver.times import iso, now
from archiver.web.urls import normalize

KEY = "blocks.json"
_ERASURE = re.compile(r"erasure:(\d{14}-[0-9a-f]{16})")
_SITE = re.compile(
    r"(?:[a-z]+://)?(?:\*\.)?((?:[\w-]+\.)+[\w-]+|localhost|\[[0-9a-f:]+\])(:\d+)?(/.*)?", re.I
)
# One address, as `re.escape` writes it between `^` and `$`
_EXACT = re.compile(r"\^[a-z]+://((?:\w|\\[.-])+)(?::\d+)?/(?:\\\W|[^\\.^$*+?{\[|()])*\$")
_REGEX_SIGNS = re.compile(r"\\|\.[*+]|\$$|\[.*\][*+{]")


@dataclass(frozen=True)
class Block:
    pattern: str
    hide: bool
    since: str
    note: str | None = None

    @property
    def erasure(self) -> str | None:
        """If it stands for a pending erasure, that one's id. It then names captures, not URLs."""
        found = _ERASURE.fullmatch(self.pattern)
        return found[1] if found else None


class UndecidedBlock(Block):
    """A block that applies to a URL only because its pattern ran out of time on it."""


@lru_cache(maxsize=4096)  # blocks are loaded again and again, and a Pattern warns only once
def compile_pattern(pattern: str) -> tuple[re.Pattern[str] | Pattern, str]:
    """The expression for a pattern, and its meaning in words."""
    site = None if _REGEX_SIGNS.search(pattern) else _SITE.fullmatch(pattern)
    url = site and normalize(f"http://{site[1]}{site[3] or '/'}")
    if site and url:
        host, slash, path = url.removeprefix("http://").partition("/")
        port = site[2] if site[2] and site[2] not in (":80", ":443") else r"(:\d+)?"
        first, *others = map(re.escape, path.rstrip("*").split("*"))
        # Each piece keeps the first place that it finds, so many stars cost no more than one.
        rest = first + "".join(f"(?>.*?{piece})" for piece in others)
        source = rf"^(?i:[a-z]+://([^/?#]*[.@])?{re.escape(host)}\.?){port}(/|$){rest}"
        place = f"{host}{site[2] or ''} and its subdomains"
        return re.compile(source), place + (f", under {slash}{path}" if path else "")
    try:
        expression = Pattern(pattern)
    except ValueError as error:
        raise UsageError(
            f"{pattern!r} is neither a host, a URL nor a regular expression ({error})"
        ) from None
    return expression, f"URLs that match the regular expression {pattern}"


def host_of_pattern(pattern: str) -> str:
    """A text in every URL that the pattern matches: its host, or else the empty text."""
    site = None if _REGEX_SIGNS.search(pattern) else _SITE.fullmatch(pattern)
    site = site or _EXACT.fullmatch(pattern)
    host = site[1].lower().replace("\\", "") if site else ""
    return host if host.isascii() and "xn--" not in host else ""  # those have two spellings


def check_pattern(pattern: str) -> None:
    """Raises UsageError if this cannot be the pattern of a new block."""
    if compile_pattern(pattern)[0].search(""):
        raise UsageError(f"{pattern!r} would block every URL")


class Blocks:
    """A pattern that runs out of time on a URL counts as matching it, and logs a warning."""

    def __init__(self, entries: list[Block]) -> None:
        self.entries = entries
        self.hiding = any(block.hide for block in entries)
        self.is_being_erased: Callable[[Capture], bool] = lambda _: False  # see `with_erasures`
        self._all = [(compile_pattern(b.pattern)[0], b) for b in entries if not b.erasure]
        self._hiding = [(expression, block) for expression, block in self._all if block.hide]

    @classmethod
    def load(cls, store: Store) -> "Blocks":
        """The blocks in force now, for deciding on URLs."""
        return cls([Block(**entry) for entry in read_document(store, KEY) or []])

    def blocking(self, url: str) -> Block | None:
        """The first block that forbids fetching the URL, if any."""
        return _first(self._all, url)

    def hides(self, url: str) -> bool:
        """Imported URLs are as their tool wrote them, so the normal form is tested too."""
        if not self._hiding:
            return False
        forms = {url, normalize(url) or url}
        return any(_first(self._hiding, form) for form in forms)


def _first(blocks: list[tuple[re.Pattern[str] | Pattern, Block]], url: str) -> Block | None:
    undecided = None
    for expression, block in blocks:
        try:
            if expression.search(url):
                return block
        except SlowPatternError:
            assert isinstance(expression, Pattern)
            expression.warn(f"Those URLs count as {'hidden' if block.hide else 'blocked'}.")
            undecided = UndecidedBlock(**asdict(block))
    return undecided


def _change(store: Store, change: Callable[[list[Block]], list[Block]]) -> None:
    update_document(
        store, KEY, lambda found: [asdict(b) for b in change([Block(**e) for e in found or []])]
    )


def add_block(store: Store, pattern: str, *, hide: bool, note: str | None = None) -> None:
    """Blocking a pattern again never uncovers it: only lifting does."""
    check_pattern(pattern)

    def add(blocks: list[Block]) -> list[Block]:
        old = next((b for b in blocks if b.pattern == pattern), Block(pattern, hide, iso(now())))
        new = Block(pattern, hide or old.hide, old.since, note or old.note)
        return [*(block for block in blocks if block.pattern != pattern), new]

    _change(store, add)


def join_blocks(store: Store, others: list[Block]) -> int:
    """Adds another archive's blocks, and uncovers nothing. Gives how many made a difference."""

    def joined(blocks: list[Block]) -> list[Block]:
        found = {block.pattern: block for block in blocks}
        for other in others:
            own = found.setdefault(other.pattern, other)
            found[other.pattern] = replace(own, hide=own.hide or other.hide)
        return [*found.values()]

    before = Blocks.load(store).entries
    if count := len({*joined(before)} - {*before}):
        _change(store, joined)
    return count


def hide_erasure(store: Store, erasure: str, ordered: str, count: int) -> None:
    """Hides an erasure's captures. A new time or count makes readers load it again."""
    pattern = f"erasure:{erasure}"
    block = Block(pattern, True, ordered, f"Pending, with {plural(count, 'record')}")

    def add(blocks: list[Block]) -> list[Block]:
        if any(b.pattern == pattern for b in blocks):
            return [block if b.pattern == pattern else b for b in blocks]
        return [*blocks, block]

    _change(store, add)


def lift_erasure(store: Store, erasure: str) -> None:
    """For when nothing is left to hide."""
    _change(store, lambda blocks: [block for block in blocks if block.erasure != erasure])


def _note_of_copies(pattern: str) -> str:
    return f"A copy of {pattern}"


def hide_copies(store: Store, pattern: str, urls: list[str]) -> None:
    """Blocks and hides exactly these URLs, and none under them, as copies of the pattern's."""
    since, note = iso(now()), _note_of_copies(pattern)
    new = dict.fromkeys(f"^{re.escape(url)}$" for url in urls)
    _change(
        store,
        lambda blocks: [
            *(block for block in blocks if block.pattern not in new),
            *(Block(exact, True, since, note) for exact in new),
        ],
    )


def copies_of(blocks: list[Block], pattern: str) -> list[Block]:
    """Those of the blocks that `hide_copies` made for the pattern."""
    return [block for block in blocks if block.note == _note_of_copies(pattern)]


def lift_block(store: Store, pattern: str, *, with_copies: bool = False) -> None:
    """Removes the block with exactly this pattern. Raises UsageError if there is none."""
    if _ERASURE.fullmatch(pattern):
        raise UsageError("An erasure cannot be taken back: `archiver erase --resume` finishes it")
    entries = Blocks.load(store).entries
    lifted = {block.pattern for block in entries if block.pattern == pattern}
    if with_copies:
        lifted |= {block.pattern for block in copies_of(entries, pattern)}
    if not lifted:
        raise UsageError(f"There is no block {pattern!r}: `archiver block --list` shows them")
    _change(store, lambda blocks: [block for block in blocks if block.pattern not in lifted])
