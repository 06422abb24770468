"""A running browser. It is killed if it stops answering, and a page is if memory runs over."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from archiver.errors import UsageError, sentence
from archiver.render.certificate import Certificate, make_certificate
from archiver.render.devtools import DevTools, DevToolsError
from archiver.render.flags import rendering_flags
from archiver.render.page import RenderError
from archiver.render.process import BrowserProcess

# Bytes that the browser's processes hold beyond their shared code, which is some 100 MB more.
FULL_MEMORY = 350 << 20  # past this no page starts until room has been made
MAX_MEMORY = 1 << 30  # past this the largest page is killed

ANSWER_SECONDS = 30.0
_START_SECONDS = 90.0
_CHECK_SECONDS = 1.0
_SANDBOX_TROUBLE = re.compile(r"sandbox|namespace|zygote_host", re.I)


@dataclass(frozen=True, slots=True)
class Launch:
    program: str
    sandbox: bool
    user_agent: str | None
    folder: Path | str | None


class Browser:
    def __init__(self, process: BrowserProcess, certificate: Certificate) -> None:
        self.certificate = certificate
        self.devtools = DevTools()
        self.memory = 0
        self._process = process
        self._watching: asyncio.Task[None] | None = None

    @classmethod
    async def start(cls, launch: Launch) -> Self:
        """Raises UsageError if the program cannot run here."""
        try:
            browser = cls(*await asyncio.to_thread(_start_process, launch))
        except OSError as error:
            raise UsageError(f"The browser could not be started: {sentence(error)}") from error
        loop = asyncio.get_running_loop()
        try:
            await loop.create_unix_connection(lambda: browser.devtools, sock=browser._process.pipe)
            async with asyncio.timeout(_START_SECONDS):
                await browser.devtools.call("", "SystemInfo.getProcessInfo")
        except BaseException as error:
            log = browser._process.take_log()
            await browser.stop()
            if isinstance(error, DevToolsError):
                raise _why_not(launch, log) from None
            if isinstance(error, TimeoutError):
                raise RenderError("The browser did not start in time.") from None
            raise
        browser._watching = asyncio.create_task(browser._watch())
        return browser

    @property
    def is_alive(self) -> bool:
        return not self.devtools.closed.done()

    @property
    def is_full(self) -> bool:
        return self.memory > FULL_MEMORY

    async def stop(self) -> None:
        self.devtools.close()
        if self._watching is not None:
            self._watching.cancel()
        await asyncio.to_thread(self._process.stop)

    async def check(self) -> None:
        """Measures the browser's memory. One that does not answer is no longer alive."""
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                listed = await self.devtools.call("", "SystemInfo.getProcessInfo")
        except (TimeoutError, DevToolsError):
            self.devtools.close()
            return
        kinds = {process["id"]: process["type"] for process in listed["processInfo"]}
        self.memory = await asyncio.to_thread(_limit_memory, kinds)

    async def _watch(self) -> None:
        while self.is_alive:
            await asyncio.wait([self.devtools.closed], timeout=_CHECK_SECONDS)
            await self.check()
            self._process.take_log()  # pages write to it, and could fill the disk
        await asyncio.to_thread(self._process.stop)


def _start_process(launch: Launch) -> tuple[BrowserProcess, Certificate]:
    certificate = make_certificate()
    flags = rendering_flags(certificate, launch.user_agent)
    process = BrowserProcess(
        launch.program, flags, sandbox=launch.sandbox, folder=launch.folder, devtools=True
    )
    return process, certificate


def _why_not(launch: Launch, log: str) -> UsageError:
    lines = [line.strip()[:300] for line in log.splitlines() if line.strip()]
    said = next(filter(_SANDBOX_TROUBLE.search, lines), None)
    if said and launch.sandbox:
        return UsageError(
            "The browser's sandbox cannot start here. It needs user namespaces, which containers "
            "often forbid. Allow them or, if you trust every page that you render, set "
            f"`render_sandbox` to false. The browser said: {said}"
        )
    return UsageError(
        f"The browser {launch.program} ended as it started. The setting `browser` can name "
        f"another. It said: {lines[-1] if lines else 'nothing'}"
    )


def _limit_memory(kinds: dict[int, str]) -> int:
    """The bytes that these processes hold. If that is too many, the largest is killed."""
    import psutil

    sizes = {}
    for pid in filter(None, kinds):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            memory = process.memory_info()
            sizes[process] = memory.rss - getattr(memory, "shared", memory.rss // 2)
    total = sum(sizes.values())
    if total > MAX_MEMORY:
        with suppress(psutil.Error):
            max(sizes, key=sizes.__getitem__).kill()
    return int(total)
