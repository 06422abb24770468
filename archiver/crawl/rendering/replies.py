"""Gets each reply to the page that waits for it, whichever worker fetched the file.

Only a domain's holder may fetch from it, so a subrequest waits in that domain's queue like any
URL. The holder replies from its cache or from the server. To a page of its own it hands the reply,
and for another worker's page it leaves a note in the state.
"""

import asyncio
import itertools
import json
import os
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from archiver.archive.payloads import Payload
from archiver.capture import Capture
from archiver.crawl.download import Download
from archiver.crawl.rendering.cache import ReplyCache
from archiver.crawl.rendering.subrequest import Reply, Subrequest
from archiver.frontier.frontier import Frontier
from archiver.frontier.visit import Visit
from archiver.state.base import StateError

_LOOK_AGAIN = 0.1


@dataclass(slots=True, eq=False)
class Awaited:
    """A subrequest that has been queued. Every page that wants the same file waits for this one."""

    name: str  # in the cache
    generation: int
    reply: asyncio.Future[Reply]
    download: Download | None = None  # while this worker fetches it

    @property
    def is_sent(self) -> bool:
        """Whether it waits for its server, and not for its turn."""
        return self.download is not None and self.download.is_sent


def reply_of_payload(payload: Payload) -> Reply:
    """What the server would have sent, had it not been able to answer 304. It blocks."""
    if payload.head is None:
        return Reply()
    return Reply.of(payload.head, payload.content_encoding, payload.capture.size, payload.raw())


def cache_name(request: Subrequest, url: str) -> str:
    """The name under which the reply to exactly this request is kept."""
    origin = request.foreign_origin(url)
    return f"{request.key(url)} for {origin}" if origin else request.key(url)


class Replies:
    def __init__(
        self,
        frontier: Frontier,
        cache: ReplyCache,
        read_notes: Callable[[list[str]], Awaitable[list[str | None]]],
        read_original: Callable[[Capture], Payload | None],
    ) -> None:
        """`read_original` blocks."""
        self._frontier, self._cache, self._generation = frontier, cache, frontier.generation
        self._read_notes, self._read_original = read_notes, read_original
        self._own = f"reply {os.urandom(6).hex()} "  # how this process's ids begin
        self._numbers = itertools.count()
        self._by_id: dict[str, Awaited] = {}
        self._by_name: dict[str, Awaited] = {}
        self._polling: asyncio.Task[None] | None = None

    @property
    def cache(self) -> ReplyCache:
        """Each session begins with it empty: the last one may have lost its files' links."""
        if self._generation != self._frontier.generation:
            self._generation = self._frontier.generation
            self._cache.clear()
        return self._cache

    def keep(self, visit: Visit, name: str, reply: Reply) -> None:
        """Caches what the visit fetched, unless its session is lost and it queues no links."""
        if visit.generation == self._frontier.generation:
            self.cache.put(name, reply)

    async def known(self, request: Subrequest, url: str) -> Reply | None:
        """The reply, if this worker has it."""
        if request.fresh:
            return None
        name, key = cache_name(request, url), request.key(url)
        reply = self.cache.get(name)
        if reply is not None and name != key and reply.serves(request):
            return reply
        reply = reply or self.cache.get(key)
        if reply is not None and reply.original:
            reply = await asyncio.to_thread(self._from_archive, reply)
        if reply is None or not reply.serves(request):
            return None
        return reply if reply.is_open_to(request.foreign_origin(url)) else None

    def _from_archive(self, reply: Reply) -> Reply | None:
        payload = self._read_original(Capture.from_json(json.loads(reply.original)))
        return replace(reply_of_payload(payload), has_login=reply.has_login) if payload else None

    def ask(self, visit: Visit, request: Subrequest, url: str) -> Awaited:
        """Queues the request for the visit's page, unless another page has just done so."""
        name, generation = cache_name(request, url), self._frontier.generation
        awaited = self._by_name.get(name)
        if awaited is None or awaited.generation != generation:
            request = replace(request, id=f"{self._own}{next(self._numbers)}")
            awaited = Awaited(name, generation, asyncio.get_running_loop().create_future())
            self._by_id[request.id] = self._by_name[name] = awaited
            self._frontier.outlinks.send_subrequest(visit, url, request.pack())
            self._polling = self._polling or asyncio.create_task(self._poll())
        return awaited

    def note_download(self, request: Subrequest, download: Download | None) -> None:
        """This worker has begun to fetch it, or with None has put it back in the queue."""
        if awaited := self._by_id.get(request.id):
            awaited.download = download

    def send(self, request: Subrequest, reply: Reply) -> None:
        """Gives the reply to the worker that asked."""
        if request.id.startswith(self._own):
            self._deliver(request.id, reply)
        else:
            self._frontier.outbox.notes[request.id] = b64encode(reply.pack()).decode()

    def _deliver(self, request_id: str, reply: Reply) -> None:
        if awaited := self._by_id.pop(request_id, None):
            if self._by_name.get(awaited.name) is awaited:
                del self._by_name[awaited.name]
            awaited.reply.set_result(reply)

    async def _poll(self) -> None:
        """Looks for the other workers' replies, for as long as any is awaited."""
        frontier = self._frontier
        while self._by_id:
            await asyncio.sleep(_LOOK_AGAIN)
            for request_id, awaited in [*self._by_id.items()]:
                if frontier.stopping or awaited.generation != frontier.generation:
                    self._deliver(request_id, Reply(failed=True))  # its page is given up too
            ids = [name for name, awaited in self._by_id.items() if awaited.download is None]
            try:
                notes = await self._read_notes(ids) if ids else []
            except StateError:
                continue  # the next sync notices it too
            for request_id, note in zip(ids, notes, strict=True):
                if note:
                    frontier.outbox.notes[request_id] = ""
                    self._take_note(request_id, Reply.unpack(b64decode(note)))
        self._polling = None

    def _take_note(self, request_id: str, reply: Reply) -> None:
        awaited = self._by_id.get(request_id)
        self._deliver(request_id, reply)
        if awaited is not None:
            with suppress(OSError):  # a full disk stops the crawl at its next capture
                self.cache.put(awaited.name, replace(reply, is_borrowed=True))
