from archiver.archive.reader import ArchiveReader
from archiver.catalog.filters import build_query
from archiver.cli import filters
from archiver.cli.options import Context
from archiver.cli.output import note, say, say_json
from archiver.display import human_size, plural
from archiver.transfer.dataset.filters import build_filters


def command(
    context: Context,
    url: filters.Url = None,
    domain: filters.Domain = None,
    start: filters.Start = None,
    end: filters.End = None,
    match: filters.Match = None,
    in_collection: filters.InCollection = None,
    in_crawl: filters.InCrawl = None,
    mime: filters.Mime = None,
    domains: filters.Domains = None,
    status: filters.Status = None,
    latest: filters.Latest = False,
    language: filters.Language = None,
    words: filters.Words = None,
    skip_opt_outs: filters.SkipOptOuts = False,
    unique: filters.Unique = None,
    since: filters.Since = None,
) -> None:
    """Each line has the time, status, record type, media type, size, URL and title."""
    query = build_query(
        url, domain, start, end, match, in_collection, in_crawl, mime, context.url_meant
    )
    chosen = build_filters(
        domains=domains,
        status=status,
        latest=latest,
        language=language,
        words=words,
        skip_opt_outs=skip_opt_outs,
        unique=unique,
        since=since,
        matcher=lambda words: filters.matcher(context, words),
    )
    as_json, found = context.settings.json, False
    # Whoever keeps the archive must be able to see what a block hides.
    reader = ArchiveReader.for_keeper(context.archive())
    listing = None
    if chosen:
        from archiver.transfer.dataset.listing import Listing  # a plain listing starts sooner

        listing = Listing(reader, query, chosen)
    if as_json:
        for capture in listing or reader.find(query):
            found = True
            say_json(capture.to_json())
    else:
        for row in listing or reader.briefs(query):
            found = True
            say(
                f"{row.time:%Y-%m-%dT%H:%M:%SZ}  {row.status or '-':<3}  {row.type:<8}  "
                f"{row.mime or '-':<16}  {human_size(row.size):>7}  {row.url}"
                + (f"  {row.title}" if row.title else "")
            )
    if not found:
        note("No capture matches.")
    if listing and listing.opt_outs_unknown:
        note(f"Left out {plural(listing.opt_outs_unknown, 'capture')} with unknown opt-outs.")
    if listing and since:
        note(f"Next cursor: {listing.cursor}")
