"""Workers that share a crawl, each with a browser."""

import signal
import time
from collections import Counter

import pytest

from tests.support import cli
from tests.support.apps import ALWAYS, app, app_urls, script, shell
from tests.support.crawls import captures, gaps, seed_file, setting, start_crawl, urls
from tests.support.site import Reply

DOMAINS, PAGES = 8, 3
CONTACTS = "first@example.org", "second@example.org"  # they tell the workers' requests apart


def serve(site):
    """Each page needs one library and one file of its own from a domain that all of them use."""
    app(site, PAGES)
    shared, code = site.url("", "shared.test"), site["/app.js"].body
    site["/app.js"] = script(f"""
        document.head.append(Object.assign(document.createElement('script'), {{
          src: '{shared}' + '/library' + '.js' }}));
    """)
    site["/library.js"] = script(
        f"new Image().src = '{shared}/' + location.hostname + location.pathname; {code}"
    )
    pages = [f"/site{n}.test/{page}" for n in range(DOMAINS) for page in range(PAGES)]
    own = {url for n in range(DOMAINS) for url in app_urls(site, PAGES, f"site{n}.test")}
    return own | {shared + path for path in [*pages, "/library.js", "/robots.txt"]}


def start_workers(site, redis_server, lease=30):
    common = *seed_file(site, DOMAINS), "--redis", redis_server.url, "--crawl-id", "c", *ALWAYS
    common += "--delay", "0.2", *setting(lease_seconds=lease)
    return [
        cli.start("crawl", *common, "--work", f"work{n}", "--contact", CONTACTS[n])
        for n in range(2)
    ]


@pytest.mark.parametrize("kind", ["redis_server", "redis_cluster"])
def test_a_domain_that_all_pages_load_from_keeps_its_delay(site, kind, request):
    wanted, redis_server = serve(site), request.getfixturevalue(kind)
    said = [cli.finish(worker, timeout=240).stderr for worker in start_workers(site, redis_server)]
    assert urls() == wanted, said
    assert min(gaps(site)["shared.test"]) > 0.195
    # A domain that moves to the second worker as it joins leaves its files with the first.
    assert Counter(site.targets())["/library.js"] <= 2
    rendered = [row for row in captures() if row.rendered]
    assert len(rendered) == DOMAINS * PAGES


@pytest.mark.parametrize("has_library", [True, False])
def test_a_worker_that_is_killed_loses_no_page_and_no_request(site, redis_server, has_library):
    """The other worker's pages have had the library too, and yet nothing has stored it."""
    wanted = serve(site)
    workers = start_workers(site, redis_server, lease=10)
    cli.wait_for(lambda: sum("/api/" in target for target in site.targets()) > 8, 120)
    agent = [hit.headers["user-agent"] for hit in site.hits if hit.target == "/library.js"][-1]
    (holder,) = (n for n, contact in enumerate(CONTACTS) if contact in agent)
    killed = workers.pop(holder if has_library else 1 - holder)
    killed.send_signal(signal.SIGKILL)
    cli.finish(killed, code=None)
    cli.finish(workers[0], timeout=240)
    assert urls() == wanted
    assert len({row.url for row in captures() if row.rendered}) == DOMAINS * PAGES


def test_a_file_that_arrives_after_a_lost_lease_is_read_again(site, redis_server):
    site["/"] = shell("""document.head.append(Object.assign(document.createElement('link'), {
        rel: 'stylesheet', href: '/la' + 'te'}))""")
    sheet = ".unused { background: url(/picture) }"  # so only our own reading finds it
    site["/late"] = [Reply(sheet, mime="text/css", delay=15), Reply(sheet, mime="text/css")]
    common = "--redis", redis_server.url, *ALWAYS, *setting(lease_seconds=5)
    worker = start_crawl(site.url(), *common)
    cli.wait_for(lambda: "/late" in site.targets())
    worker.send_signal(signal.SIGSTOP)
    time.sleep(6)
    worker.send_signal(signal.SIGCONT)
    cli.finish(worker)
    assert site.url("/picture") in urls()
