import base64
import sys
from typing import Annotated

import typer

from archiver.archive.payloads import ColdCaptureError
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.cli.options import Context, option
from archiver.cli.output import note, say_json
from archiver.errors import ArchiverError, ColdError, MissingError
from archiver.files import STDOUT, naming
from archiver.times import parse_time
from archiver.web.coding import DecodeError


def _way_out(context: Context, capture: Capture) -> str:
    from archiver.store.prices import dollars
    from archiver.transfer.export.command import export_command, query_of
    from archiver.transfer.export.plan import make_plan

    plan = make_plan(context.archive(), context.settings, query_of(capture))
    line = export_command(context.settings.archive, capture)
    if plan.pending and not plan.restores:
        return f"Its restore is under way, and takes up to {plan.hours:g} hours. Then:\n  {line}"
    return f"This restores it for {dollars(plan.cost_usd)}, within {plan.hours:g} hours:\n  {line}"


def command(
    context: Context,
    url: Annotated[str, typer.Argument(metavar="URL")],
    at: Annotated[str | None, option("The capture nearest to this time.", "T")] = None,
    raw: Annotated[bool, option("Keep the content coding.", None, "--raw")] = False,
) -> None:
    """The newest capture unless --at is given. It never starts a restore."""
    url, when = context.url_meant(url), None if at is None else parse_time(at)
    reader = ArchiveReader(context.archive())
    choice = reader.choose(url, when)
    if choice is None:
        raise MissingError(f"There is no capture of {url}: `archiver why URL` may know the reason")
    capture = choice.capture
    try:
        payload = reader.open(capture)
    except ColdCaptureError as error:
        raise ColdError(f"{error}. {_way_out(context, capture)}") from None
    if capture.url != url:
        note(f"This is the capture of {capture.url}")
    if capture.truncated:
        note(f"This capture is truncated ({capture.truncated}).")
    if payload.is_part:
        note("This capture is only a part of the file (status 206).")
    if capture.location:
        note(f"This capture is a redirect to {capture.location}")
    chunks = payload.raw() if raw else payload.decoded()
    try:
        if context.settings.json:
            say_json(capture.to_json() | {"base64": base64.b64encode(b"".join(chunks)).decode()})
        else:
            with naming(STDOUT):
                sys.stdout.buffer.writelines(chunks)
    except DecodeError as error:
        raise ArchiverError(
            f"The server's content coding is broken ({error}): --raw gives the bytes as sent"
        ) from None
