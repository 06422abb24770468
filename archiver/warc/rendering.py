"""A page's rendering as the block of a `metadata` record, which follows the page's own record.

The type of the block is `application/warc-fields`, since indexers list a record of any other type,
and pywb would then replay it in place of the page. Each value is JSON, so that it takes one line.
"""

import base64
import json
from dataclasses import dataclass

from archiver.capture import Capture
from archiver.rendering import Rendering
from archiver.warc.digests import sha256_label
from archiver.warc.record import Record
from archiver.web.found import one_line
from archiver.web.limits import MAX_TITLE

RENDERED = "Archiver-Rendered"  # on a page's record: a rendering must follow
CAUSED_BY = "Archiver-Caused-By"
_OPENING = b"rendered-title: "
_SCREENSHOT = b"screenshot-jpeg: "


@dataclass(frozen=True, slots=True)
class RenderingBlock:
    """A record's block, and what the catalog says of it."""

    data: bytes
    title: str
    digest: str  # of the title, the text and the links
    screenshot_digest: str | None
    refers_to: str | None = None  # the id of an earlier capture that holds the rest

    def describe(self, row: Capture) -> None:
        """Fills in the row of the page. It gets the title that a reader saw."""
        row.rendered, row.rendered_digest = True, self.digest
        row.screenshot_digest, row.rendering_refers_to = self.screenshot_digest, self.refers_to
        row.title = one_line(self.title, MAX_TITLE) or row.title

    def as_reference(self, record_id: str) -> "RenderingBlock":
        """A short block that says that this capture has the same rendering."""
        fields = {
            "rendered-title": self.title,
            "same-as": record_id,
            "rendered-digest": self.digest,
            "screenshot-digest": self.screenshot_digest,
        }
        data = b"".join(_line(name, value) for name, value in fields.items())
        return RenderingBlock(data, self.title, self.digest, self.screenshot_digest, record_id)


def _line(name: str, value: object) -> bytes:
    # A script can put half of a surrogate pair in a page, and that is no text.
    return f"{name}: {json.dumps(value, ensure_ascii=False)}\r\n".encode("utf-8", "replace")


def encode(rendering: Rendering) -> RenderingBlock:
    """The block that holds all of a rendering."""
    title = rendering.title.encode("utf-8", "replace").decode()
    lines = [_line("rendered-title", title), _line("rendered-text", rendering.text)]
    lines += [_line("rendered-link", link) for link in rendering.links]
    digest, screenshot_digest = sha256_label(lines), None
    if rendering.screenshot:
        screenshot_digest = sha256_label([rendering.screenshot])
        lines.append(b'%s"%s"\r\n' % (_SCREENSHOT, base64.b64encode(rendering.screenshot)))
    return RenderingBlock(b"".join(lines), title, digest, screenshot_digest)


def _fields(data: bytes) -> list[tuple[str, object]]:
    pairs = (line.partition(b": ") for line in data.splitlines())
    return [(name.decode(), json.loads(value)) for name, _, value in pairs]


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("a value of a rendering is no text")
    return value.encode("utf-8", "replace").decode()


def _link(value: object) -> tuple[str, str]:
    if not isinstance(value, list):
        raise ValueError("a link of a rendering is no pair")
    url, anchor = map(_text, value)
    return url, anchor


def decode(data: bytes) -> Rendering:
    """The reverse of `encode`. Raises ValueError."""
    fields = _fields(data)
    single = dict(fields)
    screenshot = single.get("screenshot-jpeg")
    return Rendering(
        _text(single.get("rendered-title")),
        _text(single.get("rendered-text")),
        tuple(_link(value) for name, value in fields if name == "rendered-link"),
        None if screenshot is None else base64.b64decode(_text(screenshot)),
    )


def _read(data: bytes) -> RenderingBlock:
    if b"\r\nsame-as: " not in data:
        return encode(decode(data))  # so that an imported record cannot claim a false digest
    fields = dict(_fields(data))
    screenshot = fields.get("screenshot-digest")
    return RenderingBlock(
        data,
        _text(fields.get("rendered-title")),
        _text(fields.get("rendered-digest")),
        None if screenshot is None else _text(screenshot),
        _text(fields.get("same-as")),
    )


def rendering_among(group: list[Record]) -> RenderingBlock | None:
    """The rendering among the records of one exchange, if there is one that can be read."""
    for record in group:
        if record.type == "metadata" and record.block.part(0, len(_OPENING)) == _OPENING:
            try:
                return _read(record.block.read())
            except (ValueError, RecursionError):
                continue  # an imported record, which stays as it came
    return None
