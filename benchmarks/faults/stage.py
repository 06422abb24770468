"""What one round runs on: a folder, an origin, and perhaps Redis and S3, all on loopback."""

import os
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.faults.origin import TIMEOUT, Origin
from tests.support.redis_server import RedisServer
from tests.support.relay import Relay
from tests.support.s3 import S3, s3_server
from tests.support.s3_faults import FaultyS3
from tests.support.site import Site

LEASE = 3.0
# Short times and small objects, so that a minute holds many leases, commits and packs.
_SETTINGS = {
    "delay": 0.1,
    "latency_factor": 1,
    "retry_delay": 0.05,
    "outage_patience": "10m",
    "idle_timeout": TIMEOUT,
    "lease_seconds": LEASE,
    "segment_age": 4,
    "segment_size": "200kB",
    "own_pack_size": "20kB",
    "pack_size": "300kB",
    "resolve": "*=127.0.0.1",
}


class StuckError(Exception):
    """A crawl or a job does not get on, so the round cannot go further."""


@dataclass
class Results:
    """What happened in one round, or in several."""

    hits: Counter[tuple[str, str]] = field(default_factory=Counter)  # by kind of fault and command
    misses: int = 0  # faults that were injected and touched nothing
    totals: Counter[str] = field(default_factory=Counter)
    exits: Counter[str] = field(default_factory=Counter)  # the last words of failed commands
    problems: list[str] = field(default_factory=list)

    def add(self, other: "Results") -> None:
        self.hits += other.hits
        self.misses += other.misses
        self.totals += other.totals
        self.exits += other.exits
        self.problems += other.problems


class Redis:
    """A primary behind an address that stays the same when it is replaced."""

    def __init__(self, stack: ExitStack) -> None:
        options = "--repl-diskless-sync-delay", "0"
        self.primary = stack.enter_context(RedisServer(*options))
        self.spare = stack.enter_context(RedisServer(*options))
        self.relay = stack.enter_context(Relay(self.primary.port))


class Stage:
    def __init__(self, folder: Path, seed: str, stack: ExitStack, redis: bool, s3: bool) -> None:
        self.folder = folder
        self.random = random.Random(seed)
        self.results = Results()
        self.origin = Origin(stack.enter_context(Site()))
        self.redis = Redis(stack) if redis else None
        self.bucket = self.proxy = None
        self.location = str(folder / "archive")
        (folder / "tmp").mkdir(parents=True)
        self.environment = {"TMPDIR": str(folder / "tmp")}
        settings = _SETTINGS | {"work": folder / "work"}
        if self.redis:
            settings["redis"] = f"redis://127.0.0.1:{self.redis.relay.port}/0"
        if s3:
            endpoint = stack.enter_context(s3_server())
            self.bucket = S3(endpoint)
            self.location = self.bucket.location
            settings["segment_age"] = 15  # moto is slow, and more commits would only queue up
            self.proxy = stack.enter_context(FaultyS3(endpoint, self.random.getrandbits(32)))
            self.environment["AWS_ENDPOINT_URL"] = self.proxy.endpoint
            os.environ["AWS_ENDPOINT_URL"] = endpoint  # the checks go round the proxy
        settings["archive"] = self.location
        self.environment |= {f"ARCHIVER_{name.upper()}": str(v) for name, v in settings.items()}
        self._log = stack.enter_context((folder / "soak.log").open("w", buffering=1))

    def log(self, text: str) -> None:
        """Adds to the round's own log, which is kept if the round finds a problem."""
        self._log.write(f"{time.time():.3f} {text}\n")

    def activity(self) -> object:
        """A value that changes when a command makes or removes a file, or asks S3 for anything."""
        files = [(folder, names) for folder, _, names in os.walk(self.folder)]
        return files, self.bucket and self.bucket.count_requests()


@contextmanager
def open_stage(folder: Path, seed: str, *, redis: bool, s3: bool) -> Iterator[Stage]:
    """Starts the servers, and stops them afterwards. A process can have one stage at a time."""
    with ExitStack() as stack:
        yield Stage(folder, seed, stack, redis, s3)


def within(seconds: float, condition: Callable[[], object]) -> bool:
    """Waits for the condition, and says whether it came to hold in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
