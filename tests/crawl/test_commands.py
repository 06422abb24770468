"""Bad input, resuming, and the other ways to start a crawl."""

import json
import os
import pty
from contextlib import suppress
from pathlib import Path

import pytest

from archiver.config.load import load
from tests.support.cli import ROOT, finish, run, run_json, wait_for
from tests.support.crawls import crawl, journalled, links, setting, start_crawl, text, tree, urls
from tests.support.ports import free_port
from tests.support.site import Raw, Reply, Until

URL = "http://127.0.0.1:9/"
PROJECT = {"SCRAPY_SETTINGS_MODULE": "archiver.settings"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["crwal"], "did you mean crawl"),
        (["crawl"], "nothing to crawl"),
        (["--set", "dense_frame=1GB", "ls"], "at most 67108864"),
        (["crawl", "http://"], "http://"),
        (["crawl", "file:///etc/passwd"], "file"),
        (["crawl", "http://me:hunter2@127.0.0.1/"], "credentials"),
        (["crawl", URL, "--dely", "1"], "--delay"),
        (["crawl", URL, "--delay", "-1"], "negative"),
        (["crawl", URL, "--delay", "nan"], "--delay"),
        (["crawl", URL, "--per-domain", "0"], "more than zero"),
        (["crawl", URL, "--scope", "hots"], "did you mean host"),
        (["crawl", URL, "--exclude", "("], "regular expression"),
        (["crawl", URL, "--resolve", "a.test"], "KEY=VALUE"),
        (["crawl", URL, "--collection", "../up"], "--collection"),
        (["crawl", URL, "--crawl-id", "a/b"], "--crawl-id"),
        (["crawl", URL, "-s", "ARCHIVER_DELEY=1"], "did you mean ARCHIVER_DELAY"),
        (["crawl", URL, "-s", "DOWNLOAD_DELEY=1"], "did you mean DOWNLOAD_DELAY"),
        (["crawl", URL, "-s", "SCHEDULER_FLUSH_ON_START=1"], "refused"),
        (["crawl", URL, "-s", "ARCHIVER_TRAPS=max_repeat=1"], "did you mean max_repeats"),
        (["crawl", URL, "-s", "ARCHIVER_SCOPE_RULES=no.such"], "no.such"),
        (["crawl", URL, "-s", "ARCHIVER_CA_FILE=none.pem"], "none.pem"),
        (["crawl", URL, "--archive", "a-file"], "not a folder"),
        (["crawl", URL, "--archive", "a-file/below"], "a-file/below"),
        (["crawl", URL, "--work", "a-file"], "work folder"),
        (["crawl", URL, "--redis", "hunter2@nowhere"], "Redis"),
        (["crawl", URL, "--config", "none.toml"], "none.toml"),
        (["crawl", "--seeds", "none.txt"], "none.txt"),
        (["crawl", "--seeds", "a-file"], "no valid seed"),
        (["crawl", "--feed"], "--redis"),
        (["ls"], "no archive"),
        (["ls", "--from", "yesterday"], "not a time"),
        (["block", "("], "regular expression"),
        (["estimate", "--days", "0"], "--days"),
    ],
)
def test_bad_input_gets_one_sentence_and_exit_2(arguments, cause):
    Path("a-file").write_text("not a url\n")
    done = run(*arguments, code=2)
    assert cause in done.stderr
    assert "hunter2" not in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert not Path("archive/crawls").exists()


def test_a_crawl_whose_seeds_all_failed_says_why(site):
    site["/robots.txt"] = text("User-agent: *\nDisallow: /private")
    seeds = f"http://127.0.0.1:{free_port()}/", site.url("/missing"), site.url("/private")
    said = crawl(*seeds, code=1).stderr
    assert all(cause in said for cause in ("connect", "404", "robots"))
    site["/fine"] = "fine"
    crawl(*seeds, site.url("/fine"))


def interrupted(site, *arguments):
    site["/"], site["/stuck"] = links("/stuck"), [Raw(600.0), "free"]
    process = start_crawl(site.url(), *arguments)
    wait_for(lambda: "/stuck" in site.targets() and journalled() == 2)
    process.kill()
    process.communicate()


