"""Ends a crawl that was told to stop, and logs what was left of it.

The plan says that it is stopped, so if this is killed, the next command that finds it goes on.
"""

import time
from collections.abc import Iterator
from itertools import count, islice

from archiver.archive.core import Archive
from archiver.catalog.crawl_log import LogEntry
from archiver.config.settings import Settings
from archiver.errors import ArchiverError
from archiver.frontier.admission import abandon, record_end
from archiver.frontier.intervals import history_for
from archiver.frontier.plan import STOPPED, Plan
from archiver.frontier.revision import record_steering
from archiver.frontier.target import Target
from archiver.reasons import Reason
from archiver.recording.recovery import recover
from archiver.state.base import EvictedError, State
from archiver.times import from_iso
from archiver.web.links import Kind

_PART = 100_000  # entries of the log that are written at once
_TO_COMMIT = 60.0


def end_stopped(archive: Archive, state: State, settings: Settings, plan: Plan) -> None:
    """Waits until the crawl's workers have committed and left, and then drops its queue."""
    record_steering(archive, plan)
    _wait_for_workers(archive, state, settings, plan)
    try:
        state.finish(plan.key)  # which queues again what dead workers had on lease
    except EvictedError:  # its queue has holes, so what was left cannot be logged
        if (info := state.crawls().get(plan.slot)) and info.key == plan.key:
            abandon(archive, state, info)
        raise
    left, waiting = 0, _waiting(state, plan)
    for number in count():
        name = f"{plan.record.collection}-{plan.record.id}-stopped{plan.patch}-{number}"
        entries = [_entry(plan, domain, target, name) for domain, target in islice(waiting, _PART)]
        if not entries:
            break
        archive.log.append_once(name, entries)
        left += len(entries)
    info = state.crawls()[plan.slot]
    if info.key == plan.key:
        counts = info.counts | ({f"skipped {Reason.STOPPED}": left} if left else {})
        record_end(archive, info._replace(counts=counts), STOPPED)
        state.finish(plan.key, force=True)


def _wait_for_workers(archive: Archive, state: State, settings: Settings, plan: Plan) -> None:
    deadline = time.monotonic() + Settings(**plan.values).lease_seconds + _TO_COMMIT
    while True:
        recover(settings.work_folder, archive, state, history_for(state, settings))
        workers = state.overview(plan.key, 1).workers
        if not workers:
            return
        if time.monotonic() > deadline:
            raise ArchiverError(
                f"The crawl {plan.record.id} is told to stop, and the worker {min(workers)} has "
                "not left yet. Run `archiver stop` again once it has."
            )
        time.sleep(0.2)


def _waiting(state: State, plan: Plan) -> Iterator[tuple[str, Target]]:
    for domain, data in state.waiting(plan.key):
        target = Target.unpack(data, domain)
        if target.kind is not Kind.ROBOTS:
            yield domain, target


def _entry(plan: Plan, domain: str, target: Target, segment: str) -> LogEntry:
    record, when = plan.record, from_iso(plan.steering[-1]["time"])
    detail = "It was waiting for another try, after a failure." if target.last_try else None
    facts = "skipped", Reason.STOPPED.value, detail, target.referrer
    return LogEntry(
        target.url,
        domain,
        when,
        *facts,
        record.collection,
        record.id,
        segment,
        target.kind.name.lower(),
    )
