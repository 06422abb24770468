"""Serves the example site on loopback, for `make crawl` and `make tour`."""

import math
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SITE = Path(__file__).parent / "site"


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def serve(folder):
    """On the same port each time if it is free, so that a second crawl is a recrawl."""
    handler = partial(Quiet, directory=folder)
    try:
        server = ThreadingHTTPServer(("127.0.0.1", 8000), handler)
    except OSError:
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/"


def archiver(*words, code=0):
    print(f"$ archiver {shlex.join(words)}", flush=True)
    done = subprocess.run([sys.executable, "-m", "archiver", *words])
    if done.returncode != code:
        sys.exit(done.returncode or f"Expected exit code {code}")


def step(text):
    print(f"\n# {text}", flush=True)


def add_tide_table(page):
    """A page of ordinary size, which is worth compressing and worth not storing twice."""
    rows = (
        f"<tr><td>Day {n // 24 + 1}<td>{n % 24}:00<td>{2.4 + math.sin(n / 1.977) * 1.9:.2f} m"
        for n in range(24 * 90)
    )
    page.write_text(page.read_text().replace("</main>", f"<table>{''.join(rows)}</table></main>"))


def tour():
    site = Path(shutil.copytree(SITE, "site"))
    add_tide_table(site / "notes/tides.html")
    url = serve(site.absolute())
    step("Crawl a site. The delay is a second by default; this server is our own.")
    archiver("crawl", url, "--delay", "0")
    archiver("why", url + "private/drafts.html")
    step("The front page changes. The next crawl stores only that, and references to the rest.")
    front = site / "index.html"
    front.write_text(front.read_text().replace("runs on time", "is cancelled"))
    os.utime(front, (time.time() + 2,) * 2)
    archiver("crawl", url, "--delay", "0")
    archiver("ls", "--mime", "text/html")
    step("See what compression and references saved.")
    archiver("report")
    step("Regroup the segments, which are in order of time, into packs by domain, and check them.")
    archiver("rearrange", "--all")
    archiver("verify")
    step("An export is priced first. From a folder it is free; from Deep Archive it has a budget.")
    archiver("export", "--domain", "127.0.0.1", "-o", "gazette.wacz", "--dry-run")
    archiver("export", "--domain", "127.0.0.1", "-o", "gazette.wacz")


if __name__ == "__main__":
    if sys.argv[1] == "crawl":
        archiver("crawl", serve(SITE), "--delay", "0.1", *sys.argv[2:])
    else:
        # The tour keeps to a folder of its own, whatever archive the environment names.
        for name in [name for name in os.environ if name.startswith("ARCHIVER_")]:
            del os.environ[name]
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            tour()
