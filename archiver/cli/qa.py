import csv
import sys
from collections.abc import Iterable
from dataclasses import asdict
from typing import Annotated

from archiver.archive.crawls import find_crawl
from archiver.archive.lookup import Lookup
from archiver.archive.reader import ArchiveReader
from archiver.cli.options import Context, option
from archiver.cli.output import say, say_json, say_table
from archiver.control.qa.findings import KINDS, FirstFindings, Sink
from archiver.control.qa.report import Report, check_crawl
from archiver.control.qa.seeds import SeedReport
from archiver.control.qa.spreadsheet import Spreadsheet, seed_facts
from archiver.display import human_size, plural
from archiver.errors import UsageError
from archiver.files import STDOUT, naming
from archiver.render.programs import find_browser

_MOST_SAMPLE = 1000


def command(
    context: Context,
    collection: Annotated[
        str | None, option("The collection, if there are several.", "NAME")
    ] = None,
    crawl_id: Annotated[str | None, option("The crawl, if not the last.", "ID")] = None,
    as_csv: Annotated[bool, option("Print every finding as CSV.", None, "--csv")] = False,
    limit: Annotated[int | None, option("Rows of each list (20, or 1,000 in JSON).", "N")] = None,
    replay: Annotated[bool, option("Load some pages in a browser too.", None, "--replay")] = False,
    sample: Annotated[int, option("How many pages --replay loads (20).", "N")] = 20,
) -> None:
    """It reads the catalog and the crawl log, and needs no restore. `archiver patch` fetches what
    is missing.
    """
    settings = context.settings
    if as_csv and settings.json:
        raise UsageError("Give --csv or --json, not both")
    if (limit is not None and limit < 0) or not 1 <= sample <= _MOST_SAMPLE:
        raise UsageError(
            f"--limit cannot be negative, and --sample goes from 1 to {_MOST_SAMPLE:,}"
        )
    if replay:
        find_browser(settings.browser)
    archive = context.archive()
    record = find_crawl(archive.store, context.configuration.given.get("collection"), crawl_id)
    most = limit if limit is not None else 1000 if settings.json else 20
    first = FirstFindings(most)
    sheet = Spreadsheet(_say_row) if as_csv else None
    sink: Sink = sheet.add_finding if sheet else first
    report = check_crawl(ArchiveReader(archive), record, sink, sample if replay else 0)
    if replay:
        from archiver.server.replay_check import check_replay

        reader = ArchiveReader(archive, lookup=Lookup(archive, settings))
        for finding in check_replay(reader, settings, report.sample):
            sink(finding)
    kinds = [kind for kind in KINDS if _is_reported(kind, report, replay=replay)]
    if sheet:
        sheet.add_seeds(report.seeds)
    elif settings.json:
        _say_json(report, first, kinds)
    else:
        _say_tables(report, first, kinds, most)


def _is_reported(kind: str, report: Report, *, replay: bool) -> bool:
    if kind in ("appeared", "changed", "vanished"):
        return report.previous is not None
    return replay or kind != "replay_misses"


def _say_json(report: Report, first: FirstFindings, kinds: list[str]) -> None:
    record = report.record
    found = {
        "collection": record.collection,
        "crawl": record.id,
        "outcome": record.outcome,
        "previous": report.previous.id if report.previous else None,
        "seeds": [*map(seed_facts, report.seeds)],
        "elsewhere": asdict(report.elsewhere),
        "replayed": len(report.sample),
        "counts": {kind: first.counts[kind] for kind in kinds},
    }
    for kind in KINDS:
        listed = [{"url": f.url, "detail": f.detail, "pages": f.pages} for f in first.kept[kind]]
        found[kind] = listed if kind in kinds else None
    say_json(found)


def _say_tables(report: Report, first: FirstFindings, kinds: list[str], most: int) -> None:
    record, seeds = report.record, report.seeds
    against = f", against crawl {report.previous.id}" if report.previous else ""
    say(f"Crawl {record.id} of {record.collection}: {record.outcome or 'unfinished'}{against}")
    say()
    say(f"Seeds: {sum(seed.reached for seed in seeds):,} of {len(seeds):,} reached")
    heading = (
        "SEED",
        "REACHED",
        ">PAGES",
        ">BEFORE",
        ">BYTES",
        ">BEFORE",
        "ENDED BY",
        "REDIRECTED TO",
    )
    say_table(heading, map(_seed_cells, seeds[:most]), "  ")
    _say_more(len(seeds) - most)
    for kind in kinds:
        say()
        of = f" ({plural(len(report.sample), 'page')} loaded)" if kind == "replay_misses" else ""
        say(f"{KINDS[kind]}{of}: {first.counts[kind]:,}")
        for finding in first.kept[kind]:
            say(f"  {finding.url}" + (f"  {finding.detail}" if finding.detail else ""))
            for page in finding.pages[:3]:
                say(f"    {'such as' if kind == 'traps' else 'on'} {page}")
        _say_more(first.counts[kind] - most)


def _seed_cells(seed: SeedReport) -> tuple[object, ...]:
    reached = "yes" if seed.reached else f"no ({seed.problem})" if seed.problem else "no"
    pages, size = (seed.before.pages, human_size(seed.before.bytes)) if seed.before else ("-", "-")
    amounts = seed.now.pages, pages, human_size(seed.now.bytes), size
    return seed.url, reached, *amounts, seed.limit or "-", seed.redirected_to or "-"


def _say_more(count: int) -> None:
    if count > 0:
        say(f"  and {count:,} more: raise --limit, or use --csv")


def _say_row(cells: Iterable[object]) -> None:
    with naming(STDOUT):
        csv.writer(sys.stdout).writerow(cells)
