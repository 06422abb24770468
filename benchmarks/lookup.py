"""Times URL lookups and every page of the dashboard, over HTTP, on a large catalog.

The archive is that of `large_catalog`. Where a page takes a site, a crawl or words, each request
draws them anew. It exits with 1 if a page misses the target.
"""

import argparse
import http.client
import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

import psutil

from archiver.archive.core import Archive
from benchmarks.large_catalog import COLLECTIONS, HTML, REAL, SITES, START, WORDS, build
from tests.support.archives import Page, add_segment

TARGET = 0.5  # seconds, for the 95th percentile of each page
_UNSETTLED = (b"catching up", b"Counting", b"being counted", b"being built", ">…<".encode())
_AT_WORK = (b'id="searching"', b'id="waiting"', b'id="working"')
_PREVIEW = "/admin/removal/preview"  # its query is sent as a form


class Client:
    def __init__(self, url: str, server: int) -> None:
        self._server = psutil.Process(server)
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc)
        self._headers = {"Accept": "text/html", "Origin": url.rstrip("/")}

    def get(self, path: str, status: int = 200, form: str | None = None) -> tuple[float, bytes]:
        """A redirect is followed, and both requests are timed. With a form, it is a POST."""
        started = time.perf_counter()
        kind = {"Content-Type": "application/x-www-form-urlencoded"} if form else {}
        self._connection.request("POST" if form else "GET", path, form, self._headers | kind)
        response = self._connection.getresponse()
        body = response.read()
        if cookie := response.headers["Set-Cookie"]:
            self._headers["Cookie"] = cookie.partition(";")[0]
        self.path = path
        if response.status in (302, 303):
            body = self.get(response.headers["Location"], status)[1]
        elif response.status != status or not body:
            raise SystemExit(f"{path} gave {response.status} and {len(body)} bytes")
        return time.perf_counter() - started, body

    def sign_in(self, url: str) -> None:
        page = self.get(f"/admin?{urlsplit(url).query}")[1].decode()
        self._csrf = re.search('name="csrf" value="([^"]+)', page)[1]

    def until(self, path: str, done: Callable[[bytes], bool]) -> float:
        started = time.perf_counter()
        while not done(self.get(path)[1]):
            time.sleep(0.2)
        return time.perf_counter() - started

    def report(self, name: str, paths: Iterable[str], has: str = "", status: int = 200) -> float:
        """Gives the 95th percentile. `has` is in each answer, or else nothing was shown.

        A page that says it is still at work is timed until it has filled itself in.
        """
        self._connection.close()  # the server closes one that has been idle
        times, wholes, before = [], [], sum(self._server.cpu_times()[:2])
        for path in paths:
            started, form = time.perf_counter(), None
            if path.startswith(_PREVIEW):
                path, form = _PREVIEW, f"{urlsplit(path).query}&csrf={self._csrf}"
            took, body = self.get(path, status, form)
            while any(sign in body for sign in _AT_WORK):
                time.sleep(0.05)
                body = self.get(self.path, status)[1]
            if has.encode() not in body:
                raise SystemExit(f"{path} lacks {has!r}")
            times.append(took)
            wholes.append(time.perf_counter() - started)
        p95, whole = (
            statistics.quantiles(t, n=20, method="inclusive")[-1] for t in (times, wholes)
        )
        cpu = (sum(self._server.cpu_times()[:2]) - before) / len(times)
        print(
            f"{name}: median {statistics.median(times) * 1000:.1f} ms, "
            f"95th percentile {p95 * 1000:.1f} ms, mean CPU {cpu * 1000:.0f} ms"
            + (f", filled in after {whole:.1f} s" if whole > p95 + 0.04 else "")
        )
        return whole


def settled(page: bytes) -> bool:
    return not any(sign in page for sign in _UNSETTLED)


def cdx(url: str) -> str:
    return f"/cdx?url={quote(url)}&output=json"


