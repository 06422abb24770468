from dataclasses import asdict

from archiver.cli.options import Context
from archiver.cli.output import say, say_json
from archiver.cli.verify import progress_notes
from archiver.display import plural
from archiver.upkeep.reindex.job import Reindexed, reindex


def _show(result: Reindexed) -> None:
    if result.set_aside:
        say(f"The catalog could not be read. It is kept in {result.set_aside}")
    changes = [
        f"{verb} {plural(count, noun)}"
        for verb, count, noun in (
            ("added", result.rows_added, "row"),
            ("corrected", result.rows_corrected, "row"),
            ("removed", result.duplicates_removed, "duplicate"),
            ("rebuilt", result.sidecars_rebuilt, "sidecar"),
        )
        if count
    ]
    say(
        f"The catalog has {plural(result.captures, 'capture')} in "
        f"{plural(result.objects, 'object')}: {', '.join(changes) or 'nothing had to change'}."
    )
    say("The URL history and the digests are rebuilt.")
    if result.erased_records:
        say(
            f"Found {plural(result.erased_records, 'erased record')}, which stay hidden: "
            "`archiver erase --resume` or the next tick removes them."
        )
    if result.uncommitted_objects:
        say(f"Left {plural(result.uncommitted_objects, 'uncommitted segment')} to the writer.")
    if result.missing_objects:
        say(
            f"Kept the rows of {plural(result.missing_objects, 'missing object')}: "
            "`archiver verify` counts the loss."
        )
    for unread in result.unread:
        say(
            f"{unread.object} has no usable sidecar and {unread.reason}. "
            f"Kept {plural(unread.rows_kept, 'row')} of it."
        )
        if unread.command:
            say(f"  Restore it, and reindex again: {unread.command}")


def command(context: Context) -> int:
    """It reads sidecars, and a hot object whose sidecar is gone. It drops no record's row."""
    result = reindex(context.archive(), context.configuration, progress_notes())
    if context.settings.json:
        say_json(asdict(result))
    else:
        _show(result)
    return 1 if result.unread else 0
