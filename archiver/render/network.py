"""What stands behind the proxy: a crawl's client, or an archive."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class BrowserRequest:
    method: str
    url: str
    headers: tuple[tuple[str, str], ...] = ()  # as sent, less those meant for the proxy
    body: bytes = b""

    def header(self, name: str) -> str | None:
        """`name` is in lower case."""
        return next((value for key, value in self.headers if key.lower() == name), None)


@dataclass(frozen=True, slots=True)
class Answer:
    """The proxy frames it anew, and answers a `Range` from a whole body by itself."""

    status: int
    headers: tuple[tuple[str, str], ...]
    size: int
    chunks: Iterable[bytes]  # content coding kept, chunk framing removed


class Network(Protocol):
    async def answer(self, request: BrowserRequest) -> Answer | None:
        """None makes the request fail in the browser, as if its host were unreachable."""

    def note_refusal(self, request: BrowserRequest, reason: str, detail: str) -> None:
        """Hears of a request that was never passed on, such as a WebSocket or one too many."""

    @property
    def is_waiting(self) -> bool:
        """Whether a request is held back for politeness. The page's clock stops meanwhile."""