def pages(archive: Archive, urls: list[str], days: int) -> dict[str, tuple[Callable[[], str], str]]:
    """For each kind of page: what makes a path, and a text that the answer must have."""
    ids = [row.record_id for row in archive.catalog.of_urls([REAL])]

    def at(path: str, **query: object) -> str:
        return f"{path}?{urlencode(query)}"

    def site() -> str:
        return f"site{int(SITES ** random.random()) - 1}.example"

    def crawl() -> dict[str, str]:
        return {"collection": random.choice(COLLECTIONS), "id": f"crawl-{random.randrange(days)}"}

    def filters() -> dict[str, str]:
        first = f"{START + timedelta(random.randrange(days) // 2):%Y-%m-%d}"
        return {"collection": random.choice(COLLECTIONS), "from": first, "type": "html"}

    def common() -> str:
        return random.choice(WORDS[:20])

    listed, marked, named = 'class="title"', "<mark>", "Linked from"
    orders = ("name", "captures", "latest")
    return {
        "Overview": (lambda: "/", "Lately captured"),
        "Sites": (lambda: at("/sites", order=random.choice(orders), page=2), listed),
        "Browse": (lambda: at("/search", page=random.randint(1, 20)), listed),
        "Browse a site": (lambda: at("/search", domain=site()), listed),
        "Browse a crawl": (lambda: at("/search", crawl=crawl()["id"]), listed),
        "Browse with filters": (lambda: at("/search", **filters()), listed),
        "Browse documents": (lambda: at("/search", kind="documents", page=2), listed),
        "Search of titles": (
            lambda: at("/search", q=f"article {random.randrange(999)}", kind="all"),
            listed,
        ),
        "Search for a common word": (lambda: at("/search", q=common()), marked),
        "Search for a rare word": (lambda: at("/search", q=random.choice(WORDS[-5000:])), marked),
        "Search with filters": (
            lambda: at("/search", q=common(), site=site(), language="en"),
            marked,
        ),
        "Search that finds nothing": (
            lambda: at("/search", q=f"walrus{random.randrange(999)}"),
            "Nothing matches",
        ),
        "A pasted URL": (lambda: at("/search", q=random.choice(urls)), "Download"),
        "Timeline": (lambda: at("/url", url=random.choice(urls)), "Download"),
        "Diff": (
            lambda: at("/diff", url=REAL, a=random.choice(ids), b=random.choice(ids)),
            "byte for byte",
        ),
        "Crawls": (lambda: "/crawls", "more sites"),
        "A crawl": (lambda: at("/crawl", **crawl()), "Not found"),
        "A crawl's errors": (lambda: at("/crawl", reason="http-404", **crawl()), named),
        "A crawl's skips": (lambda: at("/crawl", reason="robots", page=2, **crawl()), named),
        "Controls: collections": (lambda: "/admin", COLLECTIONS[0]),
        "Controls: a collection": (
            lambda: at("/admin/collection", name=random.choice(COLLECTIONS)),
            "crawl-",
        ),
        "Controls: a new collection": (lambda: "/admin/collection/edit", "<form"),
        "Controls: a crawl": (lambda: at("/admin/crawl", **crawl()), 'id="phase"'),
        "Controls: a quality report": (lambda: at("/admin/quality", **crawl()), "What is missing"),
        "Controls: exports": (lambda: "/admin/exports", "WACZ"),
        "Controls: hide and erase": (lambda: "/admin/removal", "Preview hiding"),
        "Controls: the log": (lambda: "/admin/log", "Signed in"),
        "Controls: the price of a site": (
            lambda: at("/admin/export/price", site=site()),
            "To read from the archive",
        ),
        "Controls: the preview of hiding": (
            lambda: at(_PREVIEW, address=random.choice(urls), action="hide"),
            "What would be hidden",
        ),
        "Controls: the preview of erasing": (
            lambda: at(_PREVIEW, address=random.choice(urls), action="erase"),
            "What would be erased",
        ),
    }


