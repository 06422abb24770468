"""A site that fails for a while loses no page, and a crawl that has gaps says so."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.cli import finish, run, run_json, wait_for
from tests.support.crawls import (
    ANY_HOST,
    captures,
    crawl,
    image,
    links,
    pages_hit,
    reasons,
    setting,
    start_crawl,
    text,
    tree,
    urls,
)
from tests.support.ports import free_port
from tests.support.site import Raw, Reply, Until

CUT = b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\nstart"
FAILURES = {
    "503": Reply("down", 503),
    "429": Reply("slow down", 429),
    "530": Reply("origin error", 530),
    "hang-up": Raw(),
    "cut": Raw(CUT),
    "not-http": Raw(b"ERR too many clients\r\n\r\n"),
    "silence": Raw(30.0),
    "stall": Raw(CUT, 30.0),
}
# The short timeout holds only for the requests that are to fail: a busy machine can delay any.
CLIENT = """
from dataclasses import replace
from archiver.net.http import HttpClient

class Client:
    def __init__(self, options, resolver):
        self.hasty = HttpClient(replace(options, idle_timeout=0.3), resolver)
        self.patient, self.asked = HttpClient(options, resolver), 0

    async def fetch(self, fetch):
        self.asked += 1
        return await (self.hasty if 10 < self.asked <= 21 else self.patient).fetch(fetch)

    async def close(self):
        await self.hasty.close()
        await self.patient.close()
"""
# Three requests go to a port where nothing listens.
REFUSED = """
import socket
from dataclasses import replace
from archiver.net.http import HttpClient

closed = socket.socket()
closed.bind(("127.0.0.1", 0))

class Client(HttpClient):
    asked = 0

    async def fetch(self, fetch):
        self.asked += 1
        if 12 < self.asked <= 15:
            fetch = replace(fetch, url=f"http://127.0.0.1:{closed.getsockname()[1]}/")
        return await super().fetch(fetch)