def test_an_unfinished_crawl_is_not_replaced_by_accident(site):
    interrupted(site)
    site["/other"] = "other"
    for other in ([site.url("/other")], [site.url(), "--scope", "any"], ["--crawl-id", "x"]):
        assert "--restart" in crawl(*other, code=2).stderr
    crawl(site.url("/other"), "--restart")
    assert site.url("/stuck") not in urls()
    assert site.url() in urls()


def test_with_no_seeds_the_crawl_resumes_with_its_own_settings(site):
    interrupted(site, "--contact", "me@example.org", "--crawl-id", "first")
    assert run_json("crawl")["crawl"] == "first"
    assert "me@example.org" in site.hits[-1].headers["user-agent"]
    site.hits.clear()
    assert "over" in crawl(site.url(), "--crawl-id", "first").stderr
    assert site.hits == []


def test_state_is_refused_to_another_archive(site):
    site["/"] = "home"
    crawl(site.url(), "--work", "shared")
    refused = crawl(site.url(), "--work", "shared", "--archive", "other", code=2)
    assert "another archive" in refused.stderr


def test_a_newer_format_is_refused(archive):
    Path("archive/archive.json").write_text(json.dumps({"format": 3, "id": archive.id}))
    assert "upgrade" in run("ls", code=2).stderr


def test_scrapy_crawl_does_the_same_job_in_the_checkout(site, tmp_path):
    tree(site, 5)
    Path("seeds.txt").write_text(site.url("/0"))
    arguments = (
        "-a",
        f"seeds={tmp_path}/seeds.txt",
        "-a",
        "collection=news",
        "-s",
        "DOWNLOAD_DELAY=0",
    )
    arguments += tuple(setting(archive=tmp_path / "archive"))
    run("crawl", "archive", *arguments, program="scrapy", cwd=ROOT)
    assert len(urls()) == 6
    assert run_json("status")["collections"][0]["last"]["outcome"] == "finished"


def test_scrapy_crawl_has_the_same_exit_codes(site):
    def scrapy(*arguments, code):
        return run("crawl", "archive", *arguments, program="scrapy", env=PROJECT, code=code).stderr

    assert "did you mean seeds" in scrapy("-a", "seed=x", code=2)
    assert "404" in scrapy("-a", f"seeds={site.url()}", "-a", "delay=0", code=1)


def test_a_projects_own_pipeline_can_drop_items(site, tmp_path):
    Path("picky.py").write_text(
        "from scrapy.exceptions import DropItem\n"
        "class Picky:\n"
        "    def process_item(self, item):\n"
        "        if item.exchange.url.endswith('/2'):\n"
        "            raise DropItem('not that one')\n"
        "        return item\n"
    )
    tree(site, 4)
    crawl(site.url("/0"), "-s", 'ITEM_PIPELINES={"picky.Picky": 300}', env={"PYTHONPATH": "."})
    assert run_json("why", site.url("/2"))["detail"] == "not that one"
    assert len(urls()) == 4


def test_progress_is_live_on_a_terminal(site):
    shown = b""
    site["/"] = Reply("home", delay=Until(lambda: b"queued" in shown))
    ours, theirs = pty.openpty()
    process = start_crawl(site.url(), stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    with suppress(OSError):  # how Linux says that the other end is closed
        while data := os.read(ours, 4096):
            shown += data
    assert b"queued" in shown and b"\x1b[" in shown
    assert "Finished" in finish(process).stdout
    os.close(ours)


def test_estimate_gives_the_textbook_figures():
    arguments = "--pages", "5 billion", "--page-size", "2MB", "--page-time", "60ms", "--days", "1"
    said = run("estimate", *arguments).stdout
    assert all(figure in said for figure in ("10 PB", "3,472", "116 GB/s"))
    assert run_json("estimate", "--pages", "86400", "--page-size", "1kB")["workers"] == 1


@pytest.mark.parametrize("name", ["archive", "work", "lookup_folder", "search_folder"])
def test_a_folder_in_the_file_is_relative_to_the_file(name):
    Path("etc").mkdir()
    Path("etc/archiver.toml").write_text(f'{name} = "data"')
    assert getattr(load({"config": "etc/archiver.toml"}).settings, name) == "etc/data"
