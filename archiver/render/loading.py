"""One page's stay in a tab: from the request for its document to its text and links."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from archiver.reasons import Reason
from archiver.render.activity import Activity, PageClock
from archiver.render.devtools import DevTools, DevToolsError, Handlers, Message
from archiver.render.frames import Frames
from archiver.render.network import BrowserRequest, Network
from archiver.render.page import Limits, RenderedPage, RenderError
from archiver.render.page_network import PageNetwork
from archiver.render.reading import Reading
from archiver.render.screen import take_screenshot
from archiver.render.settling import Look, Settler
from archiver.rendering import Rendering
from archiver.web.limits import MAX_URL_LENGTH

HANG_SECONDS = 15.0  # how long a page may take to answer once its loading has ended
_TICK = 0.1
_MAX_URLS = 1000  # of routes, and of places that the page tried to go to


class PageLoad:
    def __init__(
        self, devtools: DevTools, session: str, frames: Frames, network: Network, limits: Limits
    ) -> None:
        self._devtools = devtools
        self._session = session
        self._frames = frames
        self._limits = limits
        self._changed = asyncio.Event()
        self._clock = PageClock(lambda: network.is_waiting, time.monotonic)
        self._activity = Activity(self._clock.now, limits.seconds, time.time())
        self._settler = Settler(frames, self._activity, self._clock, self._changed)
        self.network = PageNetwork(network, limits, self._activity, self._changed)
        self.is_still = False
        self._document_request: str | None = None
        self._document_url: str | None = None
        self._routes: dict[str, None] = {}
        self._targets: dict[str, None] = {}

    @property
    def handlers(self) -> Handlers:
        return {
            "Fetch.requestPaused": self._on_document_request,
            "Network.requestWillBeSent": self._on_request,
            "Network.loadingFinished": self._on_request_end,
            "Network.loadingFailed": self._on_request_end,
            "Network.webSocketCreated": self._on_websocket,
            "Page.frameRequestedNavigation": self._on_navigation,
            "Page.navigatedWithinDocument": self._on_route,
            "Page.windowOpen": lambda event: _note(self._targets, event["url"]),
        }

    async def run(self, url: str, *, screenshot: bool) -> RenderedPage:
        await self._within_limits(self._load(url))
        self.network.note_unanswered()
        if not self._frames.has_new_page.is_set():
            raise RenderError("The browser did not open the page in time.")
        reading = Reading()
        try:
            async with asyncio.timeout(HANG_SECONDS):
                await reading.read(self._frames)
                picture = await self._screenshot() if screenshot else None
        except TimeoutError:
            raise RenderError("The page hung the browser.") from None
        if self._document_url is None or not reading.url.startswith("http"):
            raise RenderError(self.network.cut or "The page left the browser with nothing to show.")
        for method, action in reading.forms:
            self._refuse_form(method, action)
        for target in self._targets:
            reading.add_link(target)
        rendering = Rendering(reading.title, reading.text, tuple(reading.links), picture)
        routes = tuple(route for route in self._routes if route != self._document_url)
        cut = self.network.cut or reading.cut
        return RenderedPage(rendering, reading.url, routes, cut, tuple(reading.embeds))

    async def _load(self, url: str) -> None:
        self._frames.has_new_page.clear()
        opened = await self._devtools.call(self._session, "Page.navigate", url=url)
        if opened.get("errorText"):
            raise RenderError(f"The browser could not open the page: {opened['errorText']}")
        look = await self._settle()
        if look.wants_reload:  # once, since a page may need the cookie that it has just set
            self._document_request = None
            self._frames.has_new_page.clear()
            self._activity.note_progress()
            await self._devtools.call(self._session, "Page.reload")
            look = await self._settle()
        self.is_still = look.is_still and not (self._frames.inner or self._activity.fetches)

    async def _settle(self) -> Look:
        await self._frames.has_new_page.wait()
        for _ in range(2):
            with suppress(DevToolsError):  # a `javascript:` URL can replace the document
                return await self._settler.load()
        return await self._settler.load()

    async def _within_limits(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs the work until it ends or the page reaches a limit, and keeps the page's clock."""
        task = asyncio.create_task(work)
        told = (False, 0)  # whether the clock stood still, and to how many documents it was said
        holds: set[asyncio.Task[Any]] = set()
        try:
            while not (await asyncio.wait([task], timeout=_TICK))[0]:
                if self._clock.now() >= self._limits.seconds:
                    late = f"The page was still loading after {self._limits.seconds:g} seconds."
                    self.network.cut = self.network.cut or late
                    return
                if self.network.cut and not self._activity.is_loading:
                    return
                is_stopped = self._clock.is_stopped
                news = (is_stopped, self._frames.documents if is_stopped else 0)
                if news != told and self._document_url:
                    told = news
                    holds.add(asyncio.create_task(self._frames.call_all("hold", is_stopped)))
            task.result()
        finally:
            for running in (task, *holds):
                running.cancel()
            await asyncio.gather(task, *holds, return_exceptions=True)

    async def _screenshot(self) -> bytes:
        await self._frames.call_all("scrollBack")
        return await take_screenshot(self._devtools, self._session)

    def _on_document_request(self, event: Message) -> None:
        """Lets the tab open its page, through any redirects, and nothing after it."""
        name, request = event["requestId"], event["request"]
        is_allowed = request["method"] == "GET"
        if not is_allowed:
            self._refuse_form(request["method"], request["url"])
        elif event["frameId"] == self._frames.main:
            is_allowed = event.get("redirectedRequestId") == self._document_request
            if is_allowed:
                self._document_request = name
                self._document_url = self.network.document = request["url"]
            else:
                _note(self._targets, request["url"])
        if is_allowed:
            self._devtools.send(self._session, "Fetch.continueRequest", requestId=name)
        else:
            fail = "Fetch.failRequest"
            self._devtools.send(self._session, fail, requestId=name, errorReason="Aborted")

    def _on_request(self, event: Message) -> None:
        url, kind = event["request"]["url"], event.get("type", "")
        self._activity.announce(event["requestId"], url, kind, not event.get("loaderId"))

    def _on_request_end(self, event: Message) -> None:
        self._activity.retire(event["requestId"])
        self._changed.set()

    def _on_websocket(self, event: Message) -> None:
        """The proxy refuses it, but the page may have ended before it gets there."""
        request = BrowserRequest("GET", event["url"].replace("ws", "http", 1)[:MAX_URL_LENGTH])
        self.network.note_refusal(request, Reason.RENDER_REFUSED, "a WebSocket")

    def _on_navigation(self, event: Message) -> None:
        if event["reason"].startswith("formSubmission"):
            self._refuse_form(event["reason"].removeprefix("formSubmission").upper(), event["url"])

    def _on_route(self, event: Message) -> None:
        if event["frameId"] == self._frames.main:
            _note(self._routes, event["url"])

    def _refuse_form(self, method: str, url: str) -> None:
        if url.startswith(("http:", "https:")):
            request = BrowserRequest(method, url[:MAX_URL_LENGTH])
            self.network.note_refusal(request, Reason.RENDER_REFUSED, "a form")


def _note(urls: dict[str, None], url: str) -> None:
    if len(urls) < _MAX_URLS:
        urls[url[: MAX_URL_LENGTH + 1]] = None
