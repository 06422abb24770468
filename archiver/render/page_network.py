"""Stands between the proxy and the network while one page loads, and keeps it to its limits."""

import asyncio
from dataclasses import replace

from archiver.reasons import Reason
from archiver.render.activity import Activity
from archiver.render.network import Answer, BrowserRequest, Network
from archiver.render.page import Limits
from archiver.web.head import media_type

MAX_REPEATS = 20
_MAX_REFUSALS = 2000

# A frame inherits its parent's sandbox. What is not allowed here is popups, dialogs, and a frame's
# moving its parent. Downloads are stopped later, where their URL is known.
_NO_FORMS = ("Content-Security-Policy", "form-action 'none'")
_SANDBOX = (
    "Content-Security-Policy",
    "sandbox allow-scripts allow-same-origin allow-forms allow-downloads",
)
_NO_STORE = ("Cache-Control", "no-store")
_VALIDATORS = ("if-none-match", "if-modified-since")


class PageNetwork:
    def __init__(
        self, network: Network, limits: Limits, activity: Activity, changed: asyncio.Event
    ) -> None:
        self._network = network
        self._limits = limits
        self._activity = activity
        self._changed = changed
        self._requests = 0
        self._bytes = 0
        self._refused: set[tuple[str, str]] = set()
        self._asked: set[str] = set()
        self.document: str | None = None  # the URL that the tab is about to open
        self.cut: str | None = None
        # Whether the page has left a service worker, or requests that the browser may yet send.
        self.may_go_on = False

    @property
    def is_waiting(self) -> bool:
        return self._network.is_waiting

    def note_refusal(self, request: BrowserRequest, reason: str, detail: str) -> None:
        """Passes each refusal on once."""
        key = (request.method, request.url)
        if key not in self._refused and len(self._refused) < _MAX_REFUSALS:
            self._refused.add(key)
            self._network.note_refusal(request, reason, detail)

    async def answer(self, request: BrowserRequest) -> Answer | None:
        is_document = request.url == self.document
        if is_document:
            self.document = None
        elif not self._admit(request):
            return None
        if request.header("service-worker"):
            self.may_go_on = True
        # A 304 would leave the archive with no body.
        headers = tuple(field for field in request.headers if field[0].lower() not in _VALIDATORS)
        opened = self._activity.begin(request)
        if self._activity.times_asked(request) > 2:  # a poll's next request may outlive the page
            self.may_go_on = True
        try:
            answer = await self._network.answer(replace(request, headers=headers))
        finally:
            self._activity.end(opened)
            self._changed.set()
        if answer is None:
            return None
        if not is_document:
            self._bytes += answer.size
        return replace(answer, headers=_guarded(answer, is_document))

    def note_unanswered(self) -> None:
        """Tells the network of the requests that the page ends without."""
        detail = self.cut or "It had no answer yet when the rest of the page was quiet."
        for opened in self._activity.open:
            self.may_go_on = True
            self.note_refusal(opened.request, Reason.RENDER_LIMIT, detail)

    def _admit(self, request: BrowserRequest) -> bool:
        if self._activity.times_asked(request) >= MAX_REPEATS:
            if request.url not in self._asked:
                detail = f"It is a poll, which has been answered {MAX_REPEATS} times."
                self.note_refusal(request, Reason.RENDER_LIMIT, detail)
            return False
        if self._requests >= self._limits.requests:
            self.cut = self.cut or f"The page made more than {self._limits.requests:,} requests."
        elif self._bytes >= self._limits.bytes:
            self.cut = self.cut or f"The page loaded more than {self._limits.bytes:,} bytes."
        if self.cut:
            self.note_refusal(request, Reason.RENDER_LIMIT, self.cut)
            self._changed.set()
            return False
        self._requests += 1
        self._asked.add(request.url)
        return True


def _guarded(answer: Answer, is_document: bool) -> tuple[tuple[str, str], ...]:
    """The headers, with those that keep a page in its tab and out of the browser's cache."""
    types = [value for name, value in answer.headers if name.lower() == "content-type"]
    mime = media_type(types[-1] if types else None) or "text/html"
    if not (is_document or "html" in mime or "xml" in mime or answer.status // 100 == 3):
        return answer.headers
    # These would make a download of the page, or cost a new process.
    dropped = ("content-disposition", "cross-origin-opener-policy") if is_document else ()
    headers = [field for field in answer.headers if field[0].lower() not in dropped]
    headers.append(_NO_FORMS)
    if is_document:
        headers.append(_SANDBOX)
    if is_document or not mime.startswith("image/"):
        headers.append(_NO_STORE)  # it may be opened as a page later, which must ask the network
    return tuple(headers)
