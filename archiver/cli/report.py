from typing import Annotated

from archiver.catalog.filters import build_query
from archiver.catalog.sums import Repeat
from archiver.cli import filters
from archiver.cli.options import Context, option
from archiver.cli.output import say, say_json, say_table
from archiver.display import human_size, plural
from archiver.errors import UsageError
from archiver.store.prices import dollars
from archiver.upkeep.report import Sizes, StorageReport, build_report

_MOST = 1000


def _share(part: int, sizes: Sizes) -> str:
    return f"{round(100 * part / sizes.bytes_fetched)}%" if sizes.bytes_fetched else "-"


def _sizes(name: str, sizes: Sizes) -> list[object]:
    savings = (_share(saved, sizes) for saved in (sizes.saved_by_compression, sizes.saved_by_dedup))
    amounts = map(human_size, (sizes.bytes_fetched, sizes.bytes_stored))
    return [name, sizes.captures, *amounts, *savings]


def _section(title: str, heading: list[str], rows: list[list[object]]) -> None:
    if rows:
        say()
        say(title)
        say_table(heading, rows, "  ")


def _repeats(title: str, repeats: list[Repeat]) -> None:
    _section(
        title,
        [">Captures", ">Size", ">Saved", "URL"],
        [[r.captures, human_size(r.size), human_size(r.bytes_saved), r.url] for r in repeats],
    )


def _show(report: StorageReport, top: int) -> None:
    total = report.total
    say(f"{plural(total.captures, 'capture')}, {plural(total.revisits, 'revisit')} among them")
    for name, size in (
        ("Fetched", total.bytes_fetched),
        ("Saved by dedup", total.saved_by_dedup),
        ("Saved by compression", total.saved_by_compression),
        ("Stored", total.bytes_stored),
    ):
        say(f"  {name:<21}{human_size(size):>9}  {_share(size, total):>5}")
    types = [*report.media_types.items()]
    _section(
        "By media type" + (f" (the largest {top} of {len(types)})" if len(types) > top else ""),
        ["Type", ">Captures", ">Fetched", ">Stored", ">Compression", ">Dedup"],
        [_sizes(name, sizes) for name, sizes in types[:top]],
    )
    _repeats("Most repeated", report.most_repeated)
    _repeats("Saved most", report.saved_most)
    _section(
        "Originals with the most dependants",
        [">Revisits", "Captured", "URL"],
        [[d.dependants, d.time.date(), d.url] for d in report.most_dependants],
    )
    _section(
        f"Storage: {dollars(report.usd_per_month)} a month at S3's prices of {report.prices_date}",
        ["Class", ">Objects", ">Size", ">A month"],
        [
            [name, use.objects, human_size(use.bytes), dollars(use.usd_per_month)]
            for name, use in report.storage_classes.items()
        ],
    )
    if saving := report.dense_saving:
        saved = max(0, round(100 - 100 * saving.bytes_dense / saving.bytes_gzip))
        say()
        say(
            f"Dense packs would save about {saved}% of the {human_size(saving.bytes_gzip)} that is "
            f"hot and in gzip, by a sample of {plural(saving.captures_sampled, 'capture')}."
        )


def command(
    context: Context,
    domain: filters.Domain = None,
    in_collection: filters.InCollection = None,
    in_crawl: filters.InCrawl = None,
    start: filters.Start = None,
    end: filters.End = None,
    mime: filters.Mime = None,
    top: Annotated[int, option("The length of each list (10).", "N")] = 10,
    no_sample: Annotated[bool, option("Read no capture.", None, "--no-sample")] = False,
) -> None:
    """For the whole archive, or for the part that the options choose. It reads a small sample of
    hot captures, to say what dense packs would save."""
    if not 0 <= top <= _MOST:
        raise UsageError(f"Bad value {top} for --top: give a number from 0 to {_MOST}")
    query = build_query(None, domain, start, end, None, in_collection, in_crawl, mime)
    report = build_report(context.archive(), context.settings, query, top, sample=not no_sample)
    if context.settings.json:
        say_json(report.to_json())
    elif report.total.captures:
        _show(report, top)
    else:
        say("No capture matches.")
