"""A worker's figures, for Prometheus."""

from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from archiver.errors import UsageError
from archiver.frontier.frontier import Frontier
from archiver.recording.committer import Committer

_PORTS = 64


class Metrics:
    def __init__(
        self, frontier: Frontier, committer: Committer, host: str, first_port: int
    ) -> None:
        """Serves them on the first free port from `first_port` on."""
        self._frontier, self._committer = frontier, committer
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
        frontier, committer = self._frontier, self._committer
        totals, beat = dict(frontier.totals), frontier.heartbeat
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
            ("in_flight", "Requests under way.", frontier.active),
            ("domains", "Domains that this worker holds.", len(frontier.dispatcher.lanes)),
            ("backlog_bytes", "Sealed bytes that wait for the store.", committer.backlog),
            ("queued", "URLs in the crawl's queues.", beat.queued + beat.deferred if beat else 0),
            ("leased", "URLs on the crawl's leases.", beat.leased if beat else 0),
            ("workers", "Workers in the crawl.", len(beat.workers) if beat else 0),
        ):
            yield GaugeMetricFamily(f"archiver_{name}", help, value)
