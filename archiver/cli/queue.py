import shlex
from dataclasses import asdict
from typing import Annotated

from archiver.cli.options import Context, option
from archiver.cli.output import say, say_json, say_table
from archiver.cli.steering import CollectionOption, PatchOption, steering
from archiver.control.queue import Queue, look_at_queue
from archiver.control.steering import options_for, registered_domain
from archiver.display import plural
from archiver.errors import UsageError
from archiver.frontier.revision import unfinished_plan


def command(
    context: Context,
    collection: CollectionOption = None,
    domain: Annotated[str | None, option("Only this domain.", "NAME")] = None,
    limit: Annotated[int, option("Rows in each table (10).", "N")] = 10,
    patch: PatchOption = False,
) -> None:
    """In a pattern, # is a number, * a name and … the rest. A trap keeps growing."""
    if limit < 1:
        raise UsageError(f"--limit takes a number from 1 up, not {limit}")
    domain = None if domain is None else registered_domain(domain)
    with steering(context, patch=patch, read_only=True) as crawl:
        plan = unfinished_plan(crawl.state, crawl.collection)
        queue = look_at_queue(crawl.state, plan.key, domain, limit)
    record = plan.record
    if context.settings.json:
        say_json({"collection": record.collection, "crawl": record.id} | asdict(queue))
        return
    of = f" of {domain}" if domain else ""
    say(f"Crawl {record.id} of {record.collection}: {plural(queue.waiting, 'URL')}{of} waiting")
    _say_tables(queue)
    if queue.read < queue.waiting:
        say(f"The patterns are from {queue.read:,} URLs of the longest queues.")
    if queue.patterns:
        where = f" {options_for(plan)}" if collection or patch else ""
        regex = shlex.quote(queue.patterns[0]["regex"])
        say()
        say(f"If the first pattern is a trap: archiver steer{where} --exclude {regex}")


def _say_tables(queue: Queue) -> None:
    tables: dict[tuple[str, ...], list[tuple[object, ...]]] = {
        ("DOMAIN", ">WAITING"): [(d["domain"], d["waiting"]) for d in queue.domains],
        (">WAITING", ">JUST FETCHED", "PATTERN"): [
            (p["waiting"], p["fetched"], p["pattern"]) for p in queue.patterns
        ],
        (">DEPTH", "WAITING"): [(u["depth"], u["url"]) for u in queue.urls],
        ("TIME (UTC)", "STATUS", "JUST FETCHED"): [
            (f"{f['time']:%H:%M:%S}", f["status"] or "-", f["url"]) for f in queue.fetched
        ],
    }
    for heading, rows in tables.items():
        if rows:
            say()
            say_table(heading, rows, "  ")
