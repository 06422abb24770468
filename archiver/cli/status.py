from typing import Any

from archiver.cli.options import Context
from archiver.cli.output import say, say_json, say_table
from archiver.cli.progress import progress_line
from archiver.cli.summary import say_reasons
from archiver.control.status import snapshot
from archiver.control.steering import describe_step
from archiver.display import human_size, human_time, plural
from archiver.policy.gaps import Gaps


def _minute(time: str | None) -> str:
    return time[:16].replace("T", " ") if time else "-"


def _say_crawl(crawl: dict[str, Any]) -> None:
    say()
    kind, command = ("A patch of crawl", "patch") if crawl["patch"] else ("Crawl", "crawl")
    say(f"{kind} {crawl['crawl']} of {crawl['collection']}: {crawl['state']}")
    say(f"  {progress_line(crawl)}")
    say(f"  {plural(crawl['domains'], 'domain')} with a queue, {crawl['leased']:,} URLs on lease")
    say_reasons(crawl)
    for step in crawl["steering"]:
        say(f"  {_minute(step['time'])}  {describe_step(step)}")
    if crawl["paused_domains"]:
        say(f"  Paused domains: {' '.join(crawl['paused_domains'])}")
    if crawl["state"] == "paused":
        which = crawl["collection"] + (" --patch" if crawl["patch"] else "")
        say(f"  It waits for `archiver resume --collection {which}`.")
    elif not crawl["workers"]:
        say(f"  Resume it with `archiver {command} --collection {crawl['collection']}`.")
    else:
        say()
        say_table(
            ("WORKER", ">RATE", ">BYTES/S", ">IN FLIGHT", ">DOMAINS", "WAITS FOR"),
            (
                (
                    *(w["name"], w.get("rate", 0), human_size(w.get("bytes_rate", 0))),
                    *(w.get("active", 0), w.get("domains", 0), w.get("waits_for") or "-"),
                )
                for w in crawl["workers"]
            ),
            "  ",
        )
    for kind in ("largest", "stalled"):
        if crawl[kind]:
            say()
            say_table(
                (f"{kind.upper()} DOMAINS", ">QUEUED", "WAITS FOR", ">TIME"),
                (
                    (d["domain"], d["queued"], d["waits_for"], human_time(d["seconds"]))
                    for d in crawl[kind]
                ),
                "  ",
            )


def command(context: Context) -> None:
    """Give it the same --redis as the crawl."""
    found = snapshot(context.archive(), context.settings, context.configuration)
    if context.settings.json:
        say_json(found)
        return
    rows = []
    for collection in found["collections"]:
        last = collection["last"] or {}
        outcome = last.get("outcome") or ("unfinished" if last else "-")
        outcome += " with gaps" if last.get("gaps") else ""
        counts = (
            (last["responses"], human_size(last["stored"])) if last.get("ended") else ("-", "-")
        )
        times = _minute(last.get("started")), _minute(collection["next_run"])
        rows.append((collection["name"], times[0], outcome, *counts, times[1]))
    heading = ("COLLECTION", "LAST CRAWL (UTC)", "OUTCOME", ">RESPONSES", ">STORED", "NEXT RUN")
    if rows:
        say_table(heading, rows)
    for collection in found["collections"]:
        if gaps := (collection["last"] or {}).get("gaps"):
            say(f"{collection['name']}: {Gaps(**gaps)}")
    for crawl in found["crawls"]:
        _say_crawl(crawl)
    if not found["crawls"]:
        say("No crawl is running." if rows else "Nothing has been crawled yet.")
