from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict

from archiver.cli.options import Context
from archiver.cli.output import note, say, say_json
from archiver.control.tick import Event, Tick
from archiver.signals import StopSignals


def _report(events: Iterable[Event], as_json: bool) -> bool:
    """True if any of them is a failure."""
    failed = False
    for event in events:
        failed = failed or event.failed
        if as_json:
            say_json(asdict(event))
            continue
        for line in f"{event.job}: {event.text}".split("\n"):
            (note if event.failed else say)(line)
    return failed


def command(context: Context) -> int:
    """It prints nothing when nothing is due, and several may run at once."""
    archive = context.archive(create=bool(context.configuration.collections))
    tick, as_json = Tick(archive, context.configuration), context.settings.json
    with closing(StopSignals(tick.stop)) as is_stopped:
        failed = _report(tick.crawls(), as_json)
    if not is_stopped() and _report(tick.upkeep(), as_json):
        failed = True
    return 1 if failed else 0
