"""How a crawl stands, from its jobs, the crawl state and its record together."""

from dataclasses import dataclass
from typing import Any

from archiver.archive.crawls import CrawlRecord, read_crawl
from archiver.control.status import describe_crawl, split_counts
from archiver.errors import MissingError
from archiver.frontier.plan import Plan
from archiver.server.admin.context import Call
from archiver.server.context import shared
from archiver.state.locate import has_state, open_state
from archiver.upkeep.jobs import Job

_COMMANDS = ("crawl", "patch", "stop")


@dataclass(frozen=True)
class Progress:
    collection: str
    id: str
    record: CrawlRecord | None  # None until its process has begun it
    plan: Plan | None  # while it, or a patch of it, is unfinished
    figures: dict[str, Any] | None  # as `status` has them, with the plan
    job: Job | None  # the latest that was started for it here

    @property
    def is_patch(self) -> bool:
        return bool(self.plan.patch if self.plan else self.job and self.job.command == "patch")

    @property
    def has_job(self) -> bool:
        return self.job is not None and self.job.is_running

    @property
    def has_workers(self) -> bool:
        return bool(self.figures and self.figures["workers"])

    @property
    def phase(self) -> str:
        """One of the keys of `phases` in parts.html."""
        if self.plan and self.figures:
            if self.plan.is_stopped:
                return "stopping"
            if self.plan.pauses.whole:
                return "paused"
            if self.has_workers:
                return "running"
            if self.has_job:
                return "starting"
            is_sent = self.job and self.job.exit_code == 0 and "job" in self.job.result
            return "sent" if is_sent and not self.figures["responses"] else "interrupted"
        if self.has_job:
            return "starting" if self.record is None or self.is_patch else "ending"
        if self.record is None:
            return "failed"
        return "ended" if self.record.ended else "interrupted"


def _unfinished(call: Call) -> list[tuple[Plan, dict[str, Any]]]:
    settings = call.configuration.settings
    if not has_state(settings):
        return []
    with open_state(settings, call.archive.id, read_only=True) as state:
        infos = [info for info in state.crawls().values() if not info.over]
        return [(Plan.of(info), describe_crawl(state, info)) for info in infos]


def _progress(
    call: Call, key: tuple[str, str], jobs: list[Job], plans: list[tuple[Plan, dict[str, Any]]]
) -> Progress:
    job = next((job for job in jobs if _key_of(job) == key), None)
    own = (pair for pair in plans if (pair[0].record.collection, pair[0].record.id) == key)
    plan, figures = next(own, (None, None))
    return Progress(*key, read_crawl(call.archive.store, *key), plan, figures, job)


def _key_of(job: Job) -> tuple[str, str]:
    return job.about["collection"], job.about["crawl"]


def progress_of(call: Call) -> Progress:
    """Of the crawl that the fields `collection` and `id` name. Raises MissingError."""
    key = call.name("collection"), call.name("id")
    # The jobs come first: one that has ended has written all that the others will show.
    found = _progress(call, key, call.admin.jobs.listed(*_COMMANDS), _unfinished(call))
    if not (found.record or found.plan or found.job):
        raise MissingError("There is no such crawl.")
    return found


def counts_of(call: Call, crawl: Progress) -> dict[str, Any]:
    """As `split_counts`. Once it has ended, a URL counts once, and not if a patch has mended it."""
    record = crawl.record
    counts = crawl.figures or split_counts(record.counts if record else {})
    if crawl.figures or not (record and record.ended):
        return counts
    reasons = shared(call.request).listings().details(record)[0].reasons
    return counts | {outcome: dict(found) for outcome, found in reasons.items()} | {"status": {}}


def under_way(call: Call) -> list[Progress]:
    """The crawls and patches that are unfinished, or about to begin."""
    jobs, plans = call.admin.jobs.listed(*_COMMANDS), _unfinished(call)
    keys = {(plan.record.collection, plan.record.id) for plan, _ in plans}
    keys |= {_key_of(job) for job in jobs if job.is_running}
    return [_progress(call, key, jobs, plans) for key in sorted(keys)]
