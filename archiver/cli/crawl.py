import time
from dataclasses import replace
from typing import Annotated

import typer

from archiver.cli.options import Context, option
from archiver.cli.output import note, say, say_json
from archiver.cli.processes import Workers
from archiver.cli.scrapy_settings import check_for_workers, check_scrapy_settings
from archiver.config import values
from archiver.config.scrapy_names import redis_parameters, translate
from archiver.errors import UsageError

_SCOPES = "page|prefix|host|domain|any"


def command(
    context: Context,
    urls: Annotated[list[str] | None, typer.Argument(metavar="[URL]...")] = None,
    seeds: Annotated[
        list[str] | None, option("A list, CSV or .xlsx; - reads stdin.", "FILE")
    ] = None,
    collection: Annotated[str | None, option("The collection (default).", "NAME")] = None,
    crawl_id: Annotated[str | None, option("Start or join this crawl.", "ID")] = None,
    scope: Annotated[str | None, option("How far to go (prefix).", _SCOPES)] = None,
    include: Annotated[list[str] | None, option("Only pages that match.", "RE")] = None,
    exclude: Annotated[list[str] | None, option("No URLs that match.", "RE")] = None,
    delay: Annotated[str | None, option("Between requests to a domain (1).", "SECONDS")] = None,
    per_domain: Annotated[str | None, option("Connections to a domain (1).", "N")] = None,
    workers: Annotated[str | None, option("Processes on this machine (1).", "N")] = None,
    max_pages: Annotated[str | None, option("Pages, not counting embeds.", "N")] = None,
    max_depth: Annotated[str | None, option("Links from a seed.", "N")] = None,
    max_bytes: Annotated[str | None, option("Bytes to fetch, such as 2GB.", "SIZE")] = None,
    max_time: Annotated[str | None, option("Time to run, such as 6h.", "TIME")] = None,
    media_types: Annotated[
        list[str] | None, option("Keep only these, such as text/*.", "TYPES")
    ] = None,
    offsite_embeds: Annotated[
        bool | None,
        option(
            "Fetch embeds from other sites (yes).", None, "--offsite-embeds/--no-offsite-embeds"
        ),
    ] = None,
    render: Annotated[
        str | None, option("Which pages a browser loads (never).", "never|auto|always")
    ] = None,
    resolve: Annotated[
        list[str] | None, option("As in curl; HOST may be *.", "HOST=ADDRESS")
    ] = None,
    contact: Annotated[str | None, option("Your address, for the user agent.", "TEXT")] = None,
    cookies_file: Annotated[str | None, option("A browser's cookies.txt.", "FILE")] = None,
    clean: Annotated[bool, option("Store everything anew.", None, "--clean")] = False,
    restart: Annotated[bool, option("Abandon an unfinished crawl.", None, "--restart")] = False,
    feed: Annotated[bool, option("Stay up for seeds pushed to Redis.", None, "--feed")] = False,
    scrapyd: Annotated[list[str] | None, option("Run on this scrapyd node.", "URL")] = None,
    metrics_port: Annotated[str | None, option("Serve Prometheus metrics.", "PORT")] = None,
) -> int:
    """The same command resumes or joins its unfinished crawl. Ctrl-C stops it with nothing lost."""
    started = time.monotonic()
    check_scrapy_settings(context.scrapy)
    given = translate(context.scrapy) | context.configuration.given
    configuration = replace(context.configuration, given=given)
    settings = configuration.settings_of(configuration.settings.collection)
    check_for_workers(context.scrapy, settings)
    try:
        crawl_id = crawl_id if crawl_id is None else values.name(crawl_id)
    except ValueError as error:
        raise UsageError(f"Bad value {crawl_id!r} for --crawl-id: {error}") from None
    # First of all, so that the processes load Scrapy while the crawl is being set up.
    with Workers(0 if settings.scrapyd else settings.workers, context.scrapy) as local:
        from archiver.cli.progress import Progress
        from archiver.cli.summary import summarise
        from archiver.control.joining import notices
        from archiver.frontier.outcome import check_seeds
        from archiver.frontier.plan import Order
        from archiver.frontier.seed_list import SeedList, read_seed_file
        from archiver.frontier.seeding import typed_seed
        from archiver.frontier.start import start_crawl

        listed = SeedList(tuple(typed_seed(url, settings) for url in urls or ()))
        for name in seeds or ():
            listed += read_seed_file(name)
        order = Order(configuration, listed.urls, crawl_id, clean, restart, feed, seed_list=listed)
        redis = redis_parameters(context.scrapy)
        if settings.scrapyd:
            from archiver.control.scrapyd import check_nodes

            check_nodes(settings, redis)
        start = start_crawl(order, redis)
        if start.admission is None:
            note(f"The crawl {crawl_id} is over.")
            if settings.json:
                say_json({"collection": settings.collection, "crawl": crawl_id, "outcome": "over"})
            return 0
        admission, record = start.admission, start.admission.plan.record
        for notice in notices(start.state, order, admission):
            note(notice)
        if settings.scrapyd:
            from archiver.control.scrapyd import send

            send(admission, redis, lambda job: say_json(job) if settings.json else say(job["text"]))
            return 0
        order = replace(start.order, seeds=tuple(admission.seeds), crawl_id=record.id)
        with Progress(start.state, admission):
            failure = local.run(order)
    if failure:
        raise failure
    check_seeds(start.archive, record)
    summarise(start, admission, time.monotonic() - started)
    return 0
