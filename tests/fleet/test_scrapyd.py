"""A real scrapyd that runs the deployed egg, in an environment with no other copy of it."""

import json
import re
from pathlib import Path

import pytest

from tests.fleet.holding import hold
from tests.support.apps import app, app_urls
from tests.support.cli import run, run_json, wait_for
from tests.support.crawls import QUICK, captures, seed_file, tree, tree_urls, urls
from tests.support.ports import free_port
from tests.support.scrapyd import scrapyd_node
from tests.support.site import Reply


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with scrapyd_node(tmp_path_factory) as running:
        yield running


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
    release = hold(site, "/40")
    job = {"spider": "archive", "seeds": site.url("/0"), "delay": "0"}
    job["setting"] = f"ARCHIVER_ARCHIVE={Path('archive').absolute()}"
    first = node.call("schedule", **job)["jobid"]
    wait_for(lambda: len(site.hits) > 5)
    assert node.call("cancel", job=first)["prevstate"] == "running"
    release()
    node.wait_until_finished(first)
    assert 5 < len(captures()) == len(site.hits) < 81
    assert run_json("status")["crawls"][0]["state"] == "interrupted"
    node.wait_until_finished(node.call("schedule", **job)["jobid"])
    assert len(urls()) == len(site.hits) == 81
    assert "Traceback" not in node.logs()


def test_the_command_sends_a_crawl_to_nodes_that_share_it(node, site, redis_server):
    tree(site, 40, delay=0.1)
    release = hold(site, "/20")
    nodes = "--scrapyd", node.url, "--scrapyd", node.url.replace("127.0.0.1", "localhost")
    sent = run("crawl", *QUICK, *seed_file(site, 16), "--redis", redis_server.url, *nodes)
    first, second = re.findall(r"is job (\w+)", sent.stdout)
    wait_for(lambda: redis_server.client.zcard("archiver:expiry") == 2)
    release()
    node.wait_until_finished(first, second)
    assert urls() == tree_urls(site, 16, 40)
    assert len(site.hits) == len(urls())
    assert len({row.object for row in captures()}) >= 2


def test_tick_sends_a_due_collection_once(node, site):
    tree(site, 4)
    release = hold(site, "/0")
    Path("archiver.toml").write_text(
        f'[collections.c]\nseeds = ["{site.url("/0")}"]\nschedule = "@yearly"\ndelay = 0\n'
        f'scrapyd = ["{node.url}"]'
    )
    (job,) = re.findall(r"is job (\w+)", run("tick").stdout)
    assert "is job" not in run("tick").stdout
    release()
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


def test_the_job_on_one_node_is_printed_though_another_is_down(site, redis_server):
    site.default = Reply('{"status": "ok", "jobid": "abc"}', mime="application/json")
    nodes = ("--scrapyd", site.url(), "--scrapyd", f"http://127.0.0.1:{free_port()}")
    nodes += ("--redis", redis_server.url)
    done = run("crawl", site.url(), *nodes, code=1, env={"PYTHONUNBUFFERED": ""})
    assert "is job abc" in done.stdout and "did not take the crawl" in done.stderr
