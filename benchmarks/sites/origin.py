"""Serves a site at two origins of one loopback address, and keeps a log of what was asked."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from benchmarks.sites.content import TREES

# Not 127.0.0.1, since manuals link to other ports there, and the crawl takes in the whole address.
ADDRESS = "127.0.0.77"


@dataclass(frozen=True, order=True)
class Asked:
    url: str
    method: str = "GET"
    body: str = ""

    def __str__(self) -> str:
        return f"{self.method} {self.url} {self.body}".strip()


class Origin:
    def __init__(self) -> None:
        self.url = self.second_url = ""  # the second is where the map's tiles come from
        self.last_asked = 0.0
        self._log: dict[Asked, int] = {}

    def note(self, asked: Asked, status: int) -> None:
        self._log[asked], self.last_asked = status, time.monotonic()

    def take_log(self) -> dict[Asked, int]:
        """Each request since the last call, with the status of its answer."""
        log, self._log = self._log, {}
        return log


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    body = ""

    def __init__(self, origin: Origin, has_router: bool, *given: Any, directory: str) -> None:
        self.origin, self.has_router = origin, has_router
        super().__init__(*given, directory=directory)

    def handle(self) -> None:
        with suppress(ConnectionError):  # a browser hangs up when it leaves a page
            super().handle()

    def do_GET(self) -> None:
        self.body = ""
        if self.path == "/api/config":
            self.send_json({"tiles": self.origin.second_url})
        else:
            super().do_GET()

    def do_POST(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        if self.path == "/api/tree":
            slug = json.loads(self.body)["slug"]
            self.send_json(next(tree for tree in TREES if tree["slug"] == slug))
        else:
            self.send_error(405)

    def translate_path(self, path: str) -> str:
        is_route = self.has_router and path.startswith("/trees/")
        return super().translate_path("/index.html" if is_route else path)

    def list_directory(self, path: Any) -> None:
        self.send_error(404)  # a list would lead a crawler to the files that scripts load

    def send_json(self, value: object) -> None:
        data = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_request(self, code: Any = 0, size: Any = 0) -> None:
        url = f"http://{self.headers['host']}{self.path}"
        self.origin.note(Asked(url, self.command, self.body), int(code))

    def log_message(self, *_: Any) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serving(root: Path, *, has_router: bool = False) -> Iterator[Origin]:
    """With `has_router`, the address of each tree gets the front page, as single-page apps need."""
    origin, urls = Origin(), []
    handler = partial(_Handler, origin, has_router, directory=str(root))
    with ExitStack() as stack:
        for _ in range(2):
            server = stack.enter_context(_Server((ADDRESS, 0), handler))
            threading.Thread(target=server.serve_forever, daemon=True).start()
            stack.callback(server.shutdown)
            urls.append(f"http://{ADDRESS}:{server.server_port}")
        origin.url, origin.second_url = urls
        yield origin