"""


def fail_for_a_while(site, after, requests, answer=FAILURES["503"], spare=()):
    """After so many requests, the next ones fail. Gives the list of those."""
    healthy, failed = site.default, []

    def page(hit):
        if len(site.hits) > after and len(failed) < requests and hit.target not in spare:
            failed.append(hit)
            return answer
        return healthy(hit)

    site.default = page
    return failed


def assert_whole(site, pages):
    newest = {row.url: (row.status, row.truncated) for row in captures() if row.kind != "robots"}
    assert newest == {site.url(f"/{n}"): (200, None) for n in range(pages)}
    assert reasons() == {}


@pytest.mark.parametrize("form", FAILURES)
def test_an_outage_in_mid_crawl_costs_no_page_whatever_its_form(site, form):
    tree(site, 40)
    failed = fail_for_a_while(site, 10, 11, FAILURES[form])
    # With no retries and no last round, a URL that was charged once would be lost.
    strict = setting(retries=0, retry_at_end=False, retry_delay=0.02, outage_patience=60)
    if form in ("silence", "stall"):
        Path("timeouts.py").write_text(CLIENT)
        strict += setting(protocols="http=timeouts.Client")
    done = crawl(site.url("/0"), *strict, env={"PYTHONPATH": "."})
    assert len(failed) == 11
    assert_whole(site, 40)
    assert "gaps" not in done.stdout


@pytest.mark.parametrize("connections", ["1", "4"])
@pytest.mark.parametrize("form", ["403", "notice 200", "notice 503"])
def test_a_site_that_turns_all_requests_away_for_a_while_loses_no_page(site, form, connections):
    tree(site, 40)
    answer = Reply("denied", 403)
    if form != "403":
        answer = Reply("", 302, {"Location": "/notice"})
        site["/notice"] = Reply("Back soon", int(form[-3:]))
    failed = fail_for_a_while(site, 10, 14, answer)
    patient = setting(retry_delay=0.01, outage_patience=60)
    crawl(site.url("/0"), "--per-domain", connections, *patient)
    assert len(failed) == 14
    newest = {row.url: row.status for row in captures()}
    assert [newest.get(site.url(f"/{n}")) for n in range(40)] == [200] * 40


@pytest.mark.parametrize(
    ("late", "until"),
    [(10, 13), (10, 20), (11, 30)],
    ids=["a page after denials", "a page in the outage", "a denial after the outage"],
)
def test_an_answer_that_others_overtake_costs_no_page(site, late, until):
    tree(site, 40)
    fail_for_a_while(site, 10, 14, Reply("denied", 403))
    prompt, overtaken = site.default, Until(lambda: len(site.hits) >= until)
    site.default = lambda hit: (
        replace(prompt(hit), delay=overtaken) if len(site.hits) == late else prompt(hit)
    )
    crawl(site.url("/0"), "--per-domain", "2", *setting(retry_delay=0.01, outage_patience=60))
    assert_whole(site, 40)


def test_denials_just_before_a_server_goes_down_cost_no_page(site):
    tree(site, 40)
    fail_for_a_while(site, 10, 2, Reply("denied", 403))
    Path("refused.py").write_text(REFUSED)
    plugged = setting(retry_delay=0.01, outage_patience=60, protocols="http=refused.Client")
    crawl(site.url("/0"), *plugged, env={"PYTHONPATH": "."})
    assert_whole(site, 40)


def test_a_maintenance_page_that_works_is_not_taken_for_the_site(site):
    tree(site, 40)
    healthy, denied = site.default, []

    def page(hit):
        if hit.target.startswith("/notice"):
            return Reply("<img src=/notice.png>Back soon")
        if len(site.hits) > 10 and len(denied) < 14:
            denied.append(hit)
            return Reply("", 302, {"Location": f"/notice?from={hit.target}"})
        return healthy(hit)

    site.default = page
    crawl(site.url("/0"), "--per-domain", "4", *setting(retry_delay=0.01, outage_patience=60))
    newest = {row.url: row.status for row in captures()}
    assert [newest.get(site.url(f"/{n}")) for n in range(40)] == [200] * 40


def test_a_site_that_shuts_the_crawler_out_is_a_gap(site):
    tree(site, 40)
    failed = fail_for_a_while(site, 10, 999, Reply("denied", 403))
    done = crawl(site.url("/0"), *setting(retry_delay=0.01, outage_patience=0.2))
    assert "Finished with gaps" in done.stdout
    assert set(reasons().values()) == {"http-403"}
    assert len(failed) <= 24


def test_closed_pages_of_a_working_site_are_captured_once_and_are_no_gap(site):
    closed = [f"/closed{n}" for n in range(30)]
    site["/"] = links(*closed)
    site.default = lambda hit: Reply("denied", 403) if "closed" in hit.target else None
    done = crawl(site.url(), *setting(outage_patience="1h"))
    assert {site.targets().count(path) for path in closed} == {1}
    assert site.targets().count("/") == 4  # it is the witness after 3, 9 and 21 of them
    assert "gaps" not in done.stdout


def test_a_failing_site_is_probed_ever_less_often_also_with_many_connections(site):
    tree(site, 120)
    healthy, failed = site.default, []

    def page(hit):
        if len(site.hits) > 30 and (not failed or hit.time < failed[0] + 2.5):
            failed.append(hit.time)
            return FAILURES["503"]
        return healthy(hit)

    site.default = page
    crawl(site.url("/0"), "--per-domain", "4", *setting(retry_delay=0.1))
    assert_whole(site, 120)
    assert len(failed) <= 30


def test_a_chain_of_pages_outlasts_an_outage_though_robots_txt_still_answers(site):
    site.default = lambda hit: links(f"/{min(int(hit.target[1:]) + 1, 5)}")
    site["/robots.txt"] = text("")
    fail_for_a_while(site, 3, 14)
    crawl(site.url("/0"), *setting(retry_delay=0.01, outage_patience=60))
    assert_whole(site, 6)


@pytest.mark.parametrize("form", ["503", "not-http"])
@pytest.mark.parametrize("spare", [(), ("/robots.txt",)], ids=["all", "pages only"])
def test_a_site_that_fails_at_first_contact_gets_the_full_patience(site, spare, form):
    tree(site, 10)
    fail_for_a_while(site, 0, 9, FAILURES[form], spare)
    crawl(site.url("/0"), *setting(retry_delay=0.01, outage_patience=60))
    assert_whole(site, 10)


def test_broken_urls_do_not_hold_their_site_up(site):
    broken = [f"/broken{n}" for n in range(30)]
    site["/"], site["/last"] = links(*broken, "/last"), "last"
    site.default = lambda hit: text("", 500) if "broken" in hit.target else None
    # Had the site been taken for failing, it would be waited for until the test's time is up.
    done = crawl(site.url(), "--json", *setting(outage_patience="1h"))
    assert reasons() == {site.url(path): "http-500" for path in broken}
    assert {site.targets().count(path) for path in broken} == {5}
    assert [row.status for row in captures(url=site.url())] == [200]
    assert site.url("/last") in urls()
    gaps = json.loads(done.stdout)["gaps"]
    assert (gaps["urls"], gaps["sites"], gaps["seeds"]) == (30, {site.url(""): 30}, [])


def test_nor_does_a_broken_seed_or_a_broken_image_on_another_site(site):
    site["/broken"], site["/i"] = text("", 500), text("", 503)
    site["/good"] = f'<img src="{site.url("/i", "cdn.test")}">'
    crawl(site.url("/broken"), site.url("/good"), *ANY_HOST, *setting(outage_patience="1h"))
    assert reasons() == {site.url("/broken"): "http-500", site.url("/i", "cdn.test"): "http-503"}


def test_a_failing_host_does_not_hold_up_the_others_of_its_domain(site):
    def waits():
        return [domain["waits_for"] for domain in run_json("status")["crawls"][0]["stalled"]]

    tree(site, 30)
    site["old.a.test", "/robots.txt"] = Reply(status=503)
    seeds = site.url("/0", "old.a.test"), site.url("/0", "www.a.test")
    process = start_crawl(*seeds, *ANY_HOST, *setting(retry_delay=600))
    wait_for(lambda: len(pages_hit(site)) == 30)
    wait_for(lambda: waits() == ["a failing site (robots-unreachable)"])
    process.terminate()
    finish(process)


@pytest.mark.parametrize("backend", ["sqlite", "redis"])
def test_what_failed_is_tried_once_more_when_all_else_is_done(site, backend, request):
    shared = ["--redis", request.getfixturevalue("redis_server").url] if backend == "redis" else []
    tree(site, 40, delay=0.05)
    pages = site.default

    def is_late():
        return ("slow.test", "/39") in {(hit.host, hit.target) for hit in site.hits}

    site.default = lambda hit: pages(hit) if hit.host != "down.test" or is_late() else Raw()
    site["flaky.test", "/0"] = links("/late")
    site["flaky.test", "/late"] = lambda hit: '<img src="/i">' if is_late() else text("", 502)
    site["/i"] = image()
    seeds = (site.url("/0", f"{name}.test") for name in ("slow", "down", "flaky"))
    impatient = setting(retry_delay=0.01, outage_patience=0)
    done = crawl(*seeds, *ANY_HOST, *shared, *impatient, "--workers", 2, "--json")
    assert {site.url("/39", "down.test"), site.url("/i", "flaky.test")} <= urls()
    assert (reasons(), json.loads(done.stdout)["gaps"]) == ({}, None)


def test_deferred_urls_outlive_a_kill(site):
    site["/"], site["/stuck"] = links("/flaky", "/stuck"), [Raw(600.0), "free"]
    site["/flaky"] = [text("", 502), "fine"]
    process = start_crawl(site.url(), *setting(retries=0))
    wait_for(lambda: "/stuck" in site.targets())
    wait_for(lambda: run_json("status")["crawls"][0]["deferred"] == 1)
    assert run_json("why", site.url("/flaky"))["state"] == "queued"
    process.kill()
    process.communicate()
    crawl()
    assert captures(url=site.url("/flaky"))[-1].status == 200


def test_a_host_that_never_answered_gets_no_patience():
    seed = f"http://127.0.0.1:{free_port()}/"
    assert "connect" in crawl(seed, *setting(outage_patience="1h"), code=1).stderr


def test_no_site_is_waited_for_past_the_time_limit_and_it_is_still_named(site):
    tree(site, 10)
    failed = fail_for_a_while(site, 3, 10**6)
    patient = setting(retry_delay=0.01, outage_patience="1h")
    process = start_crawl(site.url("/0"), "--max-time", "1h", "--json", *patient)
    wait_for(lambda: len(failed) > 4)  # the limit must not come before the outage
    run("steer", *setting(max_time="1s"))
    result = json.loads(finish(process).stdout)
    assert (result["outcome"], [*result["gaps"]["sites"]]) == ("max-time", [site.url("")])


def test_a_crawl_with_gaps_names_its_seeds_and_sites_everywhere(site):
    site["/"], site["down.test", "/robots.txt"] = "home", Reply(status=503)
    good, down = site.url("/", "good.test"), site.url("/", "down.test")
    Path("archiver.toml").write_text(f"""
        resolve = {{ "*" = "127.0.0.1" }}
        [collections.c]
        seeds = ["{good}", "{down}"]
        schedule = "0 0 1 1 *"
        delay = 0
        retry_delay = 0.01
        outage_patience = 0.2
    """)
    line = f"Gaps: 1 URL missing (1 on {down[:-1]}). Seeds not captured: {down}"
    ticked = run("tick").stdout
    assert "finished with gaps" in ticked
    assert line in ticked
    said = run("crawl", "--collection", "c", "--crawl-id", "2").stdout.splitlines()
    assert (said[0].startswith("Finished with gaps"), said[-1]) == (True, line)
    assert f"gap seed {down}" in json.loads(Path("archive/crawls/c/2.json").read_text())["counts"]
    gaps = {"urls": 1, "sites": {down[:-1]: 1}, "seeds": [down], "seed_count": 1}
    assert run_json("crawl", "--collection", "c")["gaps"] == gaps
    assert run_json("status")["collections"][0]["last"]["gaps"] == gaps
    assert line in run("status").stdout
    project = {"SCRAPY_SETTINGS_MODULE": "archiver.settings"}
    logged = run("crawl", "archive", "-a", "collection=c", program="scrapy", env=project).stderr
    assert line in logged
