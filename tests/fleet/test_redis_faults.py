"""A Redis that fails over, evicts keys, or has an ACL."""

import re
import subprocess
import sys

import pytest

from tests.fleet.holding import hold
from tests.support.cli import ROOT, finish, run, run_json, wait_for
from tests.support.crawls import (
    QUICK,
    captures,
    crawl,
    seed_file,
    setting,
    start_crawl,
    tree,
    tree_urls,
    urls,
)
from tests.support.redis_server import RedisServer
from tests.support.relay import Relay


def test_workers_follow_a_failover_to_the_new_primary(site):
    tree(site, 40, delay=0.05)
    quick = "--repl-diskless-sync-delay", "0"
    with RedisServer(*quick) as old, RedisServer(*quick) as new, Relay(old.port) as name:
        new.client.replicaof("127.0.0.1", old.port)
        wait_for(lambda: new.client.info()["master_link_status"] == "up")
        shared = "--redis", f"redis://127.0.0.1:{name.port}/0", *setting(lease_seconds=3)
        process = start_crawl(*seed_file(site, 6), *shared, "--workers", 2)
        wait_for(lambda: len(site.hits) > 40)
        new.client.replicaof("NO", "ONE")
        name.target_port = new.port
        old.client.replicaof("127.0.0.1", new.port)
        assert "Finished" in finish(process).stdout
    assert urls() == tree_urls(site, 6, 40)
    run("verify")


def test_a_crawl_waits_for_a_redis_that_is_down_when_it_starts(site, redis_server):
    tree(site, 5)
    redis_server.kill()
    arguments = *seed_file(site, 1), "--redis", redis_server.url
    assert "is unreachable" in crawl(*arguments, *setting(state_patience=0.3), code=1).stderr
    process = start_crawl(*arguments)
    assert "Trying again for 30 s" in process.stderr.readline()
    redis_server.start()
    assert "Finished" in finish(process).stdout
    assert urls() == tree_urls(site, 1, 5)


# Runs the command, and makes a call fail as in a restart: the last of these, once they have come.
_DROP_A_CALL = """
import sys
from archiver.cli.main import main
from archiver.state.base import UnreachableError
from archiver.state.redis_partitions import Partitions

real, doomed = Partitions.run, sys.argv.pop(1).split()

def call(self, name, *arguments):
    if doomed[:1] == [name] and doomed.pop(0) and not doomed:
        raise UnreachableError("Redis went away")
    return real(self, name, *arguments)

Partitions.run = call
main()
"""


@pytest.mark.parametrize("call", ["seed", "join", "finish", "finish crawls crawls"])
def test_a_crawl_outlasts_a_restart_at_either_end(site, redis_server, call):
    tree(site, 5)
    arguments = "crawl", *QUICK, *seed_file(site, 1), "--redis", redis_server.url
    command = [sys.executable, "-c", _DROP_A_CALL, call, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert "Redis went away. Trying again" in done.stderr
    assert (done.returncode, done.stdout.split()[0]) == (0, "Finished")
    assert urls() == tree_urls(site, 1, 5)


def test_a_crawl_whose_end_redis_has_forgotten_does_not_block_the_next(site, redis_server):
    tree(site, 12, delay=0.1)
    arguments = *seed_file(site, 1), "--redis", redis_server.url
    process = start_crawl(*arguments, "--crawl-id", "first")
    wait_for(lambda: site.hits)
    redis_server.client.save()
    assert "Finished" in finish(process).stdout
    redis_server.kill()
    redis_server.start()
    assert "Finished" in crawl(*arguments, "--crawl-id", "second").stdout
    assert len(captures()) == 2 * len(tree_urls(site, 1, 12))


def evict(server):
    """Makes Redis drop keys for a moment, as a careless change of its settings would."""
    server.client.config_set("maxmemory-policy", "allkeys-lru")
    server.client.config_set("maxmemory", 1)
    wait_for(lambda: server.client.info()["evicted_keys"])
    server.client.config_set("maxmemory", 0)


def test_a_crawl_whose_keys_are_evicted_fails_and_is_not_resumed(site, redis_server):
    tree(site, 60, delay=0.05)
    release = hold(site, "/30")
    arguments = *seed_file(site, 3), "--redis", redis_server.url
    process = start_crawl(*arguments)
    wait_for(lambda: len(site.hits) > 20)
    evict(redis_server)
    release()
    said = finish(process, code=1).stderr
    assert "dropped keys" in said
    assert "Nothing is lost" not in said
    last = run_json("status", "--redis", redis_server.url)["collections"][0]["last"]
    assert last["outcome"] == "abandoned"
    assert "Starting" in crawl(*arguments).stderr
    assert urls() == tree_urls(site, 3, 60)


@pytest.mark.parametrize("lacking", ["", "+info"])
def test_the_acl_in_the_manual_is_enough(site, redis_server, lacking):
    rules = re.search(r"^user archiver on >\S+ (.*)", (ROOT / "docs/fleet.md").read_text(), re.M)[1]
    granted = [rule for rule in rules.split() if rule != lacking]
    redis_server.client.execute_command("ACL", "SETUSER", "archiver", "on", ">hunter2", *granted)
    tree(site, 5)
    url = redis_server.url.replace("//", "//archiver:hunter2@")
    said = crawl(site.url("/0"), "--redis", url, code=2 if lacking else 0).stderr
    assert lacking in said
    assert "hunter2" not in said
