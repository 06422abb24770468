"""Starts, pauses, resumes, steers, stops and patches crawls."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from starlette.responses import Response

from archiver.archive.setups import read_setup
from archiver.config.settings import Settings
from archiver.control.qa.report import LIMITS
from archiver.control.steering import Steering, describe_step, exceptions, registered_domain
from archiver.errors import MissingError, UsageError
from archiver.frontier.admission import new_crawl_id
from archiver.frontier.plan import Plan
from archiver.server.admin import exclusions
from archiver.server.admin.collection_form import number_in
from archiver.server.admin.context import Call
from archiver.server.admin.progress import Progress, progress_of, under_way
from archiver.server.admin.seeds import admit_seeds, refuse_private, typed_seeds
from archiver.state.locate import open_state
from archiver.times import now
from archiver.web.seeds import parse_seed

_MOST_PATCHED = 100  # addresses that can be named at once
_STEERED = ("delay", "max_pages")


def _run(
    call: Call, command: str, name: str, crawl: str, more: Sequence[str] = (), **settings: Any
) -> None:
    arguments = [command, "--json", f"--collection={name}"]
    if command != "stop":
        arguments.append(f"--crawl-id={crawl}")
    call.start_job([*arguments, *more], {"collection": name, "crawl": crawl}, **settings)


def _done(call: Call, crawl: Progress, text: str, *notes: str) -> Response:
    text = f"{'Patch' if crawl.is_patch else 'Crawl'} of {crawl.collection}: {text}"
    return call.done(text, "/admin/crawl", *notes, collection=crawl.collection, id=crawl.id)


def start_crawl_of(call: Call, name: str, **settings: Any) -> Response:
    """Starts a crawl, unless the collection has an unfinished one."""
    with call.admin.starting:
        for crawl in under_way(call):
            if crawl.collection == name and not crawl.is_patch:
                return _done(call, crawl, "this one is unfinished, so no other was started.")
        crawl_id = new_crawl_id(now())
        _run(call, "crawl", name, crawl_id, **settings)
    return call.done(f"Started a crawl of {name}.", "/admin/crawl", collection=name, id=crawl_id)


def start(call: Call) -> Response:
    """With the collection's own seeds and settings, so it counts as its scheduled run."""
    name = call.name("collection")
    if name not in call.configuration.collections:
        raise MissingError("This collection is not set up here.")
    return start_crawl_of(call, name)


def _plan_of(crawl: Progress) -> Plan:
    if crawl.plan is None:
        raise UsageError("This crawl is not under way, so nothing was changed.")
    return crawl.plan


@contextmanager
def _steering(call: Call, crawl: Progress) -> Iterator[Steering]:
    slot = _plan_of(crawl).slot
    with open_state(call.configuration.settings, call.archive.id) as state:
        yield Steering(call.archive, state, slot)


def _domain(call: Call) -> str | None:
    return registered_domain(call["domain"]) if call["domain"] else None


def pause(call: Call) -> Response:
    """The whole crawl, or one `domain`."""
    crawl, domain = progress_of(call), _domain(call)
    with _steering(call, crawl) as steering:
        steering.pause(domain)
    return _done(call, crawl, f"paused {domain}." if domain else "paused.")


def resume(call: Call) -> Response:
    """Ends a pause. Unlike the command, it also starts a process if the crawl has none."""
    with call.admin.starting:
        crawl, domain = progress_of(call), _domain(call)
        if crawl.plan:
            with _steering(call, crawl) as steering:
                steering.resume(domain)
        elif crawl.phase != "interrupted":
            raise UsageError("This crawl is not under way, so nothing was changed.")
        if not (crawl.has_workers or crawl.has_job):
            command = "patch" if crawl.plan and crawl.plan.patch else "crawl"
            _run(call, command, crawl.collection, crawl.id)
    return _done(call, crawl, f"resumed {domain}." if domain else "resumed.")