def measure(archive: Archive, client: Client, urls: list[str], options: argparse.Namespace) -> bool:
    """Whether every page meets the target."""
    days, lookups, each = options.days, options.lookups, range(options.requests)
    client.report("Warm lookup, all captures of a URL", map(cdx, random.choices(urls, k=lookups)))
    stamps = (f"{START + timedelta(random.randrange(days)):%Y%m%d}" for _ in range(lookups // 5))
    client.report("Replay of a revisit", (f"/web/{stamp}/{REAL}" for stamp in stamps))
    slowest = {
        name: client.report(name, (path() for _ in each), has)
        for name, (path, has) in pages(archive, urls, days).items()
    }
    missing = (f"/search?q={quote(random.choice(urls))}%3Fnew" for _ in each)
    name = "A pasted URL that is missing"
    slowest[name] = client.report(name, missing, "No crawl has captured", 404)
    late = [name for name, seconds in slowest.items() if seconds > TARGET]
    print(f"Slower than {TARGET} s: {', '.join(late) or 'no page'}")

    url = f"{REAL}{time.time_ns()}"
    add_segment(archive, [Page(url, HTML, START + timedelta(days))])
    time.sleep(1)  # less than a person takes to switch windows
    print(f"After a commit: its capture is found in {client.get(cdx(url))[0]:.2f} s")
    print(f"After a commit: the overview answers in {client.get('/')[0]:.2f} s")
    print(f"After a commit: its figures are new {client.until('/', settled):.2f} s later")
    return not late


@contextmanager
def serving(folder: Path) -> Iterator[Client]:
    command = [sys.executable, "-m", "archiver", "serve", "--admin", "--port", "0", "--json"]
    command += ["-s", "lookup_folder=index", "-s", "search_folder=search"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=folder) as server:
        try:
            said = json.loads(server.stdout.readline())
            client = Client(said["url"], server.pid)
            ready = time.perf_counter() - started
            took = client.until("/", lambda page: b"Counting" not in page)
            print(f"Ready in {ready:.1f} s, and the overview has its figures {took:.2f} s later")
            client.sign_in(said["admin_url"])
            yield client
        finally:
            server.terminate()


def build_indexes(folder: Path, urls: list[str]) -> None:
    shutil.rmtree(folder / "index", ignore_errors=True)
    with serving(folder) as client:
        started = time.perf_counter()
        client.report("Lookup before the index is built", map(cdx, random.choices(urls, k=3)))
        client.until("/", settled)
        print(f"The index is built after {time.perf_counter() - started:.0f} s")
        took = client.until(f"/search?q={WORDS[0]}", settled)
        print(f"The search index is up to date {took:.0f} s later")
    (folder / "indexed").touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--captures", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=100)
    parser.add_argument("--lookups", type=int, default=1000)
    parser.add_argument("--requests", type=int, default=20, help="for each kind of page")
    parser.add_argument("--keep", help="a folder for the archive and its indexes, made only once")
    options = parser.parse_args()
    random.seed(1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.keep or scratch)
        archive, listed = Archive.open(str(folder / "archive"), create=True), folder / "urls.txt"
        if not listed.exists():
            listed.write_text("\n".join(build(archive, options.captures, options.days)))
        urls = listed.read_text().split()
        [(total,)] = archive.catalog.select("count(*)", "true")
        print(f"{total:,} captures over {options.days} days")
        if not (folder / "indexed").exists():
            build_indexes(folder, urls)
        with serving(folder) as client:
            for path in ("/", "/sites", "/crawls", f"/search?q={WORDS[0]}"):
                client.until(path, settled)
            is_met = measure(archive, client, urls, options)
        size = sum(path.stat().st_size for path in (folder / "index").iterdir())
        print(f"The index takes {size / total:.0f} bytes of disk for a capture")
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
