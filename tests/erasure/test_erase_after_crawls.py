"""Erasure through the installed command, with the state and the log that real crawls leave."""

import threading

from tests.erasure.scene import assert_whole
from tests.support import cli
from tests.support.crawls import captures, crawl, links, payload, start_crawl
from tests.support.foreign import text
from tests.support.site import Raw, Reply, Until
from tests.support.traces import files_with, holds

WORDS = ["zebediahquux", "marmaladecrime", "etagofshame"]
SAME = b"<p>" + text("same")


def state_with_words(server):
    client = server.client
    readers = {b"string": client.get, b"hash": client.hgetall, b"set": client.smembers}
    readers |= {b"list": lambda key: client.lrange(key, 0, -1)}
    readers |= {b"zset": lambda key: client.zrange(key, 0, -1)}
    values = ((key, readers[client.type(key)](key)) for key in client.scan_iter())
    return [key for key, value in values if holds(repr(value).encode(), WORDS)]


def test_the_state_forgets_the_page(site, any_state):
    site["/"] = "Home"
    site["/zebediahquux"] = Reply(
        b"<title>marmaladecrime</title><a href='mailto:marmaladecrime@a.test'>x</a>" + SAME,
        headers={"ETag": '"etagofshame"'},
    )
    site["/sitemap.xml"] = Reply(status=404)
    site["/list"] = links("/zebediahquux")
    for _ in range(2):
        crawl(site.url("/"), site.url("/list"))
    assert (
        any(map(state_with_words, any_state)) if any_state else files_with(WORDS, "archive/.work")
    )
    cli.run("erase", site.url("/list"), "--yes")
    assert "2 captures erased" in cli.run("erase", site.url("/zebediahquux"), "--yes").stdout
    assert files_with(WORDS) == [] and not any(map(state_with_words, any_state))
    cli.run("verify")


def test_a_state_that_took_no_part_refers_to_no_erased_original(site):
    site["/a"] = site["/b"] = Reply(SAME)
    crawl(site.url("/a"), "--scope", "page", "--work", "theirs")
    cli.run("erase", site.url("/a"), "--yes")
    crawl(site.url("/b"), "--scope", "page", "--work", "theirs")
    assert [payload(row) for row in captures(url=site.url("/b"))] == [SAME]
    assert_whole()


def test_it_waits_for_a_crawl_whose_open_segment_refers_to_the_page(site):
    release = threading.Event()

    site["/a"] = site["/b"] = Reply(SAME + links("/last").encode())
    # A worker that only waited to try again would be idle, and would seal its segment.
    site["/last"] = Raw(
        Until(release.is_set), b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nThe end"
    )
    crawl(site.url("/a"), "--scope", "page")
    running = start_crawl(site.url("/b"))
    try:
        cli.wait_for(lambda: "/last" in site.targets())
        assert "waits for the end of" in cli.run("erase", site.url("/a"), "--yes", code=4).stdout
        assert captures(url=site.url("/b")) == []
    finally:
        release.set()
        cli.finish(running)
    assert "1 other capture" in cli.run("erase", site.url("/a")).stdout
    cli.run("erase", "--resume")
    (row,) = captures(url=site.url("/b"))
    assert payload(row).startswith(SAME) and captures(url=site.url("/a")) == []
    assert_whole()
