from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from archiver.archive.blocks import compile_pattern
from archiver.archive.erasures import Erasure, list_erasures
from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json, say_table
from archiver.display import human_size, plural
from archiver.errors import ColdError, UsageError
from archiver.store.prices import dollars
from archiver.times import now
from archiver.transfer.export import guard
from archiver.upkeep.erase.admin_traces import affected_exports
from archiver.upkeep.erase.job import (
    OUT_OF_REACH,
    Outcome,
    erase,
    finish_erasures,
    give_up_on_lost_crawls,
    order,
)
from archiver.upkeep.erase.plan import ErasurePlan, plan_erasure
from archiver.upkeep.erase.retention import expired
from archiver.upkeep.erase.schedule import retention_erasure
from archiver.upkeep.erase.selection import check_collections, new_erasure

if TYPE_CHECKING:
    from archiver.capture import Capture

Text = str | None
_MOST_NAMED = 50


def _name(heading: str, lines: list[str]) -> None:
    if lines:
        say(heading)
    for line in lines[:_MOST_NAMED]:
        say(f"  {line}")
    if len(lines) > _MOST_NAMED:
        say(f"  and {len(lines) - _MOST_NAMED:,} more, which --json lists")


def _show(plan: ErasurePlan, exports: list[str]) -> None:
    erasure, price = plan.erasure, plan.price
    say(f"To erase: {compile_pattern(erasure.pattern)[1] if erasure.pattern else erasure.reason}")
    captures = [f"{r.time:%Y-%m-%d %H:%M:%S}  {r.collection}  {r.url}" for r in plan.captures]
    _name(f"{plural(len(captures), 'capture')}:", captures)
    if not captures:
        say("No capture matches.")
    _name("Of those, --copies adds these, which the pattern does not name:", plan.beyond_pattern)
    _name("These stay, and replay gives them for an erased address:", plan.other_spellings)
    _name("The same content stays, and can be read, at these (--copies erases it):", plan.copies)
    if plan.changes:
        say(f"{plural(len(plan.changes), 'other capture')} will no longer refer to them.")
    _name(f"{plural(len(plan.rewritten), 'object')} to rewrite:", plan.rewritten)
    _name(f"{plural(len(plan.deleted), 'object')} to delete:", plan.deleted)
    _name("These exports of `serve --admin` may hold them, and are deleted too:", exports)
    if cold := len(price.restores) + len(price.pending):
        size = human_size(price.bytes_restored)
        say(f"To restore: {plural(cold, 'object')} ({size}), in up to {price.hours:g} hours")
    say(f"Cost: {dollars(price.cost_usd)}")
    _name("To be mended first:", plan.problems)
    _name("Out of reach:", [*OUT_OF_REACH])


def _entry(erasure: Erasure) -> dict[str, Any]:
    values = asdict(erasure)
    del values["tombstones"]
    return values | {"state": "done" if erasure.finished else "pending"}


def _list(context: Context) -> None:
    erasures = list_erasures(context.archive().store)
    if context.settings.json:
        say_json([*map(_entry, erasures)])
        return
    if not erasures:
        say("Nothing has been erased.")
        return
    rows = (
        (e.id, e.ordered[:10], (e.finished or "pending")[:10], e.captures, e.reason or "")
        for e in erasures
    )
    say_table(("ID", "ORDERED", "DONE", ">CAPTURES", "REASON"), rows)
    for erasure in erasures:
        if erasure.waiting and not erasure.finished:
            say(f"{erasure.id}: {erasure.waiting}")


def _conclude(outcomes: list[Outcome], as_json: bool) -> int:
    for outcome in () if as_json else outcomes:
        for line in outcome.summary().split("\n"):
            say(line)
    codes = [
        ColdError.exit_code if o.is_waiting else o.error.exit_code for o in outcomes if o.error
    ]
    if codes and not as_json:
        say("`archiver erase --resume`, or the next tick, carries on.")
    return min(codes, default=0)


def _retention(context: Context, names: list[str]) -> tuple[Erasure, list["Capture"]]:
    collection = context.configuration.collections.get(names[0]) if len(names) == 1 else None
    if collection is None or not collection.retention:
        raise UsageError("--retention needs one --collection that has a `retention` in the file")
    rows = expired(context.archive(), collection.name, collection.retention, now())
    return retention_erasure(collection.name, collection.retention), rows


