"""Loads the URLs in a file with the crawler's browser and flags, but no proxy and no recording.

It does the least that shows a page: it waits for the load event and for one frame to be drawn.
Tabs are reused, each keeps to one site, and the browser's cache is on.
"""

import asyncio
import sys
from collections import defaultdict
from pathlib import Path

from archiver.config.rendering import RenderSettings
from archiver.render.certificate import make_certificate
from archiver.render.devtools import DevTools
from archiver.render.flags import rendering_flags
from archiver.render.process import BrowserProcess
from archiver.render.programs import find_browser
from archiver.web.urls import host_of

_DRAWN = "new Promise((then) => requestAnimationFrame(() => setTimeout(then)))"


async def _load(devtools: DevTools, urls: list[str], tabs: asyncio.Semaphore) -> None:
    async with tabs:
        # A window of its own, since a tab in the background draws nothing.
        tab = await devtools.call("", "Target.createTarget", url="about:blank", newWindow=True)
        attached = await devtools.call("", "Target.attachToTarget", flatten=True, **tab)
        session, loaded = attached["sessionId"], asyncio.Event()
        devtools.listen(session, {"Page.loadEventFired": lambda _: loaded.set()})
        await devtools.call(session, "Page.enable")
        for url in urls:
            loaded.clear()
            async with asyncio.timeout(120):
                opened = await devtools.call(session, "Page.navigate", url=url)
                assert not opened.get("errorText"), (url, opened)
                await loaded.wait()
                await devtools.call(
                    session, "Runtime.evaluate", expression=_DRAWN, awaitPromise=True
                )
        await asyncio.sleep(0.3)  # so that the last of its CPU time is read
        await devtools.call("", "Target.closeTarget", **tab)


async def main(urls: list[str]) -> None:
    sites = defaultdict(list)
    for url in urls:
        sites[host_of(url)].append(url)
    proxied = ("--proxy-", "--host-resolver-rules")
    flags = [f for f in rendering_flags(make_certificate(), None) if not f.startswith(proxied)]
    rules = ", ".join(["MAP * ~NOTFOUND", *(f"EXCLUDE {host}" for host in sites)])
    flags += ["--no-proxy-server", f"--host-resolver-rules={rules}"]
    process, devtools = BrowserProcess(find_browser(), flags, devtools=True), DevTools()
    try:
        await asyncio.get_running_loop().create_unix_connection(lambda: devtools, sock=process.pipe)
        tabs = asyncio.Semaphore(RenderSettings().render_tabs)
        await asyncio.gather(*(_load(devtools, pages, tabs) for pages in sites.values()))
    finally:
        devtools.close()
        process.stop()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).read_text().split()))
