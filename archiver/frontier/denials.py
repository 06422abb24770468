"""Notices a site that turns every request away, with answers that would otherwise stand.

A *denial* is a 403 or a temporary redirect. For one URL it is an ordinary answer. But a firewall or
a maintenance page gives the same one for every URL, so after several in a row the witness is asked.
If that page is now denied too, the site is in an outage, and the denied URLs are queued again.

With several connections, answers overtake each other. So an answer tells only of what was known
before its visit started. Times are by the worker's monotonic clock.
"""

import math
from dataclasses import dataclass, field

from archiver.frontier.target import Target
from archiver.reasons import status_reason

TEMPORARY_REDIRECTS = (302, 303, 307)
DENIAL_REASONS = frozenset(map(status_reason, (403, *TEMPORARY_REDIRECTS)))
_FIRST_CHECK, _LAST_CHECK = 3, 12


@dataclass(slots=True)
class Denials:
    """The URLs of one site that were denied in the same words, since it last gave a page."""

    words: str = ""
    denied: list[tuple[float, Target]] = field(default_factory=list)  # and when each was heard
    check_after: int = _FIRST_CHECK
    confirmed: float = -math.inf  # when the site last failed to give its witness

    def add(self, target: Target, words: str, now: float) -> bool:
        """Notes a denial. True if there are now enough to ask whether the site denies all."""
        if words != self.words:
            self.words, self.denied = words, []
        self.denied.append((now, target))
        return len(self.denied) >= self.check_after

    def clear(self, asked: float) -> None:
        """The site has given a page that was asked for then, so the denials before that stand."""
        self.denied = [(time, target) for time, target in self.denied if time > asked]

    def accept(self) -> None:
        """The witness was not denied. A site with many closed pages is checked less often."""
        self.check_after = min(2 * self.check_after, _LAST_CHECK)
        self.denied.clear()

    def take_earlier(self, latest: Target, now: float) -> list[Target]:
        """The URLs to queue again, now that the site was at fault. Each is given only once."""
        earlier = [each for _, each in self.denied if each is not latest and not each.excused]
        for target in earlier:
            target.excused = True
        self.denied, self.confirmed = [], now
        return earlier
