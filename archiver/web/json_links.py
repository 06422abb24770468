"""The links of the two JSON formats that pages point at: web app manifests and JSON Feed."""

import json
from collections.abc import Iterator

from archiver.web.found import Document

# The keys that lead to each URL. A list on the way stands for each of its items.
_MANIFEST_EMBEDS = (
    *("icons.src", "screenshots.src", "shortcuts.icons.src", "file_handlers.icons.src"),
    "serviceworker.src",
)
_MANIFEST_LINKS = ("start_url", "shortcuts.url")
_FEED_EMBEDS = ("icon", "favicon")
_FEED_LINKS = (
    *("home_page_url", "next_url", "items.url", "items.external_url", "items.image"),
    *("items.banner_image", "items.attachments.url"),
)


def read_json(text: str, document: Document) -> None:
    """Adds the links of a manifest or a feed. Other JSON, and what is not JSON, has none."""
    try:
        root = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return
    is_feed = any("jsonfeed.org" in version for version in _strings(root, "version"))
    for target, paths in (
        (document.embeds, _FEED_EMBEDS if is_feed else _MANIFEST_EMBEDS),
        (document.links, _FEED_LINKS if is_feed else _MANIFEST_LINKS),
    ):
        for path in paths:
            document.add_each(target, _strings(root, path))


def _strings(value: object, path: str) -> Iterator[str]:
    if not path:
        if isinstance(value, str):
            yield value
        return
    key, _, rest = path.partition(".")
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            yield from _strings(item.get(key), rest)
