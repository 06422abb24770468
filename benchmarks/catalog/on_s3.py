"""Whole commands against SeaweedFS."""

import json
import subprocess

from distributed import LocalCluster

from archiver.archive.core import Archive
from benchmarks import harness
from benchmarks.seaweed import seaweed
from benchmarks.synthetic_archive import Web


def recrawl() -> None:
    """The five manuals, unchanged, from a server that answers 304."""
    print("| Store | First crawl, responses a second | Recrawl | Its CPU (s) | 304s |")
    with harness.documentation(harness.FIVE) as (server, seeds), seaweed() as bucket:
        for name in ("Folder", "SeaweedFS"):
            with harness.scratch() as folder:
                location = f"{folder if name == 'Folder' else bucket}/archive"
                command = harness.fast_crawl(seeds, "--archive", location)
                command += ["-s", f"work={folder / 'work'}"]
                rates = []
                for _ in range(2):
                    run = harness.measure(command, folder)
                    rates.append(f"{len(server.take_times()) / run.seconds:,.0f}")
                ((unchanged,),) = Archive.open(location).catalog.select("count(*)", "status = 304")
            print(f"| {name} | {' | '.join(rates)} | {run.cpu:.1f} | {unchanged:,} |", flush=True)


def cluster() -> None:
    with seaweed() as bucket, harness.scratch() as folder:
        location, web = f"{bucket}/archive", Web(1000, 9000)
        web.crawl_day(Archive.open(location, create=True), 0, 500e6, 100e6)
        with LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as dask:
            options = ["--all", "-s", f"dask={dask.scheduler_address}", "-s", "grace=0"]
            command = [harness.ARCHIVER, "rearrange", "--archive", location, *options]
            run = harness.measure(command, folder)
        check = [harness.ARCHIVER, "verify", "--archive", location, "--json"]
        verdict = json.loads(subprocess.run(check, capture_output=True, check=True).stdout)
    print(
        f"Two workers rearranged 500 MB in {run.seconds:.1f} s, and the command's own process took "
        f"{run.cpu:.1f} s of CPU. `verify` then passed {verdict['captures']:,} captures."
    )
