"""The page on which a crawl is watched and steered."""

from contextlib import suppress
from typing import Any

from starlette.responses import Response

from archiver.archive.setups import read_setup
from archiver.capture import Capture
from archiver.config.settings import Settings
from archiver.control.queue import Queue, look_at_queue
from archiver.control.steering import describe_step
from archiver.errors import HiddenError
from archiver.frontier.plan import Plan
from archiver.server.admin import exclusions
from archiver.server.admin.collections import summary_of
from archiver.server.admin.context import Call
from archiver.server.admin.progress import Progress, counts_of, progress_of
from archiver.server.context import shared
from archiver.state.locate import open_state
from archiver.times import from_iso, now


def _queue(call: Call, plan: Plan) -> Queue:
    """A long queue takes a second to read, so all who watch share one look at it."""
    settings, archive_id = call.configuration.settings, call.archive.id

    def look() -> Queue:
        with open_state(settings, archive_id, read_only=True) as state:
            return look_at_queue(state, plan.key, most=8)

    return call.admin.slow(("queue", plan.key), look, life=1.5).get(patience=0.4) or Queue()


def _first_capture(call: Call, crawl: Progress) -> Capture | None:
    """This crawl's capture of its first seed, once that can be read."""
    store = call.archive.store

    def first_seed() -> str:
        setup = read_setup(store, crawl.collection, crawl.id)
        return setup.seeds[0] if setup and setup.seeds else ""

    seed = call.admin.slow(("seed", crawl.collection, crawl.id), first_seed, 3600).get(0.4)
    with suppress(HiddenError):
        for capture in shared(call.request).reader.history(seed) if seed else ():
            if (capture.collection, capture.crawl) == (crawl.collection, crawl.id):
                return capture
    return None


def _errors(counts: dict[str, Any]) -> list[tuple[str, int]]:
    """Failures, and the answers with an error that were captured."""
    found = {f"http-{status}": number for status, number in counts["status"].items()}
    return sorted((found | counts["failed"]).items(), key=lambda pair: -pair[1])


def watch(call: Call) -> Response:
    """live.js asks for it again and again, and takes over the parts that have changed."""
    crawl = progress_of(call)
    plan, record = crawl.plan, crawl.record
    counts = counts_of(call, crawl)
    queue = _queue(call, plan) if plan else Queue()
    hides = shared(call.request).reader.hides
    ended = record and record.ended
    return call.page(
        "crawl.html",
        crawl=crawl,
        title=summary_of(call, crawl.collection).title,
        counts=counts,
        errors=_errors(counts),
        queue=queue,
        fetched=[entry for entry in queue.fetched if not hides(entry["url"])],
        settings=plan and plan.revised(Settings(**plan.values)),
        steps=plan.steering if plan else record.steering if record else (),
        first=record and _first_capture(call, crawl),
        # The server's index may take a moment to find its last captures.
        is_just_over=bool(ended and (now() - from_iso(ended)).total_seconds() < 30),
        describe_step=describe_step,
        text_in=exclusions.text_in,
    )
