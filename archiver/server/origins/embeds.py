"""Which page an embed belongs to, so that it can come from that page's own crawl.

A request names only its referrer, which may be a style sheet, a module, or an address that a
router made up. So what was served is remembered for a while. Without that, as after a restart, an
embed is the one nearest to the reader's time.
"""

import threading
from collections import OrderedDict
from datetime import datetime
from typing import NamedTuple

from archiver.web.urls import origin_of

_MOST_REMEMBERED = 20_000


class Owner(NamedTuple):
    """The capture of a page."""

    time: datetime
    crawl: str  # from `crawl_mark`


class Owners:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._owners: OrderedDict[int, Owner] = OrderedDict()  # by hash, since URLs can be long
        self._lock = threading.Lock()

    def note(self, url: str, stamp: str, owner: Owner, *, is_page: bool) -> None:
        """Notes that what this URL asks for next, at that time, belongs to `owner`."""
        with self._lock:
            for name in (url, origin_of(url)) if is_page else (url,):
                self._owners[hash((name, stamp))] = owner
                self._owners.move_to_end(hash((name, stamp)))
            while len(self._owners) > _MOST_REMEMBERED:
                self._owners.popitem(last=False)

    def note_frame(self, page: str, frame: str, stamp: str, owner: Owner) -> None:
        """Notes that a page's markup has a frame with this URL."""
        self.note(f"{page} {frame}", stamp, owner, is_page=False)

    def of_frame(self, referrer: str, frame: str, stamp: str) -> Owner | None:
        """The referrer, if it is the page around a frame and not the page before it."""
        return self._owners.get(hash((f"{referrer} {frame}", stamp)))

    def of(self, referrer: str, stamp: str) -> Owner | None:
        """The page that the referrer is or belongs to, or else the last one of its site."""
        found = self._owners.get(hash((referrer, stamp)))
        return found or self._owners.get(hash((origin_of(referrer), stamp)))
