"""Start-up times, and a worker's memory on a 2 GB download and on a gzip bomb."""

import gzip
import random
from itertools import repeat

from benchmarks.harness import ARCHIVER, measure, scratch, spread
from tests.support.site import Raw, Reply, Site

MIB = 1 << 20


def main() -> None:
    with Site() as site, scratch() as folder:
        head = b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\nContent-Length: %d\r\n\r\n" % (
            2 << 30
        )
        site["/large"] = lambda _: Raw(head, repeat(random.Random(1).randbytes(MIB), 2048))
        bomb = gzip.compress(b"<a href=/>x</a>".ljust(16) * (MIB // 2)) * 1280  # 10 GiB
        site["/bomb"] = Reply(bomb, headers={"Content-Encoding": "gzip"})
        site["/"] = "<title>Small</title>"
        for name in ("large", "bomb"):
            crawl = [ARCHIVER, "crawl", site.url(f"/{name}"), "--delay", 0, "--archive", name]
            runs = []
            for _ in range(3):
                with scratch() as own:
                    runs.append(measure(crawl, own))
            memory, seconds = [run.memory / 1e6 for run in runs], [run.seconds for run in runs]
            print(f"{name}: {spread(memory)} MB, {spread(seconds, 1)} s")
        measure([ARCHIVER, "crawl", site.url(), "--delay", 0], folder)
        for words in ("--help", "crawl --help", "ls"):
            seconds = [measure([ARCHIVER, *words.split()], folder).seconds for _ in range(7)]
            print(f"archiver {words}: {spread(seconds, 2)} s")


if __name__ == "__main__":
    main()
