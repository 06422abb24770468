"""Tells whether a text repeats an earlier one."""

import hashlib

from archiver.capture import Capture
from archiver.catalog.scratch.seen_texts import SeenTexts
from archiver.catalog.text import PageText, text_key


class Repeats:
    """Its verdict on a capture depends only on those before, so later ones never change it."""

    def __init__(self, seen: SeenTexts, *, near: bool) -> None:
        self._seen, self._near = seen, near

    def is_new(self, content: Capture, text: PageText | None) -> bool:
        """Notes the capture. One with no text is compared by its payload, unless it has none."""
        if text and text.text:
            return self._is_new_hash("text " + text.text)
        if content.size == 0 and not content.rendered:
            return True
        return self._is_new_hash("payload " + text_key(content))

    def _is_new_hash(self, value: str) -> bool:
        return self._seen.add_hash(hashlib.sha256(value.encode(errors="replace")).digest()[:16])
