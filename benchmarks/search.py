"""Measures search: on Debian's manuals, and on a large archive of generated documents.

`manuals` crawls the nine manuals, times `extract` and the first search, and then seeks phrases that
another parser took from the pages. `generated` times the building of an index, and queries.
With `--keep`, the crawled or generated archive is made once, and later runs repeat only the rest.
"""

import argparse
import hashlib
import json
import os
import random
import re
import shutil
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import count, cycle, islice
from pathlib import Path

import numpy
from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

import archiver
from archiver.archive.core import Archive
from archiver.capture import Capture
from archiver.catalog.text import TextRow
from archiver.web.urls import surt_of
from benchmarks import harness
from benchmarks.harness import ARCHIVER, fast_crawl, measure, scratch

PHRASES = 200
LANGUAGE_FOLDER = re.compile(r":\d+/([a-z]{2}(?:-[a-zA-Z]{2})?)/")
UNSPACED = re.compile("[\u3040-\u30ff\u4e00-\u9fff]{8,}")
BLOCKS = "p, div, li, dd, dt, td, th, pre, h1, h2, h3, h4, h5, h6, br, tr, option, caption"


def build_index(folder: Path) -> harness.Run:
    os.environ["ARCHIVER_SEARCH_FOLDER"] = str(folder / "index")
    return measure([ARCHIVER, "search", "anything"], folder)


def index_size(folder: Path) -> int:
    return sum(path.stat().st_size for path in (folder / "index").rglob("*") if path.is_file())


def phrase_of(html: str, chance: random.Random, translated: bool) -> str | None:
    """Six words in a row of any block, menus included, or eight characters of Chinese or Japanese.

    Translations are partly in English, so there it takes only lines with letters beyond ASCII.
    """
    tree = LexborHTMLParser(html)
    tree.strip_tags(["script", "style", "noscript", "select", "textarea", "svg"])
    for block in tree.css(BLOCKS):
        block.insert_before("\x1e")
        block.insert_after("\x1e")
    lines = tree.body.text().split("\x1e") if tree.body else []
    if translated:
        lines = [line for line in lines if any(c.isalpha() and not c.isascii() for c in line)]
    phrases = []
    for line in lines:
        phrases += [
            run[at : at + 8] for run in UNSPACED.findall(line) for at in range(len(run) - 7)
        ]
        words = re.sub('["“”„«»「」『』]', " ", line).split()
        phrases += [" ".join(words[at : at + 6]) for at in range(len(words) - 5)]
    phrases = [phrase for phrase in phrases if sum(map(str.isalpha, phrase)) >= 8]
    return chance.choice(phrases) if phrases else None


def draw_phrases(reader: archiver.Reader, seed: int) -> Iterator[tuple[str, str, str]]:
    """A language, a URL and a phrase, from each language of each manual in turn."""
    chance, groups = random.Random(seed), defaultdict(list)
    for capture in reader.captures(mime="text/html"):
        if capture.status == 200:
            folder = LANGUAGE_FOLDER.search(capture.url)
            groups[capture.domain, folder[1] if folder else ""].append(capture)
    for (_, language), captures in cycle(sorted(groups.items())):
        for attempt in range(20):
            capture = chance.choice(captures)
            html = html_to_unicode(None, reader.read(capture))[1]
            # Indonesian has no such letters, and some folders have no translated page.
            translated = language[:2] not in ("", "en") and attempt < 10
            if phrase := phrase_of(html, chance, translated):
                yield language, capture.url, phrase
                break


def rank_of(reader: archiver.Reader, url: str, phrase: str) -> int | None:
    for number in range(1, 101):
        urls = [hit.url for hit in reader.search(f'"{phrase}"', limit=100, page=number)]
        if url in urls:
            return 100 * (number - 1) + urls.index(url) + 1
        if len(urls) < 100:
            break
    return None


def find_phrases(folder: Path, seed: int) -> bool:
    reader, ranks, languages = archiver.open_archive(folder / "archive"), [], set()
    for language, url, phrase in islice(draw_phrases(reader, seed), PHRASES):
        ranks.append(rank := rank_of(reader, url, phrase))
        languages.add(language[:2] or "en")
        if rank is None:
            print(f"  not found: {phrase!r} in {url}", file=sys.stderr)
    found = [rank for rank in ranks if rank]
    print(
        f"Phrases that find their page: {len(found)} of {len(ranks)}, in {len(languages)} "
        f"languages; {sum(rank <= 20 for rank in found)} among the first 20 results"
    )
    return len(found) == PHRASES


def manuals(folder: Path, options: argparse.Namespace) -> bool:
    kept = Path(options.keep, "manuals") if options.keep else folder
    if not (kept / "crawled").exists():
        kept.mkdir(parents=True, exist_ok=True)
        with harness.documentation([*harness.SITES]) as (_, seeds):
            measure(fast_crawl(seeds), kept)
        (kept / "crawled").touch()
    if options.keep:  # `extract` writes to it
        shutil.copytree(kept / "archive", folder / "archive")
    extracting, indexing = measure([ARCHIVER, "extract"], folder), build_index(folder)
    sums = "SELECT count(*) AS texts, sum(octet_length(text)) AS bytes FROM text"
    (held,) = archiver.open_archive(folder / "archive").sql(sums).to_pylist()
    alone, together = (held["texts"] / cpu for cpu in (indexing.cpu, indexing.cpu + extracting.cpu))
    print(f"{held['texts']:,} texts, with {held['bytes'] / 1e6:.0f} MB of main text")
    print(f"Indexing: {alone:,.0f} a CPU second, to {index_size(folder) / 1e6:.0f} MB")
    print(f"Extracting: {held['texts'] / extracting.cpu:,.0f} a CPU second")
    print(f"Extracting and indexing: {together:,.0f} a CPU second")
    return all([find_phrases(folder, options.seed), alone >= 1000, together >= 400])


