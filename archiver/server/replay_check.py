"""Loads pages from the archive in a browser, and lists what they ask for in vain."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from archiver.archive.reader import ArchiveReader
from archiver.catalog.captures import Fact
from archiver.config.settings import Settings
from archiver.control.qa.findings import Finding, distinct
from archiver.render.network import Answer, BrowserRequest
from archiver.render.programs import find_browser
from archiver.render.renderer import Limits, Renderer, RenderError
from archiver.server.exact import ArchiveNetwork
from archiver.web.urls import domain_of, normalize

Misses = dict[tuple[str, str], list[str]]  # the pages that asked, by URL and what went wrong


class _Watched(ArchiveNetwork):
    def __init__(self, reader: ArchiveReader, page: str, at: datetime, misses: Misses) -> None:
        super().__init__(reader, at, lambda match: None)
        self._page, self._misses = page, misses

    async def answer(self, request: BrowserRequest) -> Answer:
        answer = await super().answer(request)
        if answer.status >= 400:
            self._note(request, f"The archive answers {answer.status}")
        return answer

    def note_refusal(self, request: BrowserRequest, reason: str, detail: str) -> None:
        self._note(request, detail)

    def _note(self, request: BrowserRequest, detail: str) -> None:
        method = "" if request.method == "GET" else f" ({request.method})"
        self._misses[normalize(request.url) or request.url, detail + method].append(self._page)


def check_replay(
    reader: ArchiveReader, settings: Settings, pages: Sequence[Fact]
) -> Iterator[Finding]:
    """Each page is loaded as of its own capture. Raises UsageError if there is no browser."""
    misses: Misses = defaultdict(list)
    asyncio.run(_load_all(reader, settings, pages, misses))
    for (url, detail), asking in sorted(misses.items(), key=lambda item: (-len(item[1]), item[0])):
        if not reader.hides(url):
            yield Finding("replay_misses", url, detail, distinct(asking))


async def _load_all(
    reader: ArchiveReader, settings: Settings, pages: Sequence[Fact], misses: Misses
) -> None:
    program = find_browser(settings.browser)
    renderer = Renderer(program, sandbox=settings.render_sandbox, tabs=settings.render_tabs)
    limits = Limits(settings.render_time, settings.render_requests, settings.render_bytes)

    async def load(page: Fact) -> None:
        network = _Watched(reader, page.url, page.time, misses)
        try:
            await renderer.render(page.url, network, site=domain_of(page.url), limits=limits)
        except RenderError as error:
            misses[page.url, f"It could not be checked. {error}"].append(page.url)

    try:
        await asyncio.gather(*map(load, pages))
    finally:
        await renderer.close()
