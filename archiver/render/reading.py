"""The text and the links of a finished page, gathered from its frames."""

import json
from dataclasses import dataclass, field

from archiver.render.devtools import Message
from archiver.render.frames import MAX_FRAMES, Frames
from archiver.web.limits import MAX_LINKS, MAX_URL_LENGTH, MIB
from archiver.web.srcset import srcset_urls
from archiver.web.urls import normalize

MAX_TEXT = 2 * MIB  # characters
_MAX_LINK_TEXT = 6 * MIB  # characters of the URLs and their anchor texts together


@dataclass(slots=True)
class Reading:
    url: str = ""
    title: str = ""
    text: str = ""
    links: dict[tuple[str, str], None] = field(default_factory=dict)  # in order, each once
    embeds: dict[str, None] = field(default_factory=dict)
    forms: list[tuple[str, str]] = field(default_factory=list)  # each one's method and URL
    cut: str | None = None
    _link_text: int = 0

    async def read(self, frames: Frames) -> None:
        page = json.loads(await frames.call_main("read", *self._room()))
        self.url, self.title = page["url"], page["title"]
        self._add(page)
        for frame in frames.inner:
            if answer := await frames.call_inner(frame, "read", *self._room()):
                page = json.loads(answer)
                if not page["url"].startswith("chrome-error:"):
                    self._add(page)
        if frames.has_too_many:
            self.cut = f"The page has more than {MAX_FRAMES} frames, and the rest were not read."

    def add_link(self, url: str, text: str = "") -> None:
        # One character too many is left, so that the crawl refuses the URL with its reason.
        if url.startswith(("http:", "https:", "ftp:")) and len(self.links) < MAX_LINKS:
            self.links[url[: MAX_URL_LENGTH + 1], text] = None
            self._link_text += len(url) + len(text)

    def _room(self) -> tuple[int, int, int]:
        links = MAX_LINKS - len(self.links) - len(self.embeds)
        return MAX_TEXT + 1 - len(self.text), links, _MAX_LINK_TEXT - self._link_text

    def _add(self, page: Message) -> None:
        text = "\n\n".join(filter(None, [self.text, page["text"].strip()]))
        self.text = text[:MAX_TEXT]
        if max(len(text), len(page["text"])) > MAX_TEXT:
            self.cut = f"The page has more than {MAX_TEXT:,} characters of text."
        if page["hasMoreLinks"]:
            self.cut = "The page has more links than are read from one page."
        for url, anchor in page["links"]:
            self.add_link(url, anchor)
        files = [url for (url,) in page["files"]]
        for (srcset,) in page["srcsets"]:
            files += [normalize(span.url, page["base"]) for span in srcset_urls(srcset)]
        for url in files:
            if url and url.startswith("http") and len(self.embeds) < MAX_LINKS:
                self.embeds[url[: MAX_URL_LENGTH + 1]] = None
                self._link_text += len(url)
        for what, method, url in page["refused"]:
            if what == "form":
                self.forms.append((method, url))
            else:
                self.add_link(url)
