"""However `rearrange` is run or killed, each capture stays readable once, with the same bytes."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from archiver.archive.core import Archive
from archiver.archive.payloads import open_payload
from archiver.catalog.days import rows_of_day
from archiver.catalog.swap import replace_days
from archiver.config.load import load
from archiver.errors import StoreError
from archiver.upkeep.rearrange.job import rearrange
from archiver.upkeep.rearrange.round import Round
from archiver.upkeep.reindex.job import reindex
from tests.support.cli import finish, has_ended, ls, run, start, wait_for
from tests.support.in_process import call
from tests.support.killing_at import killed_at
from tests.support.mixed import FLAGS, add_day, assert_tidy, contents, fill, keys, small_sizes
from tests.support.site import Raw, Until

COMMAND = ("rearrange", "--all", *FLAGS, "-s", "grace=0")
FEW = {"big.test": 11, "small.test": 1}
STORE = "archiver.store.folder:FolderStore"
STEPS = {
    "journal": f"{STORE}.swap",
    "scatter": "archiver.upkeep.rearrange.scatter:_Spiller.copy:2",
    "half a pack": f"{STORE}._publish",
    "packs without sidecars": f"{STORE}.put_bytes",
    "some packs": f"{STORE}.put_file:3",
    "all packs": "archiver.upkeep.rearrange.round:Round.swap",
    "commit": "archiver.catalog.log_writer:LogWriter.replace",
    "after the commit": "archiver.upkeep.rearrange.job:settle",
    "retiring": f"{STORE}.swap:3",
    "checking": "archiver.upkeep.rearrange.retire:_Check.lacking",
    "sidecars deleted": f"{STORE}.delete:4",
    "objects deleted": f"{STORE}.swap:6",
    "vacuum": "deltalake:DeltaTable.vacuum",
}


def assert_finishes(archive, before):
    settings = small_sizes(grace=0, archive=archive.store.location)
    assert not rearrange(archive, settings, flush=True).problems
    assert contents(archive) == before
    assert_tidy(archive)
    assert not keys(archive, "raw/", "staging/")
    assert not [*Path(settings.archive).rglob("*.part"), *settings.work_folder.glob("rearrange-*")]


@pytest.mark.parametrize("step", STEPS)
def test_killed_at_any_step(archive, step):
    add_day(archive, 5)
    rearrange(archive, small_sizes())  # so that staging and a retired segment take part
    fill(archive, 2)
    before = contents(archive)
    killed_at(STEPS[step], *COMMAND)
    assert contents(archive) == before

    shutil.copytree("archive", "rebuilt")
    shutil.rmtree("rebuilt/catalog")
    reindex(rebuilt := Archive.open("rebuilt"), load({"archive": "rebuilt"}))
    assert contents(rebuilt) == before
    assert_finishes(archive, before)
    assert_finishes(rebuilt, before)


def test_killed_on_s3_and_run_again_at_once(cloud):
    add_day(cloud, 0, FEW)
    before = contents(cloud)
    killed_at("archiver.store.s3:S3Store.put_file:2", *COMMAND)
    call("verify")
    assert_finishes(cloud, before)


def test_faults_of_s3_lose_nothing(s3, cloud, quick_retries):
    add_day(cloud, 0, FEW)
    before = contents(cloud)
    s3.fail("^PUT web/index/packs", "503 SlowDown", 3)
    s3.fail("^PUT web/catalog/_delta_log/.*json", "lost")
    s3.fail(r"^POST \?delete", "undeleted", 3)
    for cause in ("SlowDown", "did not delete"):
        with pytest.raises(StoreError, match=cause):
            rearrange(cloud, small_sizes(grace=0), flush=True)
        assert contents(cloud) == before
    assert_finishes(cloud, before)


def test_two_at_once(anywhere):
    add_day(anywhere, 0, FEW)
    before = contents(anywhere)
    with anywhere.store.lock("catalog"):
        assert "Another process holds" in call(*COMMAND, code=1).stderr
    both = [finish(process, None) for process in [start(*COMMAND), start(*COMMAND)]]
    assert sum(done.stdout.startswith("Rearranged") for done in both) == 1
    assert contents(anywhere) == before
    assert_tidy(anywhere)


def test_a_conflict_repeats_only_the_swap(archive, monkeypatch):
    day, swap, packs = add_day(archive, 0)[0].day, Round.swap, []
    before = contents(archive)

    def interfere():
        packs.append(keys(archive, "packs/"))
        if len(packs) == 1:
            replace_days(archive.catalog, [day], rows_of_day)

    monkeypatch.setattr(Round, "swap", lambda *given: swap(*given[:-1], interfere))
    rearrange(archive, small_sizes(grace=0), flush=True)
    assert packs == [keys(archive, "packs/")] * 2
    assert contents(archive) == before


def test_a_reader_that_looked_before_the_swap_finds_its_record(archive):
    row = add_day(archive, 0)[0]
    body = b"".join(open_payload(archive, row).raw())
    rearrange(archive, small_sizes(grace=0))
    assert archive.store.stat(row.object) is None
    assert b"".join(open_payload(archive, row).raw()) == body


def test_beside_a_crawl_and_a_reader(archive, site):
    pages = {f"/{n}": f"<p>{n}</p>".encode() * 50 for n in range(60)}
    site.pages |= pages
    site["/"] = "".join(f'<a href="{path}">x</a>' for path in pages)
    moved = 0

    def after_rounds(rounds, body):
        """However slow the machine, the crawl goes on until so many rounds have moved records."""
        yield b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
        while moved < rounds:
            yield 0.05
        yield body

    site["/25"], site["/59"] = (
        Raw(after_rounds(1, pages["/25"])),
        Raw(after_rounds(2, pages["/59"])),
    )
    crawl = start("crawl", site.url(), "--delay", "0.04", "-s", "segment_size=8kB")

    def bodies(reader):
        rows = [*reader.catalog.rows()]
        assert len({row.url for row in rows}) == len(rows)
        return {row.url: b"".join(open_payload(reader, row).raw()) for row in rows}

    def read():
        reader, seen = Archive.open("archive"), {}
        while crawl.poll() is None:
            found = bodies(reader)
            assert seen.items() <= found.items()
            seen = found

    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read)
        while crawl.poll() is None:
            moved += bool(rearrange(archive, small_sizes(), flush=True).records)
        reading.result()
    finish(crawl)
    assert moved > 1
    rearrange(archive, small_sizes(grace=0), flush=True)
    assert {site.url(path): body for path, body in pages.items()}.items() <= bodies(archive).items()
    assert_tidy(archive)


def test_a_crawl_into_s3_waits_out_an_outage(s3, site):
    pages = {f"/{n}": f"<p>{n}</p>".encode() * 50 for n in range(40)}
    site.pages |= pages
    site["/"] = "".join(f'<a href="{path}">x</a>' for path in pages)
    is_down = False
    # However late the outage begins, the crawl has something left to commit.
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
    site["/39"] = Raw(head, Until(lambda: is_down), pages["/39"])
    limits = ("-s", "segment_size=6kB", "-s", "max_backlog=12kB")
    crawl = start("crawl", site.url(), "--delay", "0.1", *limits)
    wait_for(lambda: s3.requests("^PUT web/catalog/day"))
    s3.fail("", "503 SlowDown", 10**6)
    seen, is_down = len(s3.requests()), True
    wait_for(lambda: len(s3.requests()) > seen + 9)  # several whole rounds of retries
    assert crawl.poll() is None
    s3.heal()
    finish(crawl)
    archive = Archive.open(s3.location)
    rows = {row.url: row for row in archive.catalog.rows()}
    for path, body in pages.items():
        assert b"".join(open_payload(archive, rows[site.url(path)]).raw()) == body
    assert len(ls()) == len(rows)
    assert not [*Path().rglob("*.warc.gz")], "committed segments leave the work folder"
    call("verify")


def layout_of(archive):
    """Each row's place, without the part of a key that names the run."""
    rows = archive.catalog.rows()
    return {r.record_id: (r.object.split("/")[-2], r.object[-14:], r.length) for r in rows}


