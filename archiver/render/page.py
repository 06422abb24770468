"""What rendering a page may cost, and what comes of it."""

from dataclasses import dataclass

from archiver.errors import ArchiverError
from archiver.rendering import Rendering


@dataclass(frozen=True, slots=True)
class Limits:
    """The page's own document counts for none of them."""

    seconds: float = 30.0  # not counting waits for politeness
    requests: int = 1000
    bytes: int = 256 << 20


@dataclass(frozen=True, slots=True)
class RenderedPage:
    rendering: Rendering
    final_url: str
    routes: tuple[str, ...] = ()  # the history routes that the page pushed
    cut: str | None = None  # a sentence that names the limit which ended loading
    embeds: tuple[str, ...] = ()  # media, icons and srcset alternatives, loaded or not


class RenderError(ArchiverError):
    """The page could not be rendered. If `innocent`, it only shared a browser that failed."""

    def __init__(self, message: str, *, innocent: bool = False) -> None:
        super().__init__(message)
        self.innocent = innocent