def command(
    context: Context,
    pattern: Annotated[Text, typer.Argument(metavar="[PATTERN]")] = None,
    start: Annotated[Text, option("From this time, such as 2026-12.", "T", "--from")] = None,
    end: Annotated[Text, option("Up to the end of this time.", "T", "--to")] = None,
    names: Annotated[
        list[str] | None, option("Only this collection. Repeatable.", "NAME", "--collection")
    ] = None,
    copies: Annotated[bool, option("Also the same content elsewhere.", None, "--copies")] = False,
    reason: Annotated[Text, option("Why, for the audit entry. It is kept.", "TEXT")] = None,
    yes: Annotated[bool, option("Erase. It cannot be undone.", None, "--yes")] = False,
    by_retention: Annotated[
        bool, option("What the collection's retention removes.", None, "--retention")
    ] = False,
    listing: Annotated[bool, option("Show the erasures.", None, "--list")] = False,
    resume: Annotated[bool, option("Carry on with the pending ones.", None, "--resume")] = False,
    skip_lost_crawls: Annotated[
        bool,
        option("With --resume: wait only for this state's crawls.", None, "--skip-lost-crawls"),
    ] = False,
    tier: Annotated[Text, option("Bulk (the default) or Standard.", "NAME")] = None,
    max_cost: Annotated[Text, option("The most for one erasure (5).", "USD")] = None,
    max_objects: Annotated[Text, option("The most objects to restore (1000).", "N")] = None,
    max_restore: Annotated[Text, option("The most bytes to restore (500GB).", "SIZE")] = None,
    max_monthly_cost: Annotated[Text, option("The most for this month (100).", "USD")] = None,
) -> int:
    """PATTERN is as for `block`. Without --yes it only shows what it would do. With it, the
    captures are hidden at once. It exits 4 while it waits for restores, crawls or other jobs."""
    settings, narrowed = context.settings, bool(start or end or copies or reason)
    if [pattern is not None, by_retention, listing, resume].count(True) != 1:
        raise UsageError("Give one of PATTERN, --retention, --list and --resume")
    if pattern is None and (narrowed or (names and not by_retention)):
        raise UsageError("--from, --to, --collection, --copies and --reason go with a PATTERN")
    if skip_lost_crawls and not resume:
        raise UsageError("--skip-lost-crawls goes with --resume")
    if listing:
        _list(context)
        return 0
    if resume:
        if skip_lost_crawls:
            give_up_on_lost_crawls(context.archive(), settings)
        outcomes = finish_erasures(context.archive(), settings, note)
        if settings.json:
            say_json([_entry(outcome.erasure) for outcome in outcomes])
        elif not outcomes:
            say("No erasure is pending.")
        return _conclude(outcomes, settings.json)

    rows: list[Capture] = []
    if pattern is None:
        erasure, rows = _retention(context, names or [])
    else:
        erasure = new_erasure(
            pattern, start=start, end=end, collections=names or (), copies=copies, reason=reason
        )
        check_collections(context.archive(), erasure.collections)
    archive = context.archive()
    if yes:  # before the plan, which reads every sidecar
        erasure = order(archive, erasure, rows)
    plan = plan_erasure(archive, settings, erasure, rows)
    exports = [str(job.folder / job.about["file"]) for job in affected_exports(settings, plan)]
    if not settings.json:
        _show(plan, exports)
    result = plan.to_json() | {"exports_to_delete": exports, "out_of_reach": OUT_OF_REACH}
    if not yes:
        if settings.json:
            say_json(result | {"state": "planned"})
        else:
            say("Nothing was changed. To erase, run the command again with --yes.")
        guard.check(archive.store, settings, plan.price)
        return 0
    outcome = erase(archive, settings, erasure, note)
    if settings.json:
        entry = _entry(outcome.erasure)
        say_json(result | {"state": entry["state"], "erasure": entry})
    elif pattern is not None:
        note("A later crawl can capture these URLs again. `archiver block` prevents that.")
    return _conclude([outcome], settings.json)
