"""Renders pages in the tabs of one browser, which it starts when needed and replaces when it fails.

Every call ends, with a page or an error: each wait on the browser has a limit, and a browser that
passes one is killed.
"""

import asyncio
from collections import deque
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from archiver.errors import ArchiverError
from archiver.render.browser import ANSWER_SECONDS, Browser, Launch
from archiver.render.devtools import DevToolsError
from archiver.render.network import Network
from archiver.render.page import Limits, RenderedPage, RenderError
from archiver.render.tab import Tab
from archiver.render.turns import Turns

__all__ = ["Limits", "RenderError", "RenderedPage", "Renderer"]

T = TypeVar("T")

_SPARE_TABS = 2  # idle ones, kept while memory allows, since their sites may come back


class Renderer:
    """`folder` is where the browser's profile goes, if the browser's user can reach it."""

    def __init__(
        self,
        program: str,
        *,
        sandbox: bool = True,
        tabs: int = 2,
        user_agent: str | None = None,
        folder: Path | str | None = None,
    ) -> None:
        self._launch = Launch(program, sandbox, user_agent, folder)
        self._max_tabs = tabs + _SPARE_TABS
        self._turns = Turns(tabs)
        self._choosing = asyncio.Lock()
        self._tab_freed = asyncio.Event()
        self._browser: Browser | None = None
        self._busy: set[Tab] = set()
        self._idle: list[Tab] = []  # the longest unused first
        self._suspects: deque[str] = deque(maxlen=1000)  # pages that were open when a browser died
        self._tasks: set[asyncio.Task[Any]] = set()
        self._is_closed = False

    async def render(
        self, url: str, network: Network, *, site: str, limits: Limits, screenshot: bool = False
    ) -> RenderedPage:
        """Loads a page until it is quiet, with all its requests answered by `network`.

        Pages share cookies and storage only with those of the same `site`. Calls to the network
        that are under way when the page ends are cancelled, after a `note_refusal` for each.
        Raises RenderError if the page or the browser fails, and UsageError if none can start.
        """
        if not url.startswith(("http://", "https://")):
            raise RenderError("Only http and https pages are rendered.")
        async with self._turns.take(site):
            taking = self._to_its_end(self._take_tab(site))
            try:
                browser, tab = await asyncio.shield(taking)
            except asyncio.CancelledError:
                self._to_its_end(self._give_back_unused(taking))
                raise
            try:
                return await tab.render(url, network, limits, screenshot=screenshot)
            except (RenderError, DevToolsError) as error:
                await browser.check()
                if not browser.is_alive:
                    raise self._blame(url) from error
                if isinstance(error, RenderError):
                    raise
                raise RenderError(f"The browser failed on the page: {error}") from error
            finally:
                await asyncio.shield(self._to_its_end(self._give_back(browser, tab)))

    async def close(self) -> None:
        """Ends the browser. Pages that are loading fail as innocent."""
        self._is_closed = True
        if self._browser is not None:
            self._browser.devtools.close()
        async with self._choosing:
            await self._stop_browser()
        while self._tasks:
            await asyncio.wait(self._tasks)

    def _to_its_end(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A browser or a tab would be left behind if its start or its end were cancelled."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _blame(self, url: str) -> RenderError:
        """Any open page may have killed a browser. One that was there twice is taken for guilty."""
        is_innocent = self._is_closed or url not in self._suspects
        self._suspects.append(url)
        return RenderError("The browser crashed or hung.", innocent=is_innocent)

    async def _take_tab(self, site: str) -> tuple[Browser, Tab]:
        async with self._choosing:
            browser = await self._browser_with_room()
            usable = (tab for tab in self._idle[::-1] if tab.site == site and not tab.has_crashed)
            tab = next(usable, None)
            if tab is not None:
                self._idle.remove(tab)
            else:
                if self._idle and len(self._idle) + len(self._busy) >= self._max_tabs:
                    await _close(browser, self._idle.pop(0))
                tab = await _open(browser, site)
            self._busy.add(tab)
            return browser, tab

    async def _browser_with_room(self) -> Browser:
        await self._wait_for_memory()
        if self._is_closed:
            raise RenderError("The browser has been closed.", innocent=True)
        if self._browser is None or not self._browser.is_alive:
            await self._stop_browser()
            self._browser = await Browser.start(self._launch)
        return self._browser

    async def _wait_for_memory(self) -> None:
        """Makes room in the cheapest way that is left."""
        while (browser := self._browser) and browser.is_alive and browser.is_full:
            if untidy := [tab for tab in self._idle if tab.has_garbage]:
                await untidy[-1].collect_garbage()
            elif self._idle:
                await _close(browser, self._idle.pop(0))
            elif self._busy:
                self._tab_freed.clear()
                await self._tab_freed.wait()
            else:
                await self._stop_browser()
            await browser.check()

    async def _give_back(self, browser: Browser, tab: Tab) -> None:
        try:
            # Going straight from one page to the next saves a fifth of a light page's cost.
            if tab.is_reusable and not (tab.is_still and self._turns.is_wanted_by(tab.site)):
                await tab.leave()
            if tab.is_reusable and browser.is_alive:
                self._idle.append(tab)
            else:
                await _close(browser, tab)
        finally:
            self._busy.discard(tab)
            self._tab_freed.set()

    async def _give_back_unused(self, taking: asyncio.Task[tuple[Browser, Tab]]) -> None:
        with suppress(ArchiverError):
            await self._give_back(*await taking)

    async def _stop_browser(self) -> None:
        browser, self._browser = self._browser, None
        if browser is not None:
            await browser.stop()
        while self._idle:
            await self._idle.pop().close()


async def _open(browser: Browser, site: str) -> Tab:
    tab = Tab(browser.devtools, browser.certificate, site)
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            await tab.open()
    except (TimeoutError, DevToolsError) as error:
        browser.devtools.close()
        await tab.close()
        raise RenderError("The browser could not open a tab.", innocent=True) from error
    except BaseException:
        await _close(browser, tab)
        raise
    return tab


async def _close(browser: Browser, tab: Tab) -> None:
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            await tab.close()
    except TimeoutError:
        browser.devtools.close()
