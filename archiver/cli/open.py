import asyncio
import os
import sys
from datetime import datetime
from typing import Annotated

import typer

from archiver.archive.lookup import Lookup
from archiver.archive.matching import Match, Matcher, Wanted
from archiver.archive.reader import ArchiveReader
from archiver.cli.options import Context, option
from archiver.cli.output import say, say_json
from archiver.display import readable_url
from archiver.errors import ArchiverError, MissingError, UsageError
from archiver.render.devtools import DevTools
from archiver.render.process import BrowserProcess
from archiver.render.programs import find_browser
from archiver.render.proxy import Proxy
from archiver.server.exact import ArchiveNetwork
from archiver.server.exact_clock import open_at
from archiver.times import parse_time, timestamp


def _report(match: Match, as_json: bool) -> None:
    """There is no banner, so the terminal says which capture each page is."""
    capture, good = match.capture, match.last_good
    if as_json:
        say_json(capture.to_json() | {"exact": match.inexact is None})
    else:
        say(f"{timestamp(capture.time)}  {capture.status or '-'}  {readable_url(capture.url)}")
        if match.inexact:
            say(f"  Not an exact match. {match.inexact.value}")
        if good:
            say(f"  That is an error. --at {timestamp(good.time)} gives a good capture.")
    sys.stdout.flush()


async def _browse(
    network: ArchiveNetwork, program: str, url: str, time: datetime, sandbox: bool
) -> None:
    async with Proxy(network) as proxy:
        flags, devtools = [*proxy.browser_flags(), "about:blank"], DevTools()
        browser = BrowserProcess(program, flags, sandbox=sandbox, devtools=True)
        try:
            loop = asyncio.get_running_loop()
            await loop.create_unix_connection(lambda: devtools, sock=browser.pipe)
            await open_at(devtools, url, time)
            if code := await asyncio.to_thread(browser.wait):
                raise ArchiverError(_failure(program, code, browser.take_log()))
        finally:
            devtools.close()
            browser.stop()


def _failure(program: str, code: int, log: str) -> str:
    message = f"{program} ended with the code {code}."
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & {*os.environ}:
        message += " There is no display for its window here: `archiver serve` needs none."
    elif "sandbox" in log.lower():
        message += " If its sandbox cannot start here, add `-s render_sandbox=false`."
    return "\n  ".join([message, *log.splitlines()[-3:]])


def command(
    context: Context,
    url: Annotated[str, typer.Argument(metavar="URL")],
    at: Annotated[str | None, option("Pages nearest to this time (the newest).", "T")] = None,
) -> None:
    """Chromium gets a throwaway profile, and the archive as its only network. Pages keep their
    real addresses, and nothing in them is rewritten. Close the window, or press Ctrl-C, to end.
    """
    url, time = context.url_meant(url), None if at is None else parse_time(at)
    if not url.startswith(("http://", "https://")):
        raise UsageError(f"A browser cannot open {url}: `archiver get` and `archiver serve` can")
    settings, archive = context.settings, context.archive()
    program = find_browser(settings.browser, headed=True)
    reader = ArchiveReader(archive, lookup=Lookup(archive, settings))
    match = Matcher(reader).match(Wanted(url, time, is_page=True))
    if match is None:
        raise MissingError(f"There is no capture of {url}: `archiver why URL` may know the reason")
    reader.open(match.capture)  # a cold or damaged capture is refused before a window opens
    network = ArchiveNetwork(reader, time, lambda page: _report(page, settings.json))
    asyncio.run(_browse(network, program, url, match.capture.time, settings.render_sandbox))
