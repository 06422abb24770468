"""A real scrapyd that runs the deployed egg, in an environment with no other copy of it."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from tests.support.apps import app, app_urls
from tests.support.cli import run, run_json, wait_for
from tests.support.crawls import QUICK, captures, seed_file, tree, tree_urls, urls
from tests.support.package import copy_checkout
from tests.support.ports import free_port, wait_for_port

SUBCLASS = """
from archiver.spiders.archive import ArchiveSpider

class Mine(ArchiveSpider):
    name = "mine"

    def parse(self, response):
        yield {"label": self.label}
"""


class Node:
    def __init__(self, port, folder):
        self.url, self.folder = f"http://127.0.0.1:{port}", folder

    def call(self, name, **fields):
        data = urlencode({"project": "archiver", **fields}, True)
        post = name in ("schedule", "cancel")
        url = f"{self.url}/{name}.json" + ("" if post else f"?{data}")
        with urlopen(url, data.encode() if post else None) as answer:
            return json.load(answer)

    def wait_until_finished(self, *jobs):
        wait_for(lambda: {*jobs} <= {job["id"] for job in self.call("listjobs")["finished"]}, 120)

    def logs(self):
        return "".join(path.read_text() for path in self.folder.rglob("*.log"))


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("node"), free_port()
    checkout = copy_checkout(tmp_path_factory.mktemp("checkout"))
    (checkout / "spiders/mine.py").write_text(SUBCLASS)
    config = checkout / "scrapy.cfg"
    config.write_text(config.read_text().replace("6800", str(port)))
    (folder / "scrapyd.conf").write_text(
        f"[scrapyd]\nbind_address = 127.0.0.1\nhttp_port = {port}\npoll_interval = 0.1\n"
        f"items_dir = {folder}/items\njobs_dir = {folder}/jobs\n"
    )
    # The libraries come by PYTHONPATH, where the hook of the editable install is not run.
    venv.create(folder / "env", symlinks=True)
    python, libraries = folder / "env/bin/python", {"PYTHONPATH": sysconfig.get_path("purelib")}
    options = {"cwd": folder, "env": os.environ | libraries}
    found = subprocess.run([python, "-c", "import archiver"], **options, stderr=subprocess.DEVNULL)
    assert found.returncode == 1, f"{sys.executable} must have an editable install"
    with (folder / "scrapyd.log").open("w") as log:
        process = subprocess.Popen([python, "-m", "scrapyd"], **options, stdout=log)
    try:
        wait_for_port(port)
        assert '"spiders": 3' in run(program="scrapyd-deploy", cwd=checkout).stdout
        yield Node(port, folder)
    finally:
        process.terminate()
        process.wait()


def test_a_subclass_gets_its_arguments_and_fills_the_nodes_feed(node, site):
    site["/"] = "home"
    setting = f"ARCHIVER_ARCHIVE={Path('archive').absolute()}"
    job = node.call("schedule", spider="mine", seeds=site.url(), label="x", setting=setting)[
        "jobid"
    ]
    node.wait_until_finished(job)
    (feed,) = node.folder.glob(f"items/**/{job}.jl")
    assert (json.loads(feed.read_text()), len(captures())) == ({"label": "x"}, 2)


def test_schedule_starts_and_cancel_stops_resumably(node, site):
    tree(site, 80, delay=0.05)
    job = {"spider": "archive", "seeds": site.url("/0"), "delay": "0"}
    job["setting"] = f"ARCHIVER_ARCHIVE={Path('archive').absolute()}"
    first = node.call("schedule", **job)["jobid"]
    wait_for(lambda: len(site.hits) > 5)
    assert node.call("cancel", job=first)["prevstate"] == "running"
    node.wait_until_finished(first)
    assert 5 < len(captures()) == len(site.hits) < 81
    assert run_json("status")["crawls"][0]["state"] == "interrupted"
    node.wait_until_finished(node.call("schedule", **job)["jobid"])
    assert len(urls()) == len(site.hits) == 81
    assert "Traceback" not in node.logs()


def test_the_command_sends_a_crawl_to_nodes_that_share_it(node, site, redis_server):
    tree(site, 40, delay=0.1)
    nodes = "--scrapyd", node.url, "--scrapyd", node.url.replace("127.0.0.1", "localhost")
    sent = run("crawl", *QUICK, *seed_file(site, 16), "--redis", redis_server.url, *nodes)
    first, second = re.findall(r"is job (\w+)", sent.stdout)
    node.wait_until_finished(first, second)
    assert urls() == tree_urls(site, 16, 40)
    assert len(site.hits) == len(urls())
    assert len({row.object for row in captures()}) >= 2


def test_tick_sends_a_due_collection_once(node, site):
    tree(site, 4)
    Path("archiver.toml").write_text(
        f'[collections.c]\nseeds = ["{site.url("/0")}"]\nschedule = "@yearly"\ndelay = 0\n'
        f'scrapyd = ["{node.url}"]'
    )
    (job,) = re.findall(r"is job (\w+)", run("tick").stdout)
    assert "is job" not in run("tick").stdout
    node.wait_until_finished(job)
    assert len(captures(collection="c")) == 5


def test_a_node_that_is_down_is_named(site):
    down = f"http://me:hunter2@127.0.0.1:{free_port()}"
    said = run("crawl", site.url(), "--scrapyd", down, code=1).stderr
    assert "did not take the crawl" in said
    assert "hunter2" not in said


def test_a_node_renders_with_the_scripts_that_the_egg_carries(node, site):
    app(site, 2)
    job = {"spider": "archive", "seeds": site.url("/0"), "delay": "0", "render": "auto"}
    job["setting"] = f"ARCHIVER_ARCHIVE={Path('archive').absolute()}"
    node.wait_until_finished(node.call("schedule", **job)["jobid"])
    assert urls() == app_urls(site, 2)
