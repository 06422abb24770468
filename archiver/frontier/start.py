"""Everything that comes before a crawl's first request."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from archiver.archive.core import Archive
from archiver.errors import NoArchiveError, UsageError
from archiver.frontier.admission import (
    Admission,
    admit,
    admit_to_patch,
    gather_seeds,
    no_seeds,
    record_end,
)
from archiver.frontier.intervals import history_for
from archiver.frontier.plan import Order, Plan, patch_slot
from archiver.frontier.revision import record_steering
from archiver.frontier.stopping import end_stopped
from archiver.recording.recovery import recover
from archiver.state.base import State
from archiver.state.locate import connect_state
from archiver.state.patience import patiently


@dataclass(frozen=True)
class Start:
    archive: Archive
    state: State
    admission: Admission | None  # None if the crawl that was named is over
    order: Order  # with its seed list


def start_crawl(order: Order, redis: Mapping[str, Any]) -> Start:
    """Checks the order, commits what dead workers left, and begins or finds its crawl."""
    order, seeds = gather_seeds(order)
    settings = order.settings
    if order.feed and not (redis or settings.redis):
        raise UsageError("Seeds can be pushed only through Redis: give --redis or REDIS_URL")
    try:
        archive = Archive.open(settings.archive, create=bool(seeds) or order.brings_seeds_later)
    except NoArchiveError:
        raise no_seeds(order) from None
    return patiently(lambda: _enter(archive, order, seeds, redis), settings.state_patience)


def finish_earlier(archive: Archive, state: State, order: Order) -> None:
    """Completes a stop, or the record of a patch, whose command was killed."""
    name = order.collection.name
    info = state.crawls().get(patch_slot(name) if order.patch else name)
    if info and not info.over and (plan := Plan.of(info)).is_stopped:
        end_stopped(archive, state, order.settings, plan)
    elif info and info.over and order.patch:
        record_end(archive, info)


def _enter(archive: Archive, order: Order, seeds: list[str], redis: Mapping[str, Any]) -> Start:
    """Like the command itself, it can be cut off anywhere and run again."""
    settings = order.settings
    state = connect_state(settings, archive.id, redis)
    try:
        recover(settings.work_folder, archive, state, history_for(state, settings))
        finish_earlier(archive, state, order)
        admission = (
            admit_to_patch(state, order) if order.patch else admit(archive, state, order, seeds)
        )
        if admission is not None:
            record_steering(archive, admission.plan)  # `archiver steer` may have been killed first
        return Start(archive, state, admission, order)
    except BaseException:
        state.close()
        raise
