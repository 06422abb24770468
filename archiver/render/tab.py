"""A tab, with a browser context and a proxy of its own. It shows one site's pages, one at a time.

So whatever reaches the proxy was asked for by the page that the tab is showing, and no page shares
cookies, storage, a cache or a process with another site's. A page that may still do something is
left for a blank one before the next is opened.
"""

import asyncio
import secrets
from contextlib import suppress
from typing import Any

from archiver.render.certificate import Certificate
from archiver.render.devtools import DevTools, DevToolsError, Handlers, Message
from archiver.render.flags import LOOPBACK_TOO
from archiver.render.frames import Frames
from archiver.render.loading import PageLoad
from archiver.render.network import Network
from archiver.render.page import Limits, RenderedPage, RenderError
from archiver.render.proxy import USER_NAME, Proxy
from archiver.render.screen import draw_little

MAX_PAGES = 200  # a tab's process and its cache grow slowly
_CHORE_SECONDS = 5.0


class Tab:
    def __init__(self, devtools: DevTools, certificate: Certificate, site: str) -> None:
        self.site = site
        self.is_reusable = False
        self.is_still = False  # whether the last page has nothing left to do
        self.has_garbage = False
        self._shown: str | None = None  # its URL, until it is left
        self._devtools = devtools
        self._password = secrets.token_urlsafe(16)
        self._proxy = Proxy(None, certificate=certificate, password=self._password)
        self._context: str | None = None
        self._session = ""
        self._frames: Frames | None = None
        self._pages = 0
        self._crashed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._is_blank = asyncio.Event()

    @property
    def has_crashed(self) -> bool:
        return self._crashed.done()

    async def open(self) -> None:
        await self._proxy.start()
        call, send = self._devtools.call, self._devtools.send
        context = await call(
            "",
            "Target.createBrowserContext",
            proxyServer=self._proxy.url,
            proxyBypassList=LOOPBACK_TOO,
        )
        self._context = context["browserContextId"]
        send("", "Browser.setDownloadBehavior", behavior="deny", browserContextId=self._context)
        target = await call(
            "", "Target.createTarget", url="about:blank", browserContextId=self._context
        )
        attached = await call("", "Target.attachToTarget", flatten=True, **target)
        session = self._session = attached["sessionId"]
        self._frames = Frames(self._devtools, session, target["targetId"])
        self._listen({})
        send(session, "Page.enable")
        self._frames.install()
        send(session, "Network.enable", maxTotalBufferSize=1, maxPostDataSize=1)
        draw_little(self._devtools, session)
        documents = [{"resourceType": "Document"}]
        await call(session, "Fetch.enable", patterns=documents, handleAuthRequests=True)

    async def render(
        self, url: str, network: Network, limits: Limits, *, screenshot: bool
    ) -> RenderedPage:
        """When this returns or raises, the network hears no more of the page."""
        assert self._frames is not None
        # The browser would take the same URL for a reload, or for a move within the page.
        if self._shown and ("#" in url or self._shown.partition("#")[0] == url):
            await self.leave()
            if not self.is_reusable:
                raise RenderError("The last page would not leave its tab.", innocent=True)
        self.is_reusable = False
        self.has_garbage = True
        self._pages += 1
        load = PageLoad(self._devtools, self._session, self._frames, network, limits)
        self._listen(load.handlers)
        self._proxy.network = load.network
        task = asyncio.create_task(load.run(url, screenshot=screenshot))
        try:
            ends: list[asyncio.Future[Any]] = [task, self._crashed, self._devtools.closed]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                raise RenderError("The page crashed the browser, or took too much memory.")
            page = task.result()
        finally:
            task.cancel()
            self._listen({})
            self._proxy.network = None
            await self._proxy.abandon_requests()
            await asyncio.gather(task, return_exceptions=True)
        # Its late requests would pass for the next page's.
        self.is_reusable = self._pages < MAX_PAGES and not load.network.may_go_on
        self.is_still, self._shown = load.is_still, page.final_url
        return page

    async def close(self) -> None:
        """Ends the tab's process, even a hung one, and drops what its site has stored."""
        self._devtools.forget(self._session)
        await self._proxy.close()
        if self._context is not None:
            dispose = "Target.disposeBrowserContext"
            with suppress(DevToolsError):
                await self._devtools.call("", dispose, browserContextId=self._context)

    async def collect_garbage(self) -> None:
        """The browser is slow to free what earlier pages held, which is half of a tab's memory."""
        self.has_garbage = False
        with suppress(TimeoutError, DevToolsError):
            async with asyncio.timeout(_CHORE_SECONDS):
                await self._devtools.call(self._session, "HeapProfiler.collectGarbage")

    async def leave(self) -> None:
        """The page itself goes to about:blank. Sent by the browser, it would cost a process."""
        assert self._frames is not None
        self._is_blank.clear()
        self.is_reusable, self._shown = False, None
        with suppress(TimeoutError):
            async with asyncio.timeout(_CHORE_SECONDS):
                with suppress(DevToolsError):  # the page may be gone before it answers
                    await self._frames.call_main("leave")
                if self._devtools.closed.done():
                    return
                await self._is_blank.wait()
            self.is_reusable = True

    def _listen(self, page_handlers: Handlers) -> None:
        frames = self._frames
        assert frames is not None
        handlers: Handlers = {
            "Fetch.authRequired": self._on_challenge,
            "Fetch.requestPaused": self._on_stray_request,
            "Inspector.targetCrashed": self._on_crash,
            "Page.frameAttached": lambda event: frames.note_document(event["frameId"]),
            "Page.frameDetached": lambda event: frames.note_removed(event["frameId"]),
            "Page.frameNavigated": self._on_document,
            "Page.javascriptDialogOpening": self._on_dialog,
            **page_handlers,
        }
        self._devtools.listen(self._session, handlers)

    def _on_challenge(self, event: Message) -> None:
        """The browser asks once, and then sends the proxy its password with every request."""
        reply = {"response": "CancelAuth"}
        if event["authChallenge"].get("source") == "Proxy":
            reply = {"response": "ProvideCredentials"}
            reply |= {"username": USER_NAME, "password": self._password}
        self._send("Fetch.continueWithAuth", event, authChallengeResponse=reply)

    def _on_stray_request(self, event: Message) -> None:
        self._send("Fetch.failRequest", event, errorReason="Aborted")

    def _send(self, method: str, event: Message, **params: object) -> None:
        self._devtools.send(self._session, method, requestId=event["requestId"], **params)

    def _on_crash(self, _: Message) -> None:
        if not self._crashed.done():
            self._crashed.set_result(None)

    def _on_document(self, event: Message) -> None:
        assert self._frames is not None
        frame = event["frame"]
        self._frames.note_document(frame["id"])
        if frame["id"] == self._frames.main and frame["url"] == "about:blank":
            self._is_blank.set()

    def _on_dialog(self, event: Message) -> None:
        is_leaving = event["type"] == "beforeunload"
        self._devtools.send(self._session, "Page.handleJavaScriptDialog", accept=is_leaving)
