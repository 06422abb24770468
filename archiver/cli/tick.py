from dataclasses import asdict

from archiver.cli.options import Context
from archiver.cli.output import note, say, say_json
from archiver.control.tick import Tick


def command(context: Context) -> int:
    """It prints nothing when nothing is due, and several may run at once."""
    archive = context.archive(create=bool(context.configuration.collections))
    failed = False
    for event in Tick(archive, context.configuration).run():
        failed |= event.failed
        if context.settings.json:
            say_json(asdict(event))
            continue
        for line in f"{event.job}: {event.text}".split("\n"):
            (note if event.failed else say)(line)
    return int(failed)
