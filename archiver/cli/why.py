from dataclasses import asdict
from typing import Annotated

import typer

from archiver.cli.options import Context
from archiver.cli.output import say, say_json
from archiver.control.why import why
from archiver.display import plural
from archiver.errors import UsageError
from archiver.reasons import sentence_for
from archiver.web.seeds import parse_seed
from archiver.web.urls import normalize

_UNKNOWN = "No finished or running crawl has found a link to it: ask why about a page that has one."


def command(context: Context, url: Annotated[str, typer.Argument(metavar="URL")]) -> None:
    """Captured, queued, or the rule or error that stopped it."""
    problem = None
    try:
        normal = parse_seed(url)
    except UsageError as error:  # the crawl log has such links too
        normal, problem = normalize(url) or url, error
    answer = why(context.archive(), context.settings, normal, url)
    if problem and answer.state == "unknown":
        raise problem
    if context.settings.json:
        say_json(asdict(answer))
        return
    say(f"{answer.url}: {answer.state}" + (f" ({answer.reason})" if answer.reason else ""))
    last = answer.last_capture
    for line in (
        _UNKNOWN if answer.state == "unknown" else sentence_for(answer.reason or ""),
        answer.detail,
        answer.referrer and f"Found on {answer.referrer}",
        answer.crawl and f"In crawl {answer.crawl} of the collection {answer.collection}",
        last
        and f"{plural(answer.captures, 'capture')}; the last at {last['time'][:19]}Z, "
        f"{last['type']} {last['status'] or ''}",
    ):
        if line:
            say(f"  {line}")
