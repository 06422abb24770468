"""What a page showed once its scripts had run."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Rendering:
    title: str
    text: str  # as a reader saw it, with the text of its frames
    links: tuple[tuple[str, str], ...] = ()  # each link's absolute URL and its anchor text
    screenshot: bytes | None = None  # a JPEG
