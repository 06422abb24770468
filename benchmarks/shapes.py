"""Measures commands on input of an awkward shape: many days, dense packs, and much markup.

It prints each command's CPU seconds and peak memory. `--command` measures another installation.
"""

import argparse
import gzip
import os
import random
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

_START = datetime(2005, 1, 1, tzinfo=UTC)


def write_warc(path: Path, bodies: Iterable[bytes], days: int) -> None:
    with path.open("wb") as file:
        for number, body in enumerate(bodies):
            block = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n" + body
            time = _START + timedelta(days=number % days, seconds=number % 86400)
            header = (
                f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Record-ID: <{uuid.uuid4().urn}>\r\n"
                f"WARC-Date: {time:%Y-%m-%dT%H:%M:%SZ}\r\n"
                f"WARC-Target-URI: http://example.test/{number % 50}\r\n"
                f"Content-Length: {len(block)}\r\n\r\n"
            )
            file.write(gzip.compress(header.encode() + block + b"\r\n\r\n"))


def run(command: str, label: str, bodies: Iterable[bytes], days: int, steps: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_warc(Path(folder, "in.warc.gz"), bodies, days)
        for step in ("import in.warc.gz", *steps):
            quiet = subprocess.DEVNULL
            process = subprocess.Popen(
                [command, *step.split()], cwd=folder, stdout=quiet, stderr=quiet
            )
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise SystemExit(f"{step} failed")
            cpu, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
            print(f"{label}, {step}: {cpu:.1f} s of CPU, {peak:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=["days", "dense", "markup"])
    parser.add_argument("--records", type=int, default=4000)
    parser.add_argument("--days", type=int, nargs="+", default=[1, 2000])
    parser.add_argument("--mb", type=int, nargs="+", default=[4, 16], help="sizes of the page")
    parser.add_argument("--command", default=str(Path(sys.executable).with_name("archiver")))
    options, chance = parser.parse_args(), random.Random(1)
    pages = [b"<p>" + chance.randbytes(250).hex().encode() for _ in range(options.records)]
    if "days" in options.only:
        for days in options.days:
            run(options.command, f"{days} days", pages, days, ["ls", "rearrange --all", "extract"])
    if "dense" in options.only:
        steps = ["rearrange --all --dense", "export -o out.jsonl", "extract"]
        run(options.command, "dense", pages, 1, steps)
    if "markup" in options.only:
        for size in options.mb:
            run(options.command, f"{size} MB", [b"<p>x" * (size * 250_000)], 1, ["extract"])


if __name__ == "__main__":
    main()
