"""When a domain may next be asked.

Two requests start at least `gap` apart. A start is taken when the bytes are written, so nothing
that happens between the queue and the socket can bring two closer.
"""

import math

_SLOWEST = 30.0


def back_off(first: float, failures: int) -> float:
    """Seconds to wait after this many failures: `first`, doubled each time, up to 64 times that."""
    return first * (1 << min(failures - 1, 6))


class Pace:
    """Times are by the worker's monotonic clock."""

    def __init__(self, delay: float, connections: int, latency_factor: float) -> None:
        self.crawl_delay = 0.0
        self.latency = 0.0  # a moving average
        self.quickest = 0.0  # the least latency seen
        self.last_start = -math.inf
        self.requests = 0
        self.aside_until = -math.inf  # until then, the domain's URLs are left out
        self._paused_until = -math.inf
        self._pause_reason = ""
        self.configure(delay, connections, latency_factor)

    def configure(self, delay: float, connections: int, latency_factor: float) -> None:
        """Takes new settings, which apply to a wait that has begun too."""
        self.delay, self.connections = delay, connections
        self._latency_factor = latency_factor if delay else 0.0
        self._set_gap()

    def restore(self, quickest: float, latency: float, crawl_delay: float) -> None:
        """Takes over what the domain's last holder had learned."""
        self.quickest, self.latency, self.crawl_delay = quickest, latency, crawl_delay
        self._set_gap()

    def _set_gap(self) -> None:
        slowed = min(self.latency * self._latency_factor, _SLOWEST)
        self.usual_gap = max(self.delay, slowed)  # whatever its robots.txt asks
        self.gap = max(self.usual_gap, self.crawl_delay)

    @property
    def opens(self) -> float:
        """The earliest start of the next request."""
        return max(self.last_start + self.gap, self._paused_until)

    def why(self, now: float) -> str:
        """What decides `opens`, in the words of `archiver status`."""
        if self._paused_until > max(now, self.last_start + self.gap):
            return self._pause_reason
        if self.gap == self.delay:
            return "delay"
        return "Crawl-delay" if self.gap == self.crawl_delay else "slow server"

    def note_request(self, now: float) -> None:
        """The next gap is counted from now."""
        self.last_start = now
        self.requests += 1

    def note_written(self, now: float) -> None:
        """The last request's bytes have left by now, so the gap is counted from here."""
        self.last_start = max(self.last_start, now)

    def note_latency(self, latency: float) -> None:
        """Widens or narrows the gap by how long the last answer took to begin."""
        if self.gap and self.connections == 1:
            # An answer that took longer than the quickest may have been read late by the server.
            self.last_start += min(max(0.0, latency - self.quickest), self.gap / 4)
        self.quickest = min(self.quickest or latency, latency)
        self.latency = 0.7 * self.latency + 0.3 * latency if self.latency else latency
        self._set_gap()

    def obey_crawl_delay(self, seconds: float) -> None:
        """The longest Crawl-delay among the domain's sites holds for all of them."""
        self.crawl_delay = max(self.crawl_delay, seconds)
        self._set_gap()

    def pause_until(self, time: float, reason: str) -> None:
        """No request starts before that time. A pause is never shortened."""
        if time > self._paused_until:
            self._paused_until, self._pause_reason = time, reason

    def set_aside_until(self, time: float) -> None:
        """The domain's URLs are left out until that time, and not waited for."""
        self.aside_until = time
