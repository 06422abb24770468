from dataclasses import asdict
from typing import Annotated

from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json
from archiver.display import human_time, plural
from archiver.upkeep.rearrange.job import rearrange


def command(
    context: Context,
    flush: Annotated[bool, option("Pack all that waits in staging too.", None, "--all")] = False,
    dense: Annotated[bool | None, option("Compress versions together.", None, "--dense")] = None,
    processes: Annotated[str | None, option("Local processes (1).", "N")] = None,
    dask: Annotated[str | None, option("Run on this Dask scheduler.", "ADDRESS")] = None,
) -> int:
    """Large domains get packs of their own, and small ones wait in staging for shared packs. With
    --dense, all wait there for more versions. It is safe beside crawls and readers, and can be
    killed and run again."""
    settings = context.settings
    outcome = rearrange(context.archive(), settings, flush=flush, progress=note)
    if settings.json:
        say_json(asdict(outcome))
    else:
        say(outcome.summary())
        if outcome.in_grace:
            say(
                f"A later run deletes {plural(outcome.in_grace, 'replaced object')}, after a "
                f"grace period of {human_time(settings.grace)}."
            )
        if outcome.cold:
            say(
                f"Passed over {plural(outcome.cold, 'cold segment')}, which no export has restored."
            )
    for problem in outcome.problems:
        note(problem)
    if outcome.problems:
        note("`archiver verify` tells what is damaged, and `archiver reindex` mends the catalog.")
    return int(bool(outcome.problems))
