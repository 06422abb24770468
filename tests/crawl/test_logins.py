"""A members' site, crawled with a browser's cookies."""

from pathlib import Path

from tests.support.cli import finish, run, start, wait_for
from tests.support.crawls import ANY_HOST, all_stored_bytes, crawl, links, reasons
from tests.support.site import Reply

COOKIES = """# Netscape HTTP Cookie File
#HttpOnly_.club.test\tTRUE\t/\tFALSE\t0\tsession\thunter2
club.test\tFALSE\t/\tFALSE\t1000000000\texpired\tlong-ago
.bank.test\tTRUE\t/\tFALSE\t4000000000\tsession\tsavings
"""


def test_the_cookies_go_to_the_seeds_site_masked_and_no_log_out_is_followed(site):
    home = site.url("/", "club.test")
    embed = f'<img src="{site.url("/logo.png", "bank.test")}">'
    site["/"] = Reply(
        links("/a", "/logout", "/blog-outline") + embed, headers={"Set-Cookie": "n=1"}
    )
    Path("cookies.txt").write_text(COOKIES)
    crawl(home, *ANY_HOST, "--cookies-file", "cookies.txt")
    sent = {(hit.host, hit.target): hit.headers.get("cookie") for hit in site.hits}
    assert sent["club.test", "/"] == "session=hunter2"
    assert sent["club.test", "/blog-outline"] == "session=hunter2; n=1"
    assert sent["bank.test", "/logo.png"] is None
    assert reasons() == {home + "logout": "log-out"}
    assert b"hunter2" not in all_stored_bytes()
    files = [path for path in Path("archive").rglob("*") if path.is_file()]
    assert not any(b"hunter2" in path.read_bytes() for path in files)

    crawl(home, *ANY_HOST)  # not logged in
    assert "/logout" in site.targets()


def test_a_file_with_no_cookie_for_the_seeds_is_refused(site):
    Path("cookies.txt").write_text(COOKIES)
    arguments = site.url("/", "other.test"), *ANY_HOST, "--cookies-file"
    assert "has no cookie for any seed" in crawl(*arguments, "cookies.txt", code=2).stderr
    assert "No such file" in crawl(*arguments, "cookie.txt", code=2).stderr
    assert not site.hits


def test_a_crawl_is_neither_resumed_nor_patched_logged_out_unless_that_is_asked_for(site):
    home, cookies = site.url("/", "club.test"), ("--cookies-file", "cookies.txt")
    site["/"] = links(*(f"/{n}" for n in range(300)))
    Path("cookies.txt").write_text(COOKIES)
    process = start("crawl", home, *ANY_HOST, *cookies)
    wait_for(lambda: site.hits)
    assert "give --cookies-file again" in run("crawl", code=2).stderr
    run("stop")
    finish(process)
    assert "give --cookies-file again" in run("patch", home + "in", code=2).stderr
    run("patch", home + "in", *cookies, "--delay", 0)
    run("patch", home + "out", "-s", "cookies=false", "--delay", 0)
    sent = {hit.target: hit.headers.get("cookie") for hit in site.hits}
    assert (sent["/in"], sent["/out"]) == ("session=hunter2", None)
