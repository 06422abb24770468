from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import typer

from archiver.archive.core import Archive
from archiver.archive.erasures import pending_erasures
from archiver.cli.export import describe_plan
from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json
from archiver.cli.verify import progress_notes
from archiver.display import human_size, plural
from archiver.errors import ColdError, NoArchiveError
from archiver.store.prices import dollars
from archiver.transfer.export import guard
from archiver.transfer.importing.history import names_own_state
from archiver.transfer.merging.job import Merged, check_target, merge, plan_merge
from archiver.upkeep.erase.job import Outcome, finish_erasures

Text = str | None


def _open_source(location: str) -> Archive:
    try:
        return Archive.open(location)
    except NoArchiveError:
        raise NoArchiveError(
            f"There is no archive at {location}. For WARC files, use `archiver import`"
        ) from None


def _plan(context: Context, source: Archive, full: bool) -> None:
    settings, target = context.settings, None
    with suppress(NoArchiveError):
        target = context.archive()
    plan = plan_merge(source, target, settings, full=full)
    if settings.json:
        say_json(plan.to_json())
    else:
        for line in describe_plan(plan, settings.cold_class):
            say(line)
    guard.check(source.store, settings, plan)


def _finish_erasures(context: Context, target: Archive) -> list[Outcome]:
    """A backup has no tick that would."""
    settings = context.settings
    if not pending_erasures(target.store):
        return []
    if not names_own_state(settings, target):
        settings = replace(settings, redis=None, work=None)
    return finish_erasures(target, settings, note)


def _show(result: Merged, source: str) -> None:
    counts = (
        (result.captures, "capture"),
        (result.added.total() - result.captures, "other record"),
        (result.log_entries, "log line"),
        (result.crawls, "crawl record"),
        (result.blocks, "block"),
        (result.erasures, "erasure"),
    )
    if taken := ", ".join(plural(count, noun) for count, noun in counts if count):
        size = f" ({human_size(result.size)})" if result.size else ""
        say(f"Merged from {source}: {taken}{size}.")
    elif not (result.waiting or result.lost):
        say(f"Nothing is new in {source}.")
    for count, noun, sentence in (
        (result.already_held, "capture", "The archive already held {}."),
        (result.replaced, "record", "Replaced {} that this archive had lost."),
        (result.erased, "erased capture", "Left out {}."),
        (result.repeating_erased, "revisit", "Left out {} of what was erased."),
    ):
        if count:
            say(sentence.format(plural(count, noun)))
    if result.cost_usd:
        say(f"Reading the source cost {dollars(result.cost_usd)}.")
    for key in result.clashes:
        say(f"Each archive has its own crawl with one id. The source's record is kept as {key}.")
    for cause in result.losses:
        note(cause)
    if result.lost:
        say(
            f"The source cannot read {plural(result.lost, 'record')}: `archiver verify` there "
            "counts the loss. Each merge tries again, until one has --partial."
        )


def command(
    context: Context,
    source: Annotated[str, typer.Argument(metavar="SOURCE")],
    dry_run: Annotated[bool, option("Print the plan, and stop.", None, "--dry-run")] = False,
    full: Annotated[
        bool, option("Compare everything, and replace what is lost here.", None, "--full")
    ] = False,
    wait: Annotated[bool, option("Wait for restores.", None, "--wait")] = False,
    partial: Annotated[bool, option("Go without what SOURCE has lost.", None, "--partial")] = False,
    tier: Annotated[Text, option("Bulk (the default) or Standard.", "NAME")] = None,
    max_cost: Annotated[Text, option("The most for this merge (5).", "USD")] = None,
    max_objects: Annotated[Text, option("The most objects to restore (1000).", "N")] = None,
    max_restore: Annotated[Text, option("The most bytes to restore (500GB).", "SIZE")] = None,
    max_monthly_cost: Annotated[Text, option("The most for this month (100).", "USD")] = None,
) -> int:
    """SOURCE is a folder or s3://bucket/prefix, and --archive receives it. Run again, it copies
    only what is new. Over a limit it exits 3. While it waits for restores it exits 4."""
    other = _open_source(source)
    if dry_run:
        _plan(context, other, full)
        return 0
    check_target(other, context.settings.archive)  # before an archive is made there
    target = context.archive(create=True)
    options = {"full": full, "partial": partial, "wait": wait}
    result = merge(
        other, target, context.configuration, **options, note=note, progress=progress_notes()
    )
    erasures = _finish_erasures(context, target)
    if context.settings.json:
        pending = sum(outcome.error is not None for outcome in erasures)
        say_json(vars(result) | {"captures": result.captures, "erasures_pending": pending})
    else:
        _show(result, other.store.location)
        for outcome in erasures:
            for line in outcome.summary().split("\n"):
                say(line)
    if result.waiting:
        raise ColdError(
            f"Waiting for the restore of {plural(result.waiting, 'object')}, which takes up to "
            f"{result.hours:g} hours: run the same command again, or add --wait."
        )
    if (result.lost and not partial) or any(o.error and not o.is_waiting for o in erasures):
        return 1
    return ColdError.exit_code if any(outcome.error for outcome in erasures) else 0
