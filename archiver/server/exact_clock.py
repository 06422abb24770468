"""Gives the scripts of exact replay the capture's date, through DevTools and so with no rewriting.

The browser holds each new tab, frame and worker until it has been given our script.
"""

import asyncio
from contextlib import suppress
from datetime import datetime
from typing import Any

from archiver.render.devtools import DevTools, DevToolsError, Message
from archiver.server.origins import scripts
from archiver.times import micros, now

_WORKERS = ("worker", "shared_worker", "service_worker")


async def open_at(devtools: DevTools, url: str, time: datetime) -> None:
    """Sends the browser's first tab to `url`. All clocks start at `time`, and run on together."""
    source = scripts.clock((micros(time) - micros(now())) // 1000)
    first_tab: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def watch(session: str) -> None:
        handlers = {"Target.attachedToTarget": prepare, "Target.detachedFromTarget": forget}
        devtools.listen(session, handlers)
        hold = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
        devtools.send(session, "Target.setAutoAttach", **hold)

    def forget(event: Message) -> None:
        devtools.forget(event["sessionId"])

    def prepare(event: Message) -> None:
        session, kind = event["sessionId"], event["targetInfo"]["type"]
        if kind in ("page", "iframe"):
            devtools.send(session, "Page.enable")
            add = "Page.addScriptToEvaluateOnNewDocument"
            devtools.send(session, add, source=source, runImmediately=True)
        elif kind in _WORKERS:
            devtools.send(session, "Runtime.evaluate", expression=source)
        watch(session)
        devtools.send(session, "Runtime.runIfWaitingForDebugger")
        if kind == "page" and not first_tab.done():
            first_tab.set_result(session)

    watch("")
    ends: list[asyncio.Future[Any]] = [first_tab, devtools.closed]
    await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
    if first_tab.done():
        with suppress(DevToolsError):  # the reader has closed it already
            # The first tab is not held. Once it answers, it has taken in our script.
            await devtools.call(first_tab.result(), "Page.getFrameTree")
            devtools.send(first_tab.result(), "Page.navigate", url=url)
