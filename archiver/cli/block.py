from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from archiver.archive import blocks as stored
from archiver.archive.blocks import Blocks, check_pattern, compile_pattern
from archiver.cli import output
from archiver.cli.options import Context, option
from archiver.cli.output import say, say_json, say_table
from archiver.display import plural
from archiver.errors import ArchiverError, UsageError

if TYPE_CHECKING:
    from archiver.archive.core import Archive

_MOST_NAMED = 50


def _copies(archive: "Archive", pattern: str, hide_them: bool) -> list[str]:
    from archiver.archive.copies import MOST_HIDDEN, visible_copies

    try:
        urls = visible_copies(archive, pattern)
    except ArchiverError as error:
        message = f"The block is in force, but its copies could not be looked for. {error}"
        if hide_them:
            raise ArchiverError(message) from None
        output.note(message)
        return []
    if hide_them and len(urls) > MOST_HIDDEN:
        raise UsageError(
            f"The block is in force, but --copies hides at most {MOST_HIDDEN:,} addresses, and "
            f"there are {len(urls):,}. Leave it out to see them, and block them by patterns."
        )
    if hide_them and urls:
        stored.hide_copies(archive.store, pattern, urls)
    return urls


def _name_copies(urls: list[str], hidden: bool) -> None:
    say("Also hidden, for the same content:" if hidden else "The same content is still shown at:")
    for url in urls[:_MOST_NAMED]:
        say(f"  {url}")
    if len(urls) > _MOST_NAMED:
        say(f"  and {len(urls) - _MOST_NAMED:,} more, which --json lists")
    if not hidden:
        say("To hide these too, run the command again with --copies.")


def command(
    context: Context,
    pattern: Annotated[str | None, typer.Argument(metavar="[PATTERN]")] = None,
    hide: Annotated[bool, option("Also withhold what was captured.", None, "--hide")] = False,
    copies: Annotated[
        bool, option("Hide, or lift, other addresses with that content too.", None, "--copies")
    ] = False,
    note: Annotated[str | None, option("Who asked, and why.", "TEXT")] = None,
    listing: Annotated[bool, option("Show the blocks.", None, "--list")] = False,
    lift: Annotated[bool, option("Lift the block on PATTERN.", None, "--lift")] = False,
) -> None:
    """PATTERN is a host (with its subdomains), the start of a URL (where * stands for anything),
    or else a regular expression. Running crawls obey within seconds. Nothing is deleted.
    """
    if copies and not (hide or lift):
        raise UsageError("--copies goes with --hide or --lift")
    if pattern is None and (lift or hide):
        raise UsageError("Name the pattern: `archiver block --list` shows those in force")
    if pattern is not None and not lift:
        check_pattern(pattern)
    archive = context.archive(create=pattern is not None and not lift)
    store, same = archive.store, []
    if pattern is not None and lift:
        stored.lift_block(store, pattern, with_copies=copies)
    elif pattern is not None:
        stored.add_block(store, pattern, hide=hide, note=note)
        same = _copies(archive, pattern, copies) if hide else []
    blocks = Blocks.load(store).entries
    if context.settings.json:
        named = {pattern: {"copies": same}} if same else {}
        say_json([asdict(block) | named.get(block.pattern, {}) for block in blocks])
        return
    if pattern is not None and not listing:
        done = "No longer blocked" if lift else "Blocked and hidden" if hide else "Blocked"
        say(f"{done}: {compile_pattern(pattern)[1]}")
    elif blocks:
        rows = ((b.pattern, "yes" if b.hide else "no", b.since[:10], b.note or "") for b in blocks)
        say_table(("PATTERN", "HIDDEN", "SINCE", "NOTE"), rows)
    else:
        say("Nothing is blocked.")
    if same:
        _name_copies(same, copies)
    if pattern is not None and lift and (left := stored.copies_of(blocks, pattern)):
        say(f"Its copies stay hidden, by {plural(len(left), 'block')}. --copies lifts those too.")