def test_processes_and_a_dask_cluster_give_the_same_result(archive):
    from distributed import LocalCluster

    fill(archive)
    before = contents(archive)
    for copy in ("processes", "cluster"):
        shutil.copytree("archive", copy)
    call(*COMMAND)
    run(*COMMAND, "--archive", "processes", "--processes", "2")
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster:
        run(*COMMAND, "--archive", "cluster", "--dask", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 4
    for copy in map(Archive.open, ("processes", "cluster")):
        assert contents(copy) == before
        assert layout_of(copy) == layout_of(archive)
        assert_tidy(copy)


def test_a_bad_scheduler_address_gets_one_sentence(archive):
    add_day(archive, 0)
    assert "Cannot reach a Dask scheduler" in run("rearrange", "--dask", "odd://x", code=2).stderr


WAITING_AFTER_A_ROUND = """
import sys
from archiver.cli.main import main
from archiver.upkeep.rearrange import job
job.settle = lambda *_: print("waiting", flush=True) or sys.stdin.read()
main()
"""


def test_workers_die_with_a_killed_job(archive):
    fill(archive)
    words = "-c", WAITING_AFTER_A_ROUND, *COMMAND, "--processes", "2"
    job = start(*words, program="python", stdin=subprocess.PIPE)
    assert job.stdout.readline() == "waiting\n"
    children = psutil.Process(job.pid).children()
    job.kill()
    job.communicate(timeout=60)  # ends when the last of them lets go of the pipes
    assert len(children) > 1  # one is no worker, but multiprocessing's own
    wait_for(lambda: all(map(has_ended, children)))
