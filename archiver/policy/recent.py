"""What a worker has seen lately, in bounded memory."""

from collections.abc import Iterable
from itertools import filterfalse

REMEMBERED = 50_000


class Recent:
    """A set that forgets its older half when it is full."""

    def __init__(self) -> None:
        self.new: set[str] = set()
        self.old: set[str] = set()

    def __contains__(self, item: str) -> bool:
        return item in self.new or item in self.old

    def others(self, items: Iterable[str]) -> list[str]:
        """Those of the items that it does not hold, in their order."""
        return [*filterfalse(self.old.__contains__, filterfalse(self.new.__contains__, items))]

    def add(self, item: str) -> bool:
        """True unless it was there."""
        if item in self.new or item in self.old:
            return False
        if len(self.new) >= REMEMBERED:
            self.old, self.new = self.new, set()
        self.new.add(item)
        return True
