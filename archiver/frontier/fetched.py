"""Which of a worker's leased URLs it has fetched already.

The state sees no difference between those and the ones that still wait, until their segment is
committed. The worker tells it with its other news, as one bit for each ticket.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable


class FetchedTickets:
    def __init__(self) -> None:
        self._first = 0  # how many bytes are left out before `_bits`, all of them zero
        self._bits = bytearray()

    def __contains__(self, ticket: int) -> bool:
        at = (ticket >> 3) - self._first
        return 0 <= at < len(self._bits) and bool(self._bits[at] & 1 << (ticket & 7))

    def add(self, ticket: int) -> None:
        """Its URL has been captured."""
        if not self._bits:
            self._first = ticket >> 3
        at = (ticket >> 3) - self._first
        if at < 0:
            self._bits[:0] = bytes(-at)
            self._first, at = ticket >> 3, 0
        elif at >= len(self._bits):
            self._bits += bytes(at + 1 - len(self._bits))
        self._bits[at] |= 1 << (ticket & 7)

    def discard(self, tickets: Iterable[int]) -> None:
        """They are committed, and the state has them no more."""
        for ticket in tickets:
            if ticket in self:
                self._bits[(ticket >> 3) - self._first] ^= 1 << (ticket & 7)
        kept = self._bits.lstrip(b"\0")
        self._first += len(self._bits) - len(kept)
        self._bits = kept

    def dump(self) -> str:
        """One word of ASCII."""
        return f"{self._first}:{b64encode(zlib.compress(self._bits, 1)).decode()}"

    @classmethod
    def load(cls, text: str | None) -> "FetchedTickets":
        """The reverse of `dump`. A worker that has not said has fetched none."""
        tickets = cls()
        if text:
            first, _, bits = text.partition(":")
            tickets._first, tickets._bits = int(first), bytearray(zlib.decompress(b64decode(bits)))
        return tickets