def _settings_of(call: Call, plan: Plan) -> Settings:
    """With the secrets that its workers take from the file."""
    configuration, name = call.configuration, plan.record.collection
    own = configuration.settings_of(name)
    secrets: dict[str, Any] = {"headers": own.headers, "cookies_file": own.cookies_file}
    return plan.revised(Settings(**plan.values | secrets))


def steer(call: Call) -> Response:
    """Changes the delay or the limit of pages, or adds seeds."""
    crawl = progress_of(call)
    plan = _plan_of(crawl)
    current, seeds = _settings_of(call, plan), typed_seeds(call["seeds"]).urls
    typed = {name: number_in(name, call[name]) for name in _STEERED if call[name]}
    settings = {name: value for name, value in typed.items() if value != getattr(current, name)}
    if not (settings or seeds):
        raise UsageError("Nothing was changed: give another delay or limit, or an address.")
    guards = {}
    if seeds:
        setup = read_setup(call.archive.store, crawl.collection, crawl.id)
        earlier = setup.seeds if setup else []
        guards = admit_seeds(call, current, [*earlier, *seeds], earlier)
    with _steering(call, crawl) as steering:
        if guards and current.private_seeds:  # first, since new seeds are queued before a change
            steering.steer(guards)
        plan = steering.steer(settings, seeds=seeds)
    return _done(call, crawl, describe_step(plan.steering[-1])[:500], *exceptions(plan, settings))


def exclude(call: Call) -> Response:
    """Leaves out a `pattern` or the addresses that contain a `text`, or takes that back."""
    crawl = progress_of(call)
    pattern = call["pattern"] or exclusions.pattern_for(call["text"])
    if not pattern:
        raise UsageError("Give a part of the addresses to leave out, such as /calendar/.")
    if call["is_pattern"] and call["text"]:
        pattern = call["text"]
    shown = exclusions.text_in(pattern) or pattern
    with _steering(call, crawl) as steering:
        if call["undo"]:
            current = _settings_of(call, _plan_of(crawl)).exclude
            steering.steer({"exclude": tuple(other for other in current if other != pattern)})
            note = "What was left out meanwhile does not come back by itself."
            return _done(call, crawl, f"no longer leaving out {shown}", note)
        steering.steer(exclude=[exclusions.checked(pattern)])
    return _done(call, crawl, f"leaving out {shown}")


def stop(call: Call) -> Response:
    """In a job, since it waits for the workers and logs all that was left."""
    with call.admin.starting:
        crawl = progress_of(call)
        plan = _plan_of(crawl)
        if not (crawl.job and crawl.job.command == "stop" and crawl.job.is_running):
            _run(call, "stop", crawl.collection, crawl.id, ["--patch"] if plan.patch else [])
    return _done(call, crawl, "told to stop. What it has fetched is kept.")


def patch(call: Call) -> Response:
    """Fetches the crawl's gaps, or also what a limit left out, or else named addresses."""
    with call.admin.starting:
        crawl, more = progress_of(call), []
        urls = [parse_seed(call["url"])] if call["url"] else typed_seeds(call["urls"]).urls
        if crawl.phase != "ended":
            raise UsageError("A crawl can be patched once it, and any earlier patch, has ended.")
        if len(urls) > _MOST_PATCHED:
            raise UsageError(f"At most {_MOST_PATCHED} addresses can be fetched at once.")
        if "urls" in call.fields and not urls:
            raise UsageError("Give the addresses to fetch.")
        if urls:
            refuse_private(call, call.configuration.settings_of(crawl.collection), urls)
            more = ["--", *urls]
        elif call["reason"]:
            if call["reason"] not in LIMITS:
                raise UsageError("That is none of the limits that leave addresses out.")
            more = [f"--reason={call['reason']}"]
        _run(call, "patch", crawl.collection, crawl.id, more)
    what = " ".join(urls)[:500] or "what is missing."
    text = f"Started a patch of {crawl.collection}, to fetch {what}"
    return call.done(text, "/admin/crawl", collection=crawl.collection, id=crawl.id)
