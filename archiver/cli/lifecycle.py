from dataclasses import asdict
from typing import Annotated

from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json
from archiver.display import plural
from archiver.upkeep.lifecycle import ABORT_DAYS, Rule, lifecycle


def _describe(rule: Rule) -> str:
    place = rule.get("Filter", {}).get("Prefix") or "the whole bucket"
    for move in rule.get("Transitions", []):
        return f"{place} moves to {move['StorageClass']} after {plural(move.get('Days', 0), 'day')}"
    return f"unfinished uploads in {place} are aborted after {ABORT_DAYS} days"


def command(
    context: Context,
    apply: Annotated[bool, option("Install the rules.", None, "--apply")] = False,
    raw: Annotated[bool, option("Freeze time-ordered segments too.", None, "--raw")] = False,
    cold_class: Annotated[str | None, option("The class (DEEP_ARCHIVE).", "CLASS")] = None,
    cold_days: Annotated[str | None, option("Days before the move (3).", "N")] = None,
) -> None:
    """The catalog, sidecars and staging stay hot, and the bucket's other rules are kept."""
    result = lifecycle(context.archive().store, context.settings, raw=raw, apply=apply)
    if context.settings.json:
        say_json(asdict(result))
    else:
        say("Installed:" if result.installed else "With --apply:")
        for rule in result.rules:
            say(f"  {_describe(rule)}")
        for rule in result.dropped:
            say(f"  no longer: {_describe(rule)}")
        if result.others:
            say(f"The bucket keeps {plural(len(result.others), 'other rule')}.")
    for warning in result.warnings:
        note(f"Warning: {warning}")
