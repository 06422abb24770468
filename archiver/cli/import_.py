from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json
from archiver.display import plural
from archiver.transfer.importing.history import HistoryFeeder
from archiver.transfer.importing.job import import_files
from archiver.transfer.importing.sources import check_source


def command(
    context: Context,
    files: Annotated[list[str], typer.Argument(metavar="FILE...")],
    collection: Annotated[
        str | None, option("The collection of the captures (imported).", "NAME")
    ] = None,
) -> int:
    """Records are copied unchanged and only once. A damaged file gives up its whole records."""
    paths = [Path(file).expanduser() for file in files]
    for path in paths:
        check_source(path)
    archive = context.archive(create=True)
    with closing(HistoryFeeder(archive, context.configuration, note)) as history:
        result = import_files(archive, context.settings, paths, collection, note, history.add)
    if context.settings.json:
        damage = [
            {"file": d.source, "offset": d.offset, "problem": d.problem} for d in result.damage
        ]
        say_json(vars(result) | {"captures": result.captures, "damage": damage})
    else:
        revisits, others = result.added["revisit"], result.added.total() - result.captures
        say(
            f"Imported {plural(result.captures, 'capture')}"
            + (f" ({plural(revisits, 'revisit')})" if revisits else "")
            + (f" and {plural(others, 'other record')}" if others else "")
            + f" from {plural(result.files, 'file')}."
        )
        if result.already_held:
            say(f"The archive already held {plural(result.already_held, 'capture')}.")
        if result.erased:
            say(f"Left out {plural(result.erased, 'capture')} that this archive has erased.")
        if result.damaged_spots:
            say(
                f"Skipped {plural(result.damaged_spots, 'damaged spot')}. Importing a whole copy "
                "later adds only what is missing."
            )
    return 1 if result.damaged_spots else 0
