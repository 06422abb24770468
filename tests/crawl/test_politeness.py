"""robots.txt, delays and retries, judged by the server's own log."""

import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.cli import finish, run, run_json, start, wait_for
from tests.support.crawls import (
    ANY_HOST,
    IMPATIENT,
    captures,
    crawl,
    gaps,
    least_gap,
    links,
    pages_hit,
    reasons,
    redirect,
    seed_file,
    setting,
    start_crawl,
    text,
    tree,
    urls,
)
from tests.support.ports import free_port
from tests.support.site import Raw, Reply

JITTER = 0.02
RULES = "User-agent: *\nDisallow: /no\n"


def on(site, host):
    return [hit.target for hit in site.hits if hit.host == f"{host}.test"]


def crawl_hosts(site, hosts, *arguments, **options):
    return crawl(
        *(site.url("/", f"{host}.test") for host in hosts), *ANY_HOST, *arguments, **options
    )


def test_robots_txt_in_its_many_forms(site):
    forms = {
        "bom": (text(b"\xef\xbb\xbf" + RULES.encode()), False),
        "latin": (text(b"# caf\xe9\n" + RULES.encode()), False),
        "named": (
            text("User-agent: scrapy-archiver\nDisallow: /no\n\nUser-agent: *\nAllow: /"),
            False,
        ),
        "moved": (redirect("/rules"), False),
        "html": ("<html><body>Welcome</body></html>", True),
        "missing": (text(RULES, 404), True),
        "looping": (redirect("/robots.txt"), True),
    }
    site["/"], site["/rules"] = links("/no", "/yes", "/robots.txt"), text(RULES)
    for host, (reply, _) in forms.items():
        site[f"{host}.test", "/robots.txt"] = reply
    crawl_hosts(site, forms)
    assert {host: "/no" in on(site, host) for host in forms} == {h: f[1] for h, f in forms.items()}
    assert all("/yes" in on(site, host) for host in forms)
    assert on(site, "bom").count("/robots.txt") == 1
    assert reasons()[site.url("/no", "bom.test")] == "robots"


def test_max_size_does_not_cut_the_rules_of_robots_txt(site):
    site["/"], site["/robots.txt"] = links("/no", "/yes"), text("# Welcome.\n" * 200 + RULES)
    crawl(site.url(), *setting(max_size=1000))
    assert reasons() == {site.url("/no"): "robots"}
    assert "/no" not in site.targets()


def test_nothing_is_fetched_until_robots_txt_answers(site):
    site["/"] = "home"
    site["late.test", "/robots.txt"] = [text("", 503), text("", 503), text(RULES)]
    site["never.test", "/robots.txt"] = text("", 500)
    site["hangs.test", "/robots.txt"] = Raw(30.0)
    options = *setting(retries=2), *IMPATIENT
    # The short time-out has a crawl of its own, since it could hit a site that does answer.
    hasty = "--collection", "hasty", *setting(idle_timeout=0.5)
    hanging = start_crawl(site.url("/", "hangs.test"), *ANY_HOST, *options, *hasty)
    crawl_hosts(site, ["late", "never"], *options)
    finish(hanging, code=1)
    wait_for(lambda: len(on(site, "hangs")) >= 3)  # the crawl has not waited for the server
    assert on(site, "late") == ["/robots.txt"] * 3 + ["/"]
    assert on(site, "never") == on(site, "hangs") == ["/robots.txt"] * 3
    assert reasons() == {
        site.url("/", f"{h}.test"): "robots-unreachable" for h in ("never", "hangs")
    }


def test_robots_txt_is_read_again_when_it_is_old(site):
    tree(site, 8, delay=0.15)
    site["/robots.txt"] = [text(""), text("User-agent: *\nDisallow: /7")]
    crawl(site.url("/0"), *setting(robots_ttl=0.5))
    assert reasons() == {site.url("/7"): "robots"}


def test_crawl_delay_is_held_or_the_site_is_set_aside(site):
    site["/"] = links("/a", "/b")
    site["slow.test", "/robots.txt"] = text("User-agent: *\nCrawl-delay: 0.5")
    site["day.test", "/robots.txt"] = text("User-agent: *\nCrawl-delay: 86400")
    crawl_hosts(site, ["slow", "day"])
    assert len(gaps(site)["slow.test"]) == 3
    assert min(gaps(site)["slow.test"]) >= 0.5 - JITTER
    assert reasons() == {site.url("/", "day.test"): "crawl-delay"}


def test_a_robots_txt_that_redirects_is_read_under_a_long_delay(site):
    site["/robots.txt"], site["/rules"] = redirect("/rules"), text("User-agent: *\nDisallow: /")
    assert "robots" in crawl(site.url(), "--delay", "5.3", code=1).stderr
    assert site.targets() == ["/robots.txt", "/rules"]


def test_two_collections_each_give_up_on_a_failing_domain(site):
    site["/robots.txt"] = Reply(status=503, delay=0.3)
    for process in [start_crawl(site.url(), "--collection", name, *IMPATIENT) for name in "ab"]:
        assert "robots-unreachable" in finish(process, code=1).stderr
    assert site.targets() == ["/robots.txt"] * 8


def test_a_pause_that_outlasts_the_crawl_is_not_waited_for(site):
    site["/"], site["/a"] = links("/a", "/b"), text("", 503, **{"Retry-After": "1800"})
    crawl(site.url(), "--max-time", "10m")
    assert reasons()[site.url("/b")] == "retry-after"


