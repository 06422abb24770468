"""The kinds of fault. Each function injects one, undoes it, and says whether it hit anything."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from random import Random

import psutil
from redis import ResponseError

from benchmarks.faults.commands import Run
from benchmarks.faults.origin import HOSTS, OUTAGES
from benchmarks.faults.stage import LEASE, Stage, within
from tests.support.redis_server import RedisServer
from tests.support.s3_faults import FAULTS

_WAIT = 4  # seconds for which a fault waits for something to hit
_DISK_ERROR = re.compile("File too large|disk is full|disk I/O error")


def _stop(worker: psutil.Process) -> bool:
    """Sends SIGSTOP. A process that had already exited never shows as stopped."""
    worker.suspend()
    within(_WAIT, lambda: worker.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE))
    return worker.status() == psutil.STATUS_STOPPED


def kill(stage: Stage, run: Run, random: Random) -> bool:
    """Sends SIGKILL to a worker. It is stopped first, which shows that it was alive."""
    if workers := run.workers():
        worker = random.choice(workers)
        with suppress(psutil.NoSuchProcess):
            was_alive = _stop(worker)
            run.was_harmed = True
            worker.kill()
            return was_alive
    return False


def stall(least: float, most: float, stage: Stage, run: Run, random: Random) -> bool:
    """Freezes a worker for between `least` and `most` leases."""
    if workers := run.workers():
        worker = random.choice(workers)
        with suppress(psutil.NoSuchProcess):
            was_alive = _stop(worker)
            time.sleep(LEASE * random.uniform(least, most))
            worker.resume()
            return was_alive
    return False


def full_disk(stage: Stage, run: Run, random: Random) -> bool:
    """Lets no file of the command grow past a small size. It hit if the command says so."""
    processes, size = run.processes(), random.choice([0, 500, 5000])

    def limit(most: int) -> None:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.rlimit(psutil.RLIMIT_FSIZE, (most, psutil.RLIM_INFINITY))

    run.was_harmed = True
    limit(size)
    run.ended.wait(random.uniform(0.5, 2))
    limit(psutil.RLIM_INFINITY)
    return run.ended.wait(_WAIT) and bool(_DISK_ERROR.search(run.output))


def s3_errors(stage: Stage, run: Run, random: Random) -> bool:
    """A spell in which half or all of S3's replies are spoiled. It counts once, however many."""
    proxy = stage.proxy
    before = proxy.counts().total()
    proxy.set(random.choice([0.5, 1]), random.sample([*FAULTS], 2))
    if within(_WAIT, lambda: proxy.counts().total() > before):
        time.sleep(random.uniform(0.1, 1.5))
    proxy.set(0)
    spoiled = proxy.counts().total() - before
    stage.results.totals["S3 replies spoiled"] += spoiled
    return spoiled > 0


def origin_outage(stage: Stage, run: Run, random: Random) -> bool:
    """A spell in which some or all of the sites fail. It counts once too."""
    origin, before = stage.origin, stage.origin.failed
    form, hosts = random.choice(OUTAGES), random.sample(HOSTS, random.randint(1, len(HOSTS)))
    stage.log(f"outage: {form} on {hosts}")
    with origin.outage(form, hosts):
        if within(_WAIT, lambda: origin.failed > before):
            time.sleep(random.uniform(0.1, 1.5))
    stage.results.totals["requests failed by the origin"] += origin.failed - before
    return origin.failed > before


def _is_in_use(server: RedisServer) -> bool:
    return any(client["cmd"].startswith("eval") for client in server.client.client_list())


def redis_restart(stage: Stage, run: Run, random: Random) -> bool:
    """Redis saves everything, and is away for a moment."""
    server = stage.redis.primary
    if not within(_WAIT, lambda: _is_in_use(server)):
        return False
    server.client.config_set("save", "3600 1")  # with any such rule, it saves as it stops
    server.process.terminate()
    server.process.wait()
    time.sleep(random.uniform(0, 0.5))
    server.start()
    return True


def redis_crash(stage: Stage, run: Run, random: Random) -> bool:
    """Redis is killed, and comes back without the writes of up to its last second."""
    server = stage.redis.primary
    try:
        server.client.save()
    except ResponseError:  # it is making a copy for its replica
        return False
    time.sleep(random.uniform(0.1, 1))
    has_writes = within(_WAIT, lambda: server.client.info()["rdb_changes_since_last_save"])
    server.kill()
    server.start()
    return has_writes


def redis_failover(stage: Stage, run: Run, random: Random) -> bool:
    """A replica takes over, perhaps a little behind, and the old primary becomes read-only."""
    redis = stage.redis
    old, new = redis.primary, redis.spare
    new.client.replicaof("127.0.0.1", old.port)
    if not within(30, lambda: new.client.info()["master_link_status"] == "up"):
        return False
    was_in_use = within(_WAIT, lambda: _is_in_use(old))
    new.client.replicaof("NO", "ONE")
    time.sleep(random.choice([0, 0.3]))
    redis.relay.target_port = new.port
    old.client.replicaof("127.0.0.1", new.port)
    redis.primary, redis.spare = new, old
    return was_in_use


@dataclass(frozen=True)
class Kind:
    name: str
    inject: Callable[[Stage, Run, Random], bool]
    target: str  # two faults overlap only if their targets differ
    in_crawl: int  # how many of it a crawl suffers
    in_job: int = 0  # its weight among a job's faults


KINDS = [
    Kind("kill -9", kill, "process", 5, in_job=4),
    Kind("Stall within a lease", partial(stall, 0.1, 0.5), "process", 4, in_job=1),
    Kind("Stall past a lease", partial(stall, 1.2, 1.8), "process", 4),
    Kind("Full disk", full_disk, "process", 3, in_job=2),
    Kind("S3 errors", s3_errors, "s3", 8, in_job=5),
    Kind("Redis restart", redis_restart, "redis", 6),
    Kind("Redis restart with lost writes", redis_crash, "redis", 6),
    Kind("Redis failover", redis_failover, "redis", 6),
    Kind("Origin outage", origin_outage, "origin", 7),
]


def kinds_for(stage: Stage) -> list[Kind]:
    """The kinds whose target the stage has."""
    present = {"process": True, "origin": True, "redis": stage.redis, "s3": stage.proxy}
    return [kind for kind in KINDS if present[kind.target]]
