"""Measures `export --unique near` on a labelled set, and its memory at two sizes.

The labels come from how the set is made. Every HTML page of the nine manuals is a distinct page,
except that a translated one is taken in a single language, since many translations are copies.
Some pages are then copied with a date line or a print wrapper. Whatever `--unique exact` removes
counts on neither side.
"""

import argparse
import json
import random
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import islice
from pathlib import Path

from archiver.archive.core import Archive
from benchmarks.harness import ARCHIVER, SITES, measure, scratch
from tests.support.archives import Page, add_segment

TRANSLATED = ("apache2-doc", "debian-handbook")  # a folder for each language
DATE_LINES = [
    "Last updated on {day:%B %d, %Y}.",
    "Generated {day:%Y-%m-%d} at {hour}:{minute} UTC in 0.{minute} seconds",
    "Stand: {day:%d.%m.%Y}",
    "This page was last edited on {day:%A, %d %B %Y}, at {hour}:{minute}.",
    "&#26368;&#32066;&#26356;&#26032; {day:%Y}&#24180;{day:%m}&#26376;{day:%d}&#26085;",
]
WRAPPERS = [  # the title, and what comes before and after the page
    ("Print: {}", "Printer-friendly version", "Printed from {url}. All rights reserved."),
    ("{} (print view)", "Print this page or go back to the normal view", "Source: {url}"),
    (
        "Print",
        "You are reading the print version of this article.",
        "This copy is for your personal use only. To order copies for your colleagues or "
        "customers, write to the publisher. The address of this page is {url}",
    ),
]
KINDS = ("date-added", "date-changed", "print")


def manual_pages(name: str, chance: random.Random) -> list[Path]:
    root = Path(SITES[name][0])
    if not root.is_dir():
        sys.exit(f"This benchmark needs Debian's {name}: run `make benchmark-setup`")
    forms = defaultdict(list)
    for path in sorted(filter(Path.is_file, root.rglob("*.html"))):
        parts = path.relative_to(root).parts
        forms[parts[1:] if name in TRANSLATED else parts].append(path)
    return [chance.choice(paths) for paths in forms.values()]


def with_date(html: str, line: str, place: int, chance: random.Random) -> str:
    """After the first heading or paragraph, or after the last."""
    day = date(2020, 1, 1) + timedelta(chance.randrange(2000))
    line = line.format(day=day, hour=chance.randrange(24), minute=chance.randrange(10, 60))
    ends = [found.end() for found in re.finditer(r"</(?:h1|h2|p)>", html, re.I)] or [len(html)]
    return f"{html[: ends[place]]}<p>{line}</p>{html[ends[place] :]}"


def for_print(html: str, url: str, chance: random.Random) -> str:
    title, before, after = chance.choice(WRAPPERS)
    html = re.sub(r"(?is)(?<=<title>).*?(?=</title>)", lambda m: title.format(m[0]), html, count=1)
    html = re.sub(r"(?i)<body[^>]*>", lambda m: f"{m[0]}<p>{before}</p>", html, count=1)
    return re.sub(
        r"(?i)</body>|\Z", lambda m: f"<p>{after.format(url=url)}</p>{m[0]}", html, count=1
    )


def labelled(names: list[str], seed: int, copies: list[Page]) -> Iterator[Page]:
    """The distinct pages. A copy of one in four goes to `copies`, with its kind as its query."""
    chance = random.Random(seed)
    for name in names:
        for path in manual_pages(name, chance):
            url = f"http://{name.replace('.', '-')}.test/{path.relative_to(SITES[name][0])}"
            html = path.read_bytes().decode("latin-1")  # which keeps the bytes as they are
            if chance.random() < 0.25:
                kind = chance.choice(KINDS)
                line, place = chance.choice(DATE_LINES), chance.choice((0, -1))
                if kind == "print":
                    copy = for_print(html, url, chance)
                else:
                    copy = with_date(html, line, place, chance)
                if kind == "date-changed":
                    html = with_date(html, line, place, chance)
                copies.append(Page(f"{url}?{kind}", copy.encode("latin-1")))
            yield Page(url, html.encode("latin-1"))


def fill(folder: Path, *groups: Iterable[Page]) -> None:
    archive = Archive.open(f"{folder}/archive", create=True)
    for pages in map(iter, groups):
        while some := [*islice(pages, 5000)]:
            add_segment(archive, some)
    measure([ARCHIVER, "extract"], folder)


def kept(folder: Path, unique: str) -> set[str]:
    measure([ARCHIVER, "export", "--unique", unique, "-o", "out.jsonl"], folder)
    with (folder / "out.jsonl").open() as file:
        return {json.loads(line)["url"] for line in file}


def label_of(url: str) -> str:
    return url.partition("?")[2] or "distinct"


def accuracy(names: list[str], seed: int) -> bool:
    with scratch() as folder:
        copies: list[Page] = []
        fill(folder, labelled(names, seed, copies), copies)
        exact, near = kept(folder, "exact"), kept(folder, "near")
    pages, removed = Counter(map(label_of, exact)), Counter(map(label_of, exact - near))
    print("| Label | Pages | Removed |\n|---|---|---|")
    for label in (*KINDS, "distinct"):
        share = removed[label] / pages[label]
        print(f"| {label} | {pages[label]:,} | {removed[label]:,} ({share:.2%}) |")
    wrong = Counter(url.split("/")[2] for url in exact - near if label_of(url) == "distinct")
    print("Distinct pages removed:", dict(wrong.most_common()))
    enough = all(removed[kind] >= 0.95 * pages[kind] for kind in KINDS)
    return enough and removed["distinct"] < 0.01 * pages["distinct"]


def generated(count: int) -> Iterator[Page]:
    """Pages of 200 words. Every fifth repeats the one before, with a date line."""
    chance = random.Random(1)
    words, html = [chance.randbytes(3).hex() for _ in range(20_000)], ""
    for number in range(count):
        if number % 5 == 4:
            html = with_date(html, DATE_LINES[0], 0, chance)
        else:
            html = "".join(f"<p>{' '.join(chance.choices(words, k=40))}</p>" for _ in range(5))
        yield Page(f"http://site{number % 100}.test/{number}", html.encode())


def memory(count: int) -> None:
    print("| Pages | Kept | CPU seconds | Peak memory |\n|---|---|---|---|")
    for size in (count, 10 * count):
        with scratch() as folder:
            fill(folder, generated(size))
            run = measure([ARCHIVER, "export", "--unique", "near", "-o", "out.jsonl"], folder)
            with (folder / "out.jsonl").open("rb") as file:
                rows = sum(1 for _ in file)
        print(f"| {size:,} | {rows:,} | {run.cpu:.1f} | {run.memory / 1e6:.0f} MB |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", nargs="+", choices=SITES, default=[*SITES])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--memory", type=int, metavar="N", help="N and 10 N generated pages instead"
    )
    options = parser.parse_args()
    if options.memory:
        memory(options.memory)
    else:
        sys.exit(not accuracy(options.sites, options.seed))


if __name__ == "__main__":
    main()
