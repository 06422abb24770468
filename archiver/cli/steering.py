"""What `pause`, `resume`, `steer`, `stop` and `queue` have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json
from archiver.control.steering import Steering, choose_collection
from archiver.frontier.plan import Plan
from archiver.state.locate import has_state, open_state

CollectionOption = Annotated[
    str | None, option("The collection, if several crawls are unfinished.", "NAME")
]
PatchOption = Annotated[bool, option("The patch, and not the crawl beside it.", None, "--patch")]


@contextmanager
def steering(
    context: Context, *, patch: bool = False, read_only: bool = False
) -> Iterator[Steering]:
    """For the crawl that the command means."""
    archive, settings = context.archive(), context.settings
    named = context.configuration.given.get("collection")
    if not has_state(settings):
        choose_collection(None, named, patch=patch)
    with open_state(settings, archive.id, read_only=read_only) as state:
        yield Steering(archive, state, choose_collection(state, named, patch=patch))


def note_if_idle(crawl: Steering, plan: Plan, domain: str | None) -> None:
    """A misspelt domain is taken too, since the crawl may yet come to one of that name."""
    if domain and not crawl.has_urls(plan, domain):
        note(f"No URL of {domain} is waiting. `archiver queue` lists the domains that have some.")


def report(context: Context, crawl: Steering, plan: Plan, done: str) -> None:
    """Says what was done, and how the crawl stands."""
    record, is_running = plan.record, crawl.has_workers(plan)
    if context.settings.json:
        facts = {"collection": record.collection, "crawl": record.id, "running": is_running}
        paused = {"paused": plan.pauses.whole, "paused_domains": plan.pauses.domains}
        say_json(facts | paused | {"steering": plan.steering})
        return
    say(f"Crawl {record.id} of {record.collection}: {done}")
    if plan.pauses.whole:
        say("It waits for `archiver resume`.")
    elif plan.pauses.domains:
        say(f"These wait for `archiver resume`: {' '.join(plan.pauses.domains)}")
    if not is_running and not plan.pauses.whole:
        command = (
            f"`archiver {'patch' if plan.patch else 'crawl'} --collection {record.collection}`"
        )
        say(
            f"No worker is running. It goes on with {command}"
            + ("." if plan.patch else ", or at the next tick.")
        )
