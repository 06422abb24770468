"""For `--render auto`: sorts pages into kinds, and judges what the browser added to each."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from archiver.frontier.frontier import Frontier
from archiver.frontier.target import Target
from archiver.frontier.visit import Visit
from archiver.policy.page_kinds import Choice, PageKind
from archiver.policy.recent import Recent
from archiver.state.base import State, StateError
from archiver.state.ring import hash64
from archiver.web.links import Kind
from archiver.web.shape import Shape

_MOST_KINDS = 2000
_MOST_PASSED = 20_000


@dataclass(slots=True, eq=False)
class Sample:
    """A kind of page, with what the crawl has to remember of it."""

    key: int
    kind: PageKind
    stored: int | None  # its lesson, as the state has it
    judged: asyncio.Event = field(default_factory=asyncio.Event)  # set by its next rendering
    passed: list[Target] = field(default_factory=list)  # the pages that stayed plain


class Sampling:
    def __init__(
        self, frontier: Frontier, state: State, call: Callable[..., Awaitable[object]]
    ) -> None:
        """`call` runs a function on the state's thread."""
        self._frontier, self._state, self._call = frontier, state, call
        self._table = f"page kinds:{frontier.rules.settings.collection}"
        self._samples: dict[int, Sample] = {}
        self._found = Recent()
        self._passed = 0

    async def sample_for(self, visit: Visit, shape: Shape, *, is_shell: bool) -> Sample:
        """The kind of the visit's page, with what the last crawl learned of it."""
        key = hash64(f"{visit.origin} {is_shell} {visit.reached} {sorted(shape.marks)}")
        if key not in self._samples:
            earlier = await self._load(key)
            self._samples.setdefault(key, Sample(key, PageKind(is_shell, earlier), earlier))
        sample = self._samples[key] = self._samples.pop(key)  # so the least used comes first
        if len(self._samples) > _MOST_KINDS:
            self._forget_passed(self._samples.pop(next(iter(self._samples))))
        return sample

    async def _load(self, key: int) -> int | None:
        try:
            stored = await self._call(self._state.get, self._table, [key])
        except StateError:  # it is only sampled afresh
            return None
        assert isinstance(stored, list)
        return None if stored[0] is None else int(stored[0])

    def choose(self, sample: Sample, visit: Visit) -> Choice:
        """As `PageKind.choose`. After RENDER, call `finish`."""
        choice = sample.kind.choose()
        if choice is Choice.PLAIN and self._passed < _MOST_PASSED and not visit.target.request:
            target = visit.target
            again = Target(target.url, target.kind, target.depth, target.referrer, paid=True)
            sample.passed.append(again)
            self._passed += 1
        return choice

    async def await_choice(self, sample: Sample, visit: Visit) -> Choice:
        """RENDER or PLAIN, for a page that was told to WAIT."""
        # It asks before it waits, since the last rendering of the kind may have ended meanwhile.
        while (choice := self.choose(sample, visit)) is Choice.WAIT:
            await sample.judged.wait()
        return choice

    def has_new_urls(self, plain: set[str], files: Mapping[str, str], links: Iterable[str]) -> bool:
        """Whether the browser came to a file or a link that nothing else had led the crawl to.

        `plain` has the URLs in the page's markup, and `files` is as in `PageNetwork`.
        """
        outlinks, scope = self._frontier.outlinks, self._frontier.rules.scope
        new = [
            self._found.add(content)  # a file that only has another query is not new
            for key, content in files.items()
            if key not in plain and not outlinks.knows(key)
        ]
        unknown = (url for url in links if url not in plain and not outlinks.knows(url))
        return any(new) or any(scope.judge(url, Kind.PAGE) is None for url in unknown)

    async def finish(self, sample: Sample, visit: Visit, found: bool | None) -> None:
        """As `PageKind.finish`. If the kind was misjudged, its plain pages come again."""
        kind = sample.kind
        kind.finish(found)
        sample.judged.set()
        sample.judged = asyncio.Event()
        if found and kind.is_rewarding:
            for target in sample.passed:
                self._frontier.outlinks.repeat(visit, target)
            self._forget_passed(sample)
        if found is not None and sample.stored != kind.lesson:
            sample.stored = kind.lesson
            with suppress(StateError):
                await self._call(self._state.put, self._table, {sample.key: b"%d" % kind.lesson})

    def _forget_passed(self, sample: Sample) -> None:
        self._passed -= len(sample.passed)
        sample.passed = []
