import re
from dataclasses import asdict
from typing import Annotated, Any

from archiver.cli.options import Context, option
from archiver.cli.output import say, say_json
from archiver.config import values
from archiver.control import estimate as sizes
from archiver.display import human_size
from archiver.errors import UsageError

_WORDS = {"k": "e3", "m": "e6", "million": "e6", "b": "e9", "g": "e9", "billion": "e9"}


def _pages(text: str) -> int:
    digits = re.sub(r"[,_ ]", "", text.lower())
    return values.count(re.sub(r"[a-z]+$", lambda word: _WORDS.get(word[0], word[0]), digits))


def _parse(flag: str, parse: values.Parser, text: str) -> Any:
    try:
        return values.at_most(1e18, values.positive(parse))(text)
    except ValueError as error:
        raise UsageError(f"Bad value {text!r} for {flag}: {error}") from None


def command(
    context: Context,
    pages: Annotated[str, option("Pages to fetch, such as 5e9 or 20M.", "N")] = "1M",
    page_size: Annotated[str, option("Bytes a page (2MB).", "SIZE")] = "2MB",
    page_time: Annotated[str, option("Time to fetch one (60ms).", "TIME")] = "60ms",
    days: Annotated[str, option("Days to do it in (1).", "N")] = "1",
    cores: Annotated[str, option("Cores a server (16).", "N")] = "16",
) -> None:
    """Storage is before compression and dedup; `archiver report` shows what they save."""
    count, server = _parse("--pages", _pages, pages), _parse("--cores", values.count, cores)
    size = _parse("--page-size", values.size, page_size)
    seconds = _parse("--page-time", values.duration, page_time)
    period = _parse("--days", values.number, days)
    found = sizes.estimate(count, size, seconds, period, server)
    if context.settings.json:
        say_json(asdict(found))
        return
    say(f"{count:,} pages of {human_size(size)} in {period:g} day{'s' * (period != 1)}")
    rates = f"{sizes.RESPONSES_A_SECOND:,} responses or {human_size(sizes.BYTES_A_SECOND)} a second"
    for name, value in (
        ("Pages a second", f"{found.pages_per_second:,.1f}"),
        ("Storage", human_size(found.storage_bytes)),
        ("Bandwidth", f"{human_size(found.bytes_per_second)}/s"),
        ("Serial fetchers", f"{found.serial_fetchers:,} at {seconds * 1000:g} ms a page"),
        ("", f"With scrapy-archiver, measured at {rates} for a worker"),
        ("Workers", f"{found.workers:,}, limited by {found.workers_limited_by}"),
        ("Servers", f"{found.servers:,} with {server} cores and 10 Gbit/s"),
        ("Seen set", f"{human_size(found.seen_bytes)} of Redis at {sizes.SEEN_BYTES} B a URL"),
        ("Queue", f"up to {human_size(found.queue_bytes)} at {sizes.QUEUED_BYTES} B a URL"),
        ("History", f"{human_size(found.history_bytes)} at {sizes.HISTORY_BYTES} B a URL"),
    ):
        say(f"  {name:<17}{value}" if name else value)
