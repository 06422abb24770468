import time
from typing import Annotated

import typer

from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json
from archiver.cli.processes import Workers
from archiver.config import values
from archiver.display import plural
from archiver.errors import UsageError
from archiver.reasons import Reason


def command(
    context: Context,
    urls: Annotated[list[str] | None, typer.Argument(metavar="[URL]...")] = None,
    collection: Annotated[str | None, option("The collection (default).", "NAME")] = None,
    crawl_id: Annotated[str | None, option("The crawl, if not the last.", "ID")] = None,
    reason: Annotated[
        list[str] | None, option("Also what was left out for this, such as max-pages.", "REASON")
    ] = None,
    delay: Annotated[str | None, option("Between requests to a domain.", "SECONDS")] = None,
    workers: Annotated[str | None, option("Processes on this machine (1).", "N")] = None,
    cookies_file: Annotated[str | None, option("A browser's cookies.txt.", "FILE")] = None,
) -> None:
    """With no URL, it fetches the crawl's gaps. It follows on from them under the crawl's scope and
    settings, and the captures count as that crawl's. The same command resumes it.
    """
    started, reasons = time.monotonic(), reason or []
    _check(urls, reasons)
    with Workers(context.settings.workers, {}) as local:
        from archiver.cli.progress import Progress
        from archiver.cli.summary import summarise
        from archiver.control.patch import start_patch
        from archiver.frontier.plan import Order

        order = Order(context.configuration, crawl_id=crawl_id)
        patch, start = start_patch(order, urls or [], reasons)
        record = patch.record
        if start is None or start.admission is None:
            if context.settings.json:
                say_json({"collection": record.collection, "crawl": record.id, "outcome": "whole"})
            else:
                say(f"The crawl {record.id} of {record.collection} has nothing to patch.")
            return
        verb = "Resuming the patch of" if patch.resumed else "Patching"
        note(f"{verb} crawl {record.id}: {plural(patch.urls, 'URL')}")
        with Progress(start.state, start.admission, announce=False):
            failure = local.run(start.order)
    if failure:
        raise failure
    summarise(start, start.admission, time.monotonic() - started)


def _check(urls: list[str] | None, reasons: list[str]) -> None:
    if urls and reasons:
        raise UsageError("Give URLs or --reason, not both")
    known = [reason.value for reason in Reason]
    for name in reasons:
        if name not in known:
            raise UsageError(f"There is no reason {name!r}{values.nearest(name, known)}")