def test_no_url_is_charged_for_a_server_that_is_down_for_a_while():
    asked = []

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if len(asked) == 2:  # before the answer, so that the next request is refused
                self.server.server_close()
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + links("/1", "/2", "/3").encode())

    port = free_port()
    with HTTPServer(("127.0.0.1", port), Pages) as server:
        process = start_crawl(f"http://127.0.0.1:{port}/", "--delay", "0.3")
        server.handle_request(), server.handle_request()
    time.sleep(2.5)  # longer than all the retries of one URL
    with HTTPServer(("127.0.0.1", port), Pages) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        finish(process)
        server.shutdown()
    assert asked == ["/robots.txt", "/", "/1", "/2", "/3"]
    assert reasons() == {}


def test_the_default_delay_is_a_second_for_the_whole_domain(site):
    site["/"] = f'<img src="{site.url("/i", "img.a.test")}">'
    run("crawl", site.url("/", "www.a.test"), *ANY_HOST)
    times = [hit.time for hit in site.hits]
    assert len(times) == 4
    assert all(times[n + 1] - times[n] >= 1 - JITTER for n in range(3))


def test_several_connections_still_keep_the_delay(site):
    tree(site, 25, delay=0.2)
    arguments = "--delay", "0.05", "--per-domain", "3", *setting(latency_factor=0)
    crawl(site.url("/0"), *arguments)
    assert least_gap(site) >= 0.05 - JITTER
    assert len({hit.connection for hit in site.hits}) == 3


def test_a_slow_server_is_asked_less_often(site):
    tree(site, 7, delay=0.25)
    crawl(site.url("/0"), "--delay", "0.05")
    assert min(gaps(site)["127.0.0.1"][-2:]) > 0.35


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_pauses_the_whole_domain(site, status):
    def busy(_):
        wait = "1" if status == 429 else formatdate(time.time() + 2.5, usegmt=True)
        return text("", status, **{"Retry-After": wait})

    site["/"], site["/a"], site["/b"] = links("/a", "/b"), [busy, "a"], "b"
    crawl(site.url())
    assert sorted(pages_hit(site)) == ["/", "/a", "/a", "/b"]
    assert gaps(site)["127.0.0.1"][2] >= 1 - JITTER
    assert [row.status for row in captures(url=site.url("/a"))] == [status, 200]


def test_a_very_long_pause_sets_the_domain_aside_for_later_crawls_too(site):
    site["/"], site["/a"] = links("/a", "/b"), text("", 429, **{"Retry-After": "86400"})
    crawl(site.url())
    assert reasons() == {site.url("/a"): "retry-after", site.url("/b"): "retry-after"}
    assert "retry-after" in crawl(site.url(), code=1).stderr
    assert pages_hit(site) == ["/", "/a"]


def test_retries_are_bounded_and_back_off(site):
    site["/"] = links("/broken", "/silent", "/flaky", "/gone")
    site["/broken"], site["/silent"], site["/flaky"] = text("", 500), Raw(), [text("", 502), "ok"]
    crawl(site.url(), *setting(retries=2, retry_delay=0.2), *IMPATIENT)
    times = [hit.time for hit in site.hits if hit.target == "/broken"]
    assert len(times) == 3
    assert times[1] - times[0] >= 0.2
    assert times[2] - times[1] >= 0.4
    assert site.targets().count("/gone") == 1
    assert reasons() == {site.url("/broken"): "http-500", site.url("/silent"): "disconnect"}
    assert run_json("why", site.url("/broken"))["state"] == "failed"


def test_a_fast_domain_does_not_wait_behind_a_slow_one(site):
    site.default = lambda hit: Reply(delay=0.1 * (hit.host == "slow.test"))
    slow = [site.url(f"/{n}", "slow.test") for n in range(200)]
    fast = [site.url(f"/{n}", "fast.test") for n in range(5)]
    process = start_crawl(*slow, *fast, *ANY_HOST)
    wait_for(lambda: len(on(site, "fast")) == 6)
    assert len(on(site, "slow")) < 50
    process.terminate()
    finish(process)


def test_a_block_stops_running_and_later_crawls_and_can_hide(site):
    tree(site, 100_000, delay=0.05)
    process = start_crawl(*seed_file(site, 1))
    wait_for(lambda: len(site.hits) > 3)
    run("block", "site0.test", "--note", "asked by mail")
    finish(process)
    assert {*reasons().values()} == {"blocked"}
    before, page = len(site.hits), site.url("/0", "site0.test")
    assert "blocked" in crawl(*seed_file(site, 1), code=1).stderr
    assert len(site.hits) == before
    assert "site0.test" in run("get", page).stdout
    run("block", "site0.test", "--hide")
    assert run("get", page, code=1).stdout == ""
    assert [(b["hide"], b["note"]) for b in run_json("block", "--list")] == [
        (True, "asked by mail")
    ]
    run("block", "site0.test", "--lift")
    assert "site0.test" in run("get", page).stdout


def test_status_names_what_a_domain_waits_for(site):
    site["/"], site["/a"] = links("/a", "/b"), text("", 503, **{"Retry-After": "600"})
    process = start("crawl", site.url(), "--delay", "0")
    wait_for(lambda: "/a" in site.targets())

    def long_stalled():
        crawls = run_json("status")["crawls"]
        return [c for c in crawls if any(domain["seconds"] > 60 for domain in c["stalled"])]

    (found,) = wait_for(long_stalled)
    assert (found["state"], len(found["workers"]), found["queued"]) == ("running", 1, 2)
    assert found["stalled"][0]["waits_for"] == "Retry-After (HTTP 503)"
    assert run_json("why", site.url("/b"))["state"] == "queued"
    wait_for(lambda: site.url() in urls())  # an idle worker commits
    process.terminate()
    finish(process)
    assert "interrupted" in run("status").stdout
