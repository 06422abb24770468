"""Tells whether a text repeats an earlier one."""

import hashlib

from archiver.capture import Capture
from archiver.catalog.scratch.seen_texts import SeenTexts
from archiver.catalog.scratch.texts import TextCopy
from archiver.catalog.text import PageText, text_key
from archiver.transfer.dataset.near import Comparable

_MOST_COMPARED = 8


class Repeats:
    """Its verdict on a capture depends only on those before, so later ones never change it."""

    def __init__(self, seen: SeenTexts, texts: TextCopy, *, near: bool) -> None:
        self._seen, self._texts, self._near = seen, texts, near

    def is_new(self, content: Capture, text: PageText | None) -> bool:
        """Notes the capture. One with no text is compared by its payload, unless it has none."""
        if text and text.text:
            if not self._is_new_hash("text " + text.text):
                return False
            return not self._near or self._is_unlike_all(text_key(content), Comparable(text))
        if content.size == 0 and not content.rendered:
            return True
        return self._is_new_hash("payload " + text_key(content))

    def _is_unlike_all(self, key: str, page: Comparable) -> bool:
        """Only kept texts are filed, so a page that changes slowly is kept again in time."""
        alike, labels = self._seen.alike(page.labels(), _MOST_COMPARED)
        for other in map(self._texts.get, alike):
            if other and page.is_copy_of(Comparable(other)):
                return False
        self._seen.file(key, labels)
        return True

    def _is_new_hash(self, value: str) -> bool:
        return self._seen.add_hash(hashlib.sha256(value.encode(errors="replace")).digest()[:16])
