"""A made-up web behind the proxy, and a renderer that tests can call without being async."""

import asyncio
import inspect
import mimetypes
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import uvloop

from archiver.render.network import Answer
from archiver.render.programs import find_browser
from archiver.render.renderer import Limits, Renderer

HOME = "https://site.test"


def answer(body, status=200, mime="text/html; charset=utf-8", **headers):
    data = body.encode() if isinstance(body, str) else body
    fields = [(name.replace("_", "-"), value) for name, value in headers.items()]
    return Answer(status, (("Content-Type", mime), *fields), len(data), [data])


class FakeNetwork:
    """`files` maps a URL or a path to a body, an Answer, None, or a function of the request.

    The page's clock stands until the path `clock_starts_at` is asked for, so that a short limit is
    not spent on a browser that is slow to open the page.
    """

    def __init__(self, files, clock_starts_at=None):
        self.files = files
        self.requests = []
        self.refusals = []
        self.is_waiting = clock_starts_at is not None
        self._clock_starts_at = clock_starts_at

    @property
    def paths(self):
        return [urlsplit(request.url).path for request in self.requests]

    async def answer(self, request):
        self.requests.append(request)
        path = urlsplit(request.url).path
        if path == self._clock_starts_at:
            self.is_waiting = False
        found = self.files.get(request.url, self.files.get(path, answer("", 404, "text/plain")))
        if callable(found):
            found = found(request)
        if inspect.isawaitable(found):
            found = await found
        if isinstance(found, str | bytes):
            mime = mimetypes.guess_type(path)[0] or "text/html; charset=utf-8"
            return answer(found, mime=mime, Access_Control_Allow_Origin="*")
        return found

    def note_refusal(self, request, reason, detail):
        self.refusals.append((request.method, request.url, reason, detail))


class Rig:
    """A renderer on a loop of the crawler's kind, in a thread."""

    def __init__(self, program=None, *, folder=None, **options):
        self._temporary = None if folder else tempfile.TemporaryDirectory()
        self.folder = Path(folder or self._temporary.name)
        self.folder.chmod(0o755)
        self._other_ports = _listening()
        self.loop = uvloop.new_event_loop()
        self.faults = []
        self.loop.set_exception_handler(lambda _, context: self.faults.append(context))
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self.renderer = Renderer(program or find_browser(), folder=self.folder, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.submit(self.renderer.close()).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
        left_behind = list(self.folder.iterdir())
        if self._temporary:
            self._temporary.cleanup()
        left_behind += self.faults + self.proxy_ports()
        assert not left_behind, left_behind

    def processes(self, kind=None):
        """The browser's processes, its first one first, or those of one `--type`."""
        found = []
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if f"--user-data-dir={self.folder}/" in " ".join(child.cmdline()):
                    found += [child, *child.children(recursive=True)]
        found = [process for process in found if not _is_script(process)]
        return [process for process in found if kind is None or _is_kind(process, kind)]

    def proxy_ports(self):
        return sorted(_listening() - self._other_ports)

    def submit(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def begin(self, network, url=f"{HOME}/", *, site="site.test", screenshot=False, **limits):
        limits = Limits(**{"seconds": 60} | limits)
        return self.submit(
            self.renderer.render(url, network, site=site, limits=limits, screenshot=screenshot)
        )

    def render(self, files, *arguments, clock_starts_at=None, **options):
        """Gives the page and its network. A string stands for the only file."""
        network = FakeNetwork({"/": files} if isinstance(files, str) else files, clock_starts_at)
        return self.begin(network, *arguments, **options).result(), network


def kill_all(processes):
    """One's end may take others with it."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _listening():
    return {c.laddr.port for c in psutil.Process().net_connections() if c.status == "LISTEN"}


def _is_kind(process, kind):
    with suppress(psutil.Error):
        return f"--type={kind}" in " ".join(process.cmdline())
    return False


def _is_script(process):
    """Debian starts the browser from one."""
    with suppress(psutil.Error):
        return process.cmdline()[:1] == ["/bin/sh"]
    return False
