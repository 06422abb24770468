"""The bytes of Redis that a URL costs: seen, queued, and in the history with its digest."""

import argparse
import hashlib
import random
import string
import time
from collections.abc import Iterator
from itertools import islice

from archiver.capture import Capture
from archiver.frontier.target import Target, link_for
from archiver.policy.overrides import Overrides
from archiver.state.base import Release
from archiver.state.history import History
from archiver.state.locate import connect_redis
from archiver.times import now
from archiver.warc.compose import new_record_id
from archiver.web.links import Kind
from archiver.web.urls import domain_of
from benchmarks.cluster import redis_nodes

CRAWL, HOUR = "default/1", 3_600_000
BEATS = 500
SECTIONS = ("news", "sport", "culture", "opinion", "business")


def made_up(rng: random.Random, site: int) -> str:
    """70 characters, ending in letters that nothing can shorten."""
    start = f"https://www.site{site}.example/{rng.choice(SECTIONS)}/2026/{rng.randint(1, 12):02}/"
    return start + "".join(rng.choices(string.ascii_lowercase, k=70 - len(start)))


def targets(count: int, domains: int, referrers: str) -> Iterator[Target]:
    rng = random.Random(1)
    for number in range(count):
        url = made_up(rng, number % domains)
        index = url[: url.index("/2026/") + 1]
        referrer = index if referrers == "its section's index" else made_up(rng, number % domains)
        yield Target(url, Kind.PAGE, rng.randint(2, 3), referrer)


def capture(target: Target) -> Capture:
    digest = hashlib.sha256(target.url.encode()).hexdigest()
    facts = domain_of(target.url), now(), "response", new_record_id(), "default", "1"
    row = Capture(target.url, "", *facts, digest=f"sha256:{digest}", size=30_000, kind="page")
    row.status, row.last_modified = 200, "Mon, 05 Jan 2026 10:00:00 GMT"
    row.etag = f'"{digest[:8]}-{digest[8:12]}"'  # as long as nginx's
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--urls", type=int, default=1_000_000)
    parser.add_argument("--domains", type=int, default=1000)
    parser.add_argument("--redis", choices=["single", "cluster"], default="single")
    options = parser.parse_args()
    with redis_nodes(options.redis) as nodes:
        state = connect_redis({"url": nodes[0].url})

        def usage() -> tuple[float, float]:
            """Bytes, and microseconds of Redis's CPU so far, for each URL."""
            time.sleep(0.5)
            infos = [node.client.info() for node in nodes]
            cpu = sum(info["used_cpu_user"] + info["used_cpu_sys"] for info in infos)
            memory = sum(info["used_memory"] for info in infos)
            return memory / options.urls, cpu * 1e6 / options.urls

        for referrers in ("its section's index", "an unrelated page of 70 characters"):
            for node in nodes:
                node.client.flushall()
            state.begin("default", CRAWL, "")
            session = state.join(CRAWL, "worker", HOUR)
            assert session is not None
            empty, stream = usage(), targets(options.urls, options.domains, referrers)
            while batch := [link_for(target, Overrides(())) for target in islice(stream, 1000)]:
                state.add(session, batch)
            full = usage()
            while batches := state.claim(session, 100, 8, 0):
                state.done(session, [lease.ticket for batch in batches for lease in batch.leases])
                state.release(
                    session, [Release(t.domain, [], 0, "", "worker", "", 0) for t in batches]
                )
            seen = usage()
            print(f"Seen: {seen[0] - empty[0]:.1f} B")
            print(f"Queued, found on {referrers}: {full[0] - seen[0]:.1f} B besides")
            print(f"Redis CPU to queue, lease and finish a URL: {seen[1] - empty[1]:.0f} µs")
        History(state).remember(map(capture, targets(options.urls, options.domains, "")))
        after = usage()
        print(f"History and digest: {after[0] - seen[0]:.1f} B, {after[1] - seen[1]:.0f} µs")
        print("Keys on each node:", *(node.client.dbsize() for node in nodes))
        assert session is not None
        before = time.process_time()
        for _ in range(BEATS):
            state.beat(session, HOUR)
        own = (time.process_time() - before) * 1e6 / BEATS
        theirs = (usage()[1] - after[1]) * options.urls / BEATS
        print(f"A heartbeat: {theirs:.0f} µs of Redis's CPU, and {own:.0f} µs of the worker's")


if __name__ == "__main__":
    main()
