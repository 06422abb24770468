from dataclasses import asdict
from typing import Annotated

import typer

from archiver.archive.blocks import Blocks, add_block, check_pattern, compile_pattern, lift_block
from archiver.cli.options import Context, option
from archiver.cli.output import say, say_json, say_table
from archiver.errors import UsageError


def command(
    context: Context,
    pattern: Annotated[str | None, typer.Argument(metavar="[PATTERN]")] = None,
    hide: Annotated[bool, option("Also withhold what was captured.", None, "--hide")] = False,
    note: Annotated[str | None, option("Who asked, and why.", "TEXT")] = None,
    listing: Annotated[bool, option("Show the blocks.", None, "--list")] = False,
    lift: Annotated[bool, option("Lift the block on PATTERN.", None, "--lift")] = False,
) -> None:
    """PATTERN is a host (with its subdomains), the start of a URL (where * stands for anything),
    or else a regular expression. Running crawls obey within seconds. Nothing is deleted.
    """
    if pattern is None and (lift or hide):
        raise UsageError("Name the pattern: `archiver block --list` shows those in force")
    if pattern is not None and not lift:
        check_pattern(pattern)
    store = context.archive(create=pattern is not None and not lift).store
    if pattern is not None and lift:
        lift_block(store, pattern)
    elif pattern is not None:
        add_block(store, pattern, hide=hide, note=note)
    blocks = Blocks.load(store).entries
    if context.settings.json:
        say_json([asdict(block) for block in blocks])
    elif pattern is not None and not listing:
        done = "No longer blocked" if lift else "Blocked and hidden" if hide else "Blocked"
        say(f"{done}: {compile_pattern(pattern)[1]}")
    elif blocks:
        rows = ((b.pattern, "yes" if b.hide else "no", b.since[:10], b.note or "") for b in blocks)
        say_table(("PATTERN", "HIDDEN", "SINCE", "NOTE"), rows)
    else:
        say("Nothing is blocked.")
