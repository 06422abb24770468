"""A worker's hold on a domain, and how many of its URLs to ask the state for."""

from archiver.frontier.domain_queue import DomainQueue
from archiver.frontier.pace import Pace
from archiver.frontier.target import ROBOTS_FIRST
from archiver.state.base import Batch, Refill

FIRST_BATCH = 8
LARGEST_BATCH = 256
_ANY_PRIORITY = 1 << 30


class DomainLease:
    def __init__(self, batch: Batch, gap: float, now: float) -> None:
        """`batch` came with the claim. `gap` is what the state keeps if this worker dies."""
        self.domain = batch.domain
        self.since = now
        self.held = True
        self.leaving = False  # it starts no more visits, and is released after the last
        self.wanted = False  # another crawl waits for the domain
        self.awaits_embeds = False  # no page starts until the last one's embeds have come
        # A lower bound on the priorities that the state still has; None if it has none.
        self.more = batch.leases[-1].priority if batch.left else None
        self._embeds_unsent = False
        self._batch_size = FIRST_BATCH
        self._refilled = now
        self._shared_gap = gap

    def leave(self) -> None:
        """Starts no more visits, so that the domain can be released."""
        self.leaving = True

    def end(self) -> None:
        """The domain is released or lost, and visits that still refer to it queue nothing."""
        self.held = False

    def note_wanted(self) -> None:
        """Another crawl waits for the domain."""
        self.wanted = True

    def note_more(self, priority: int) -> None:
        """A URL of this priority has entered the domain's queue in the state."""
        self.more = priority if self.more is None else min(self.more, priority)

    def expect_embeds(self) -> None:
        """Holds the next page back until a sync has sent the embeds and leased them."""
        self.awaits_embeds = self._embeds_unsent = True

    def next_refill(self, queue: DomainQueue, pace: Pace, most: int, now: float) -> Refill | None:
        """What to ask for at this sync, if anything. A batch has at most `most` URLs."""
        self._embeds_unsent = False
        count, below = 0, 0
        has_room = queue.ready < 2 * self._batch_size + FIRST_BATCH
        if self.more is not None and not self.leaving:
            if most and queue.ready <= self._batch_size // 2:
                # A domain that is fetched quickly gets larger batches.
                quick = now - self._refilled < 1
                size = self._batch_size * 2 if quick else self._batch_size // 2
                self._batch_size = max(FIRST_BATCH, min(size, most))
                self._refilled = now
                count, below = self._batch_size, _ANY_PRIORITY
            elif has_room and self.more < queue.last_priority:  # something better has come
                count, below = self._batch_size, queue.last_priority
            elif self.more == ROBOTS_FIRST:  # all else that it has may be waiting for these
                count, below = self._batch_size, ROBOTS_FIRST + 1
        if not (count or self.awaits_embeds or pace.gap > self._shared_gap):
            return None
        # A little more than the gap, so that a server that keeps slowing costs few calls.
        self._shared_gap = pace.gap if pace.gap == pace.delay else pace.gap * 1.25
        return Refill(self.domain, count, below, int(self._shared_gap * 1000))

    def refilled(self, asked: Refill, batch: Batch) -> None:
        """Takes in the state's answer to `next_refill`."""
        self.awaits_embeds = self._embeds_unsent
        if not batch.left:
            self.more = None
        elif asked.most and (len(batch.leases) == asked.most or asked.below == _ANY_PRIORITY):
            self.more = batch.leases[-1].priority
        elif asked.most:
            self.more = asked.below
