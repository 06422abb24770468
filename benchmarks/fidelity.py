"""Compares a crawl of real sites with wget's, byte for byte, and then crawls them again."""

import argparse
import hashlib
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

from fastwarc.warc import ArchiveIterator as FastIterator
from warcio import ArchiveIterator

from archiver.archive.core import Archive
from archiver.archive.payloads import open_payload
from archiver.capture import Capture
from archiver.catalog.captures import Query
from benchmarks import harness
from benchmarks.harness import ARCHIVER, fast_crawl, measure, scratch

NO_VALIDATORS = 'etag off; if_modified_since off; add_header Last-Modified "";'


def digests_of_wget(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        return {
            unquote(record.rec_headers["WARC-Target-URI"]): hashlib.sha256(
                record.content_stream().read()
            ).hexdigest()
            for record in ArchiveIterator(file)
            if record.rec_type == "response" and record.http_headers.get_statuscode() == "200"
        }


def digests(archive: Archive, rows: list[Capture]) -> dict[str, str]:
    """Of the bytes as they read back, and not as the catalog has them."""
    payloads = ((row, b"".join(open_payload(archive, row).decoded())) for row in rows)
    return {unquote(row.url): hashlib.sha256(data).hexdigest() for row, data in payloads}


def accepted_by_other_tools(folder: Path) -> bool:
    files = [*folder.glob("archive/raw/**/*.warc.gz")]
    checked = subprocess.run([Path(ARCHIVER).with_name("warcio"), "check", *files])
    for path in files:
        with path.open("rb") as file:
            if not all(r.verify_block_digest() for r in FastIterator(file, parse_http=False)):
                return False
    return checked.returncode == 0


def compare(name: str) -> bool:
    with harness.documentation([name]) as (_, seeds), scratch() as folder:
        measure(harness.wget(seeds), folder, codes=(0, 8))
        measure(fast_crawl(seeds), folder)
        archive, theirs = (
            Archive.open(f"{folder}/archive"),
            digests_of_wget(folder / "wget.warc.gz"),
        )
        ours = digests(archive, [row for row in archive.catalog.find(Query()) if row.status == 200])
        wrong = [url for url, digest in theirs.items() if ours.get(url) != digest]
        accepted = accepted_by_other_tools(folder)
    print(f"| {name} | {len(theirs):,} | {len(wrong)} | {len(ours.keys() - theirs)} | {accepted} |")
    for url in wrong[:10]:
        print("  missed or different:", url, file=sys.stderr)
    return accepted and not wrong


def recrawl(name: str, validators: bool) -> bool:
    more = "" if validators else NO_VALIDATORS
    with harness.documentation([name], more) as (_, seeds), scratch() as folder:
        for crawl in "12":
            measure(fast_crawl(seeds, "--crawl-id", crawl), folder)
        archive = Archive.open(f"{folder}/archive")
        first, second = ([*archive.catalog.find(Query(crawl=crawl))] for crawl in "12")
        same = digests(archive, first) == digests(archive, second)
    new = [sum(row.size for row in rows if row.type != "revisit") for rows in (first, second)]
    stored = [sum(row.span_length for row in rows) for rows in (first, second)]
    print(
        f"| {name} | {validators} | {sum(row.status == 304 for row in second):,} "
        f"| {new[1] / new[0]:.3%} | {stored[1] / stored[0]:.1%} | {same} |"
    )
    return same and new[1] <= 0.03 * new[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", nargs="+", choices=harness.SITES, default=[*harness.SITES])
    sites = parser.parse_args().sites
    print("| Site | wget's files | Missed or different | Only ours | warcio and FastWARC accept |")
    results = [compare(name) for name in sites]
    print("\n| Site | Validators | 304s | New payload | New file bytes | Same URLs and bytes |")
    results += [recrawl(name, validators) for name in sites[:2] for validators in (True, False)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
