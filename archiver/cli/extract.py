from typing import Annotated

from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json


def command(
    context: Context,
    processes: Annotated[str | None, option("Local processes to use.", "N")] = None,
    dask: Annotated[str | None, option("Run on this Dask scheduler.", "ADDRESS")] = None,
) -> int:
    """Each distinct HTML payload is read once. It never starts a restore."""
    from archiver.search.extract import extract

    outcome = extract(context.archive(), context.settings)
    for cause in sorted(set(outcome.damaged.values()))[:10]:
        note(cause)
    if context.settings.json:
        counts = {"cold": len(outcome.cold), "damaged": len(outcome.damaged)}
        say_json({"extracted": outcome.extracted, **counts})
    else:
        say(outcome.summary())
    return 1 if outcome.damaged else 0
