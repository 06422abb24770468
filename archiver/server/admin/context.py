"""What the handlers of the controls work with."""

import os
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from archiver.archive.core import Archive
from archiver.config import values
from archiver.config.load import DEFAULT_FILE, Configuration, load
from archiver.config.settings import PREFIX, as_environment
from archiver.errors import MissingError
from archiver.server.admin.access import Access, Session
from archiver.server.background import Refreshed
from archiver.server.context import Shared, link, page, shared
from archiver.upkeep.erase.admin_traces import admin_files
from archiver.upkeep.jobs import Job

T = TypeVar("T")
MOST_FORM = 1_000_000  # bytes of a request's body
MOST_UPLOAD = 20_000_000  # of one with a seed list
_MOST_KEPT = 16


class Admin:
    """What all requests to the controls share."""

    def __init__(self, configuration: Configuration, *, is_local: bool) -> None:
        """`is_local` says that only this machine's browsers can reach the server."""
        settings = configuration.settings
        self.access = Access(settings.admin_token)
        permission = settings.admin_private_seeds
        self.takes_private_seeds = is_local if permission is None else permission
        self.config_path = configuration.path or DEFAULT_FILE
        self.jobs, self.log = admin_files(settings)
        self.log.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.log.check()
        self.starting = threading.Lock()  # a double click must not start two jobs
        # If the file is edited to name another archive, this server and its jobs stay with theirs.
        places = {name: getattr(settings, name) for name in ("archive", "redis")}
        places["work"] = str(settings.work_folder)
        self._given = configuration.given | {k: v for k, v in places.items() if v}
        self._configuration, self._read_at = configuration, self._file_state()
        self._slow: dict[Hashable, Refreshed[Any]] = {}

    def _file_state(self) -> tuple[int, int, int] | None:
        stat = self.config_path.stat() if self.config_path.exists() else None
        return (stat.st_ino, stat.st_mtime_ns, stat.st_size) if stat else None

    def configuration(self, app: Starlette) -> Configuration:
        """As the file is now. The read-only pages get its collections too."""
        if (state := self._file_state()) != self._read_at:
            self._configuration, self._read_at = load(self._given), state
            own: Shared = app.state.shared
            collections = self._configuration.collections
            own.configuration = replace(own.configuration, collections=collections)
        return self._configuration

    def environment(self, more: Mapping[str, Any]) -> dict[str, str]:
        """For a job: the server's own settings, without its secret."""
        environment = os.environ | as_environment({**more, **self._given, "json": False})
        environment.pop(f"{PREFIX}ADMIN_TOKEN", None)
        return environment

    def slow(self, key: Hashable, make: Callable[[], T], life: float) -> Refreshed[T]:
        """The one value of this key that is made in the background, however many pages ask."""
        found = self._slow.setdefault(key, Refreshed(make, life))
        for oldest in [*self._slow][:-_MOST_KEPT]:
            self._slow.pop(oldest, None)
        return found


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes


@dataclass
class Call:
    """A request of somebody who is signed in."""

    request: Request
    admin: Admin
    session: Session
    fields: dict[str, str]  # of the form, or of the query
    upload: Upload | None = None

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    def lines(self, name: str) -> list[str]:
        """The filled lines of a field."""
        return [line.strip() for line in self[name].splitlines() if line.strip()]

    def name(self, field: str) -> str:
        """A field that names a collection or a crawl, and so becomes part of keys and commands."""
        try:
            return values.name(self[field])
        except ValueError:
            raise MissingError("There is no such collection or crawl.") from None

    @property
    def archive(self) -> Archive:
        return shared(self.request).archive

    @cached_property
    def configuration(self) -> Configuration:
        return self.admin.configuration(self.request.app)

    def page(self, template: str, status: int = 200, /, **more: Any) -> Response:
        """One of the controls' own pages, with the messages that wait for it."""
        messages: list[str] = []
        notes: list[str] = []
        if self.request.headers.get("accept") != "text/html":  # not a refresh by live.js
            messages, self.session.messages = self.session.messages, []
            notes, self.session.notes = self.session.notes, []
        own: dict[str, Any] = {"csrf": self.session.csrf, "messages": messages, "error": None}
        own |= {"notes": notes, "method": self.request.method}
        return page(self.request, f"admin/{template}", status, **own | more)

    def log(self, outcome: str, text: str) -> None:
        """Enters this request in the log of actions."""
        label, action = self.session.label, action_of(self.request)
        self.admin.log.add(client_of(self.request), label, action, outcome, text)

    def done(self, text: str, path: str, /, *notes: str, **query: str) -> Response:
        """Logs a change, and leads to a page that says so. `notes` are shown and not logged."""
        self.log("done", text)
        self.session.messages.append(text)
        self.session.notes += notes
        self.admin.configuration(self.request.app)
        return RedirectResponse(link(path, **query) if query else path, 303)

    def start_job(
        self,
        arguments: Sequence[str],
        about: Mapping[str, str],
        folder: Path | None = None,
        **settings: Any,
    ) -> Job:
        """Typed text goes in `arguments` only as `--option=text`, or after a `--`."""
        jobs = self.admin.jobs
        environment = self.admin.environment(settings)
        return jobs.start(folder or jobs.new_folder(), arguments, about, environment)


def client_of(request: Request) -> str:
    """The browser's address. Behind a proxy on this machine, the one that the proxy names."""
    return request.client.host[:64] if request.client else ""


def action_of(request: Request) -> str:
    """Such as `crawl/pause`."""
    return request.url.path.removeprefix("/admin").strip("/") or "sign-in"
