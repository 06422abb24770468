"""What a worker says of itself: to `archiver status`, to its log and to Prometheus."""

import heapq
import json
import logging
from collections import deque
from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any

from archiver.config.settings import Settings
from archiver.display import human_size
from archiver.errors import UsageError
from archiver.frontier.frontier import Frontier
from archiver.recording.recording import Recording

logger = logging.getLogger(__name__)

_WINDOW = 10  # samples, a second apart
_LOG_INTERVAL = 60
_PORTS = 64


class Vitals:
    def __init__(self, frontier: Frontier, recording: Recording, settings: Settings) -> None:
        self._frontier, self._recording = frontier, recording
        self._samples = deque([(monotonic(), 0, 0)], maxlen=_WINDOW)
        self._logged = monotonic()
        self._counted = {"revisits": 0, "stored": 0}
        self.port: int | None = None
        self.close: Callable[[], None] = lambda: None
        frontier.describe = self._describe
        if settings.metrics_port:
            self._serve(settings.metrics_host, settings.metrics_port)

    def _count_written(self) -> None:
        for name, before in self._counted.items():
            now = self._counted[name] = getattr(self._recording.writer, name)
            if now != before:
                self._frontier.outbox.counts[name] += now - before

    def _describe(self) -> str | None:
        """Once a second, and else None."""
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
            (*lane.waits_for(now), lane.domain, len(lane)) for lane in dispatcher.lanes.values()
        )
        about = {
            "responses": totals["responses"],
            "rate": round(rate, 2),
            "bytes_rate": round((totals["bytes"] - size) / (now - since)),
            "active": dispatcher.active,
            "waiting": sum(map(len, dispatcher.lanes.values())),
            "domains": len(dispatcher.lanes),
            "backlog": self._recording.committer.backlog,
            "waits_for": self._waits_for(),
            "metrics_port": self.port,
            "lanes": heapq.nlargest(10, waits),
        }
        return json.dumps(about)

    def _waits_for(self) -> str | None:
        trouble = self._recording.committer.trouble
        if self._recording.is_backed_up:
            return f"the store ({trouble})" if trouble else "uploads"
        return None

    def _serve(self, host: str, first_port: int) -> None:
        from prometheus_client import CollectorRegistry, start_http_server

        registry = CollectorRegistry()
        registry.register(self)  # type: ignore[arg-type,unused-ignore]
        for port in range(first_port, min(first_port + _PORTS, 65536)):
            try:
                server, _ = start_http_server(port, host, registry)
            except OSError as error:
                problem = error
            else:
                self.port, self.close = port, server.server_close
                return
        raise UsageError(f"Cannot serve metrics on {host}:{first_port}: {problem.strerror}")

    def collect(self) -> Iterator[Any]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        frontier, committer = self._frontier, self._recording.committer
        totals, pulse = dict(frontier.totals), frontier.pulse
        for name, help, value in (
            ("responses", "Responses received.", totals.get("responses", 0)),
            ("fetched_bytes", "Payload bytes received.", totals.get("bytes", 0)),
            ("stored_bytes", "Bytes written to segments.", totals.get("stored", 0)),
            ("revisits", "Responses stored as references.", totals.get("revisits", 0)),
            ("commits", "Segments committed.", committer.commits),
        ):
            yield CounterMetricFamily(f"archiver_{name}", help, value)
        for outcome, label in (("skipped", "reason"), ("failed", "reason"), ("status", "code")):
            family = CounterMetricFamily(f"archiver_{outcome}", f"URLs by {label}.", labels=[label])
            for name, value in totals.items():
                if name.startswith(f"{outcome} "):
                    family.add_metric([name.partition(" ")[2]], value)
            yield family
        for name, help, value in (
            ("in_flight", "Requests under way.", frontier.dispatcher.active),
            ("domains", "Domains that this worker holds.", len(frontier.dispatcher.lanes)),
            ("backlog_bytes", "Sealed bytes that wait for the store.", committer.backlog),
            ("queued", "URLs in the crawl's queues.", pulse.queued if pulse else 0),
            ("leased", "URLs on the crawl's leases.", pulse.leased if pulse else 0),
            ("workers", "Workers in the crawl.", len(pulse.workers) if pulse else 0),
        ):
            yield GaugeMetricFamily(f"archiver_{name}", help, value)
