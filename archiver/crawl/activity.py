"""What a worker says of itself, to `archiver status` and to its log."""

import heapq
import json
import logging
from collections import deque
from time import monotonic

from archiver.display import human_size
from archiver.frontier.frontier import Frontier
from archiver.recording.recording import Recording

logger = logging.getLogger(__name__)

_WINDOW = 10  # samples, a second apart
_LOG_INTERVAL = 60


class Activity:
    def __init__(self, frontier: Frontier, recording: Recording, metrics_port: int | None) -> None:
        self._frontier, self._recording, self._port = frontier, recording, metrics_port
        self._samples = deque([(monotonic(), 0, 0)], maxlen=_WINDOW)
        self._logged = monotonic()
        self._counted = {"revisits": 0, "stored": 0}

    def _count_written(self) -> None:
        for name, before in self._counted.items():
            now = self._counted[name] = getattr(self._recording.writer, name)
            if now != before:
                self._frontier.outbox.counts[name] += now - before

    def describe(self) -> str | None:
        """Adds what was written to the counts. Once a second it gives news as JSON."""
        self._count_written()
        now, totals, dispatcher = monotonic(), self._frontier.totals, self._frontier.dispatcher
        if now - self._samples[-1][0] < 1:
            return None
        self._samples.append((now, totals["responses"], totals["bytes"]))
        since, responses, size = self._samples[0]
        rate = (totals["responses"] - responses) / (now - since)
        if now - self._logged > _LOG_INTERVAL:
            self._logged = now
            fetched = human_size(totals["bytes"])
            logger.info("%d responses (%.1f a second), %s", totals["responses"], rate, fetched)
        waits = (
            (*lane.waits_for(now), lane.domain, len(lane.queue))
            for lane in dispatcher.lanes.values()
        )
        about = {
            "responses": totals["responses"],
            "rate": round(rate, 2),
            "bytes_rate": round((totals["bytes"] - size) / (now - since)),
            "active": self._frontier.active,
            "waiting": sum(len(lane.queue) for lane in dispatcher.lanes.values()),
            "domains": len(dispatcher.lanes),
            "backlog": self._recording.committer.backlog,
            "waits_for": self._waits_for(),
            "metrics_port": self._port,
            "lanes": heapq.nlargest(10, waits),
            "fetched": self._frontier.fetched.dump(),
            "latest": [*self._frontier.latest],
        }
        return json.dumps(about)

    def _waits_for(self) -> str | None:
        trouble = self._recording.committer.trouble
        if self._recording.is_backed_up:
            return f"the store ({trouble})" if trouble else "uploads"
        return None
