import base64
import sys
from typing import Annotated

import typer

from archiver.archive.choice import Choice
from archiver.archive.payloads import ColdCaptureError
from archiver.archive.reader import ArchiveReader
from archiver.capture import Capture
from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json
from archiver.errors import ArchiverError, ColdError, MissingError, UsageError
from archiver.files import STDOUT, naming
from archiver.times import parse_time, timestamp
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


def _print_rendering(
    context: Context, reader: ArchiveReader, choice: Choice, screenshot: bool
) -> None:
    def has_it(row: Capture) -> bool:
        return row.screenshot_digest is not None if screenshot else row.rendered

    capture = choice.capture
    rendering = reader.rendering(capture) if has_it(capture) else None
    if rendering is None:
        lack = "has no screenshot" if capture.rendered else "was not rendered"
        message = f"The capture of {capture.url} at {timestamp(capture.time)} {lack}"
        if others := [*filter(has_it, choice.versions)]:
            message += f": try --at {timestamp(others[-1].time)}"
        elif not capture.rendered:
            message += ": `archiver crawl --render always` renders pages"
        raise MissingError(message)
    image = rendering.screenshot or b""
    if context.settings.json and screenshot:
        say_json(capture.to_json() | {"base64": base64.b64encode(image).decode()})
    elif context.settings.json:
        links = [{"url": url, "text": anchor} for url, anchor in rendering.links]
        say_json(capture.to_json() | {"text": rendering.text, "links": links})
    elif screenshot:
        with naming(STDOUT):
            sys.stdout.buffer.write(image)
    else:
        for line in rendering.text.splitlines():
            say(line.expandtabs())


def command(
    context: Context,
    url: Annotated[str, typer.Argument(metavar="URL")],
    at: Annotated[str | None, option("The capture nearest to this time.", "T")] = None,
    raw: Annotated[bool, option("Keep the content coding.", None, "--raw")] = False,
    text: Annotated[bool, option("The text that a browser showed.", None, "--text")] = False,
    screenshot: Annotated[bool, option("Its screenshot, a JPEG.", None, "--screenshot")] = False,
) -> None:
    """The newest capture unless --at is given. It never starts a restore."""
    if raw + text + screenshot > 1:
        raise UsageError("Give only one of --raw, --text and --screenshot")
    url, when = context.url_meant(url), None if at is None else parse_time(at)
    reader = ArchiveReader(context.archive())
    choice = reader.choose(url, when)
    if choice is None:
        raise MissingError(f"There is no capture of {url}: `archiver why URL` may know the reason")
    capture = choice.capture
    try:
        if text or screenshot:
            _print_rendering(context, reader, choice, screenshot)
            return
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