class Documents:
    """The word of rank n has a share of 1/n, as in a language, and so has the site of rank n."""

    def __init__(self, seed: int, mean_words: int) -> None:
        self._chance, self._mean_words = numpy.random.default_rng(seed), mean_words
        syllables = [first + second for first in "bdfghklmnprstvwz" for second in "aeiou"]
        self._words = numpy.array(
            [
                "".join(syllables[rank // 80**place % 80] for place in range(1 + (rank >= 80) * 2))
                for rank in range(500_000)
            ],
            object,
        )

    def _ranks(self, most: int, how_many: int) -> numpy.ndarray:
        return ((most + 1) ** self._chance.random(how_many)).astype(int) - 1

    def words(self) -> list[str]:
        length = 20 + int(self._chance.exponential(self._mean_words - 20))
        return self._words[self._ranks(len(self._words), length)].tolist()

    def site(self) -> str:
        return f"site{self._ranks(10_000, 1)[0]}.example"


def generate(folder: Path, options: argparse.Namespace) -> list[tuple[str, list[str]]]:
    """Writes only the tables. A tenth of the pages are captured again, and a fiftieth have a copy.

    Gives the site and the words of some documents.
    """
    archive = Archive.open(f"{folder}/archive", create=True)
    documents, some, ids = Documents(options.seed, options.words), [], count()
    for first in range(0, options.documents, 20_000):
        when = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=first // 1000)
        captures, texts = [], []
        for number in range(first, min(first + 20_000, options.documents)):
            site, words = documents.site(), documents.words()
            url, title = f"https://{site}/{words[0]}/{number}.html", " ".join(words[1:7])
            digest = "sha256:" + hashlib.sha256(url.encode()).hexdigest()
            language = ("en", "en", "de", "fr")[number % 4]
            text = " ".join(words)
            texts.append(TextRow(digest, url, site, when, title, None, language, text, None))
            places = [url]
            if number % 10 == 0:
                places.append(url)
            if number % 50 == 0:
                places.append(url + "?print")
            for later, place in enumerate(places):
                names = "revisit" if later else "response", f"<urn:{next(ids)}>", "default"
                at, crawl = when + timedelta(hours=later), f"crawl-{first}"
                row = Capture(place, surt_of(place), site, at, *names, crawl, f"raw/{first}")
                row.status, row.mime, row.size, row.digest = 200, "text/html", len(text), digest
                row.segment = f"{first:09}"
                captures.append(row)
            if number % max(options.documents // 1000, 1) == 0:
                some.append((site, words))
        archive.catalog.append_once(f"{first:09}", captures)
        archive.text.append(texts)
    return some


def queries(site: str, words: list[str], chance: random.Random) -> dict[str, str]:
    """Of words as they occur in a document, so that the commonest are asked for most."""
    a, b, c = chance.sample(words, 3)
    at = chance.randrange(len(words) - 4)
    return {
        "One word": a,
        "Two words": f"{a} {b}",
        "Three words": f"{a} {b} {c}",
        "A phrase": '"' + " ".join(words[at : at + chance.randint(2, 4)]) + '"',
        "An exclusion": f"{b} -{c}",
        "In a site": f"{c} site:{site}",
        "In a language and a period": f"{b} language:de from:2024-02",
    }


def generated(folder: Path, options: argparse.Namespace) -> bool:
    if options.keep:
        folder = Path(options.keep, f"generated-{options.documents}-{options.words}-{options.seed}")
        shutil.rmtree(folder / "index", ignore_errors=True)
    listed = folder / "some.json"
    if not listed.exists():
        shutil.rmtree(folder / "archive", ignore_errors=True)  # of a run that was stopped
        # Elsewhere, since a command's peak memory starts from that of the process which runs it.
        with ProcessPoolExecutor(1) as pool:
            listed.write_text(json.dumps(pool.submit(generate, folder, options).result()))
    built = build_index(folder)
    print(
        f"Building: {options.documents / built.cpu:,.0f} documents a CPU second, in "
        f"{built.memory / 1e6:.0f} MB of memory, to {index_size(folder) / 1e6:,.0f} MB"
    )
    some = json.loads(listed.read_text())
    return all([time_queries(folder, some, options), built.memory < 1e9])


def time_queries(
    folder: Path, some: list[tuple[str, list[str]]], options: argparse.Namespace
) -> bool:
    search, chance = archiver.open_archive(folder / "archive").search, random.Random(options.seed)
    search("anything")  # it loads the index
    clock, times = time.process_time if options.cpu else time.perf_counter, defaultdict(list)
    for site, words in chance.choices(some, k=options.queries):
        for kind, query in queries(site, words, chance).items():
            started = clock()
            search(query)
            times[kind].append(1000 * (clock() - started))
    times["All"] = [one for kind in times.values() for one in kind]
    print("| Query, with 20 snippets and facets | Median, ms | 95th percentile |")
    for kind, taken in times.items():
        print(f"| {kind} | {statistics.median(taken):.0f} | {numpy.percentile(taken, 95):.0f} |")
    return bool(numpy.percentile(times["All"], 95) < 100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["manuals", "generated"])
    parser.add_argument("--documents", type=int, default=1_000_000)
    parser.add_argument("--words", type=int, default=300, help="of a mean document")
    parser.add_argument("--queries", type=int, default=200, help="of each kind")
    parser.add_argument("--cpu", action="store_true", help="time queries by CPU, on a busy machine")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=os.path.abspath, help="a folder for the archives")
    options = parser.parse_args()
    with scratch() as folder:
        sys.exit(not {"manuals": manuals, "generated": generated}[options.part](folder, options))


if __name__ == "__main__":
    main()
