"""Has the released command write the fixture, and records what it said of it.

python -m tests.release.make_fixture RELEASE/bin/archiver
"""

import gzip
import json
import os
import shutil
import signal
import sqlite3
import sys
import tarfile
import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path

from tests.release import origin, questions
from tests.release.fixture import TAR, dump_redis, json_lines, sha256
from tests.support import cli
from tests.support.redis_server import RedisServer
from tests.support.serving import Served
from tests.support.site import Site


def write_finished_archive(site):
    """Gives the digests of what was served, as sent and decoded, by crawl and URL."""
    foreign = sha256(questions.FOREIGN_BODY)
    served = {"imported": {questions.IMPORTED: [foreign, foreign]}}

    def crawl(name, edition):
        pages, crawl_id = origin.finished_sites(edition), f"{name}-{edition}"
        names = "--collection", name, "--crawl-id", crawl_id
        cli.run("crawl", f"http://{name}.test/", *names, *origin.serve(site, pages))
        served[crawl_id] = {url: digests(pages[url]) for url in site.targets()}
        time.sleep(1)  # replay tells captures apart by the second

    crawl("news", 1)
    cli.run("rearrange", "--all", "--dense", "-s", "ARCHIVER_GRACE=0")
    crawl("docs", 1)
    cli.run("rearrange", "-s", "ARCHIVER_OWN_PACK_SIZE=1KiB", "-s", "ARCHIVER_GRACE=0")
    crawl("tiny", 1)
    cli.run("rearrange")  # into staging, and its segment stays for the grace period
    crawl("news", 2)
    questions.write_foreign_warc()
    cli.run("import", "foreign.warc.gz")
    cli.run("extract")
    crawl("docs", 2)  # its changed page is left for a later `extract`
    cli.run("block", origin.HIDDEN, "--hide", "--note", "The author asked.")
    return served


def digests(reply):
    coded = "Content-Encoding" in reply.headers
    return [sha256(reply.body), sha256(gzip.decompress(reply.body) if coded else reply.body)]


def record_answers():
    """Changes ./archive, so give it a copy."""

    def printed(command):
        return json_lines(cli.run(*command.split(), "--json").stdout)

    found = {"facts": {command: printed(command) for command in questions.FACTS}, "exports": {}}
    found["why"] = {url: cli.run_json("why", url) for url in questions.WHY}
    for name in questions.EXPORTS:
        cli.run("export", "-o", name)
        found["exports"][name] = questions.read_export(name)
        Path(name).unlink()
    with Served() as served:
        routes = questions.DATA_ROUTES + questions.PAGE_ROUTES
        found["routes"] = {path: questions.ask_route(served, path) for path in routes}
    questions.write_foreign_warc(number=2)
    found["others"] = {command: printed(command) for command in questions.OTHERS}
    return found


def kill_a_crawl(site, read_state, *options):
    """Gives what the release prints about the killed crawl."""
    options = "--collection", "shop", *options
    earlier = origin.serve(site, origin.healthy_sites())
    summary = cli.run_json("crawl", origin.SHOP + "6", "--scope", "page", *options, *earlier)
    # A domain that must wait long is given back to the state, with its note and its attempts.
    waits = "-s", "ARCHIVER_RETRY_DELAY=20", "-s", "ARCHIVER_ROBOTS_TTL=36500d"
    seeds = origin.SHOP, origin.BUSY, origin.DOWN
    route = origin.serve(site, origin.troubled_sites())
    process = cli.start(
        "crawl", *seeds, "--crawl-id", "killed", *options, *waits, *route, start_new_session=True
    )
    try:
        cli.wait_for(lambda: origin.HANGS in site.targets())
        time.sleep(3)  # for the journal and the state to catch up
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    state = read_state()
    attempted = "h01.0.0.1.0"  # how the queue writes a page at depth 1 with one attempt
    for part in ("cookies shop.test", "robots http://shop.test", "robots-unreachable", attempted):
        assert part in state, f"the state lacks {part}"
    left = {path.suffix for path in Path("archive/.work/open").glob("*/*/*")}
    assert left >= {".gz", ".journal"}, left
    return {"summary": summary, "asked": site.targets()}


def read_sqlite():
    """From a copy, so that the write-ahead log stays as the kill left it."""
    shutil.copytree("archive/.work", "copy")
    with closing(sqlite3.connect("copy/state.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM leases").fetchone()[0]
        return "\n".join(database.iterdump())


def pack(folder):
    """Writes the tar, with nothing in it that names this machine."""

    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    here = str(Path.cwd()).encode()
    for path in folder.glob("*/*/_delta_log/*.json"):  # a table's first commit notes its place
        path.write_bytes(path.read_bytes().replace(here, b""))
    for path in folder.rglob("*"):
        if path.is_file():
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            assert here not in data, path
    with tarfile.open(TAR, "w:xz") as tar:
        for path in sorted(folder.iterdir()):
            tar.add(path, path.name, filter=anonymous)


def main(command):
    cli.BIN = Path(command).absolute().parent
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), Site() as site:
        # Workers are named after their host.
        Path("sitecustomize.py").write_text("import socket\nsocket.gethostname = lambda: 'host'\n")
        os.environ["PYTHONPATH"] = scratch
        out = Path("fixture")
        expected = {"served": write_finished_archive(site)}
        shutil.copytree("archive", out / "finished")
        expected |= record_answers()
        shutil.rmtree("archive")
        expected["sqlite"] = kill_a_crawl(site, read_sqlite)
        shutil.copytree("archive", out / "killed-sqlite")
        expected["sqlite"]["status"] = cli.run_json("status")
        shutil.rmtree("archive")
        with RedisServer() as server:
            client, redis = server.client, ("--redis", server.url)
            expected["redis"] = kill_a_crawl(site, lambda: str(dump_redis(client)), *redis)
            assert client.keys("archiver:leases:*")
            (out / "redis.json").write_text(json.dumps(dump_redis(client)))
            shutil.copytree("archive", out / "killed-redis")
            expected["redis"]["status"] = cli.run_json("status", *redis)
        (out / "expected.json").write_text(json.dumps(expected).replace(scratch, ""))
        pack(out)


if __name__ == "__main__":
    main(sys.argv[1])
