"""A login reaches neither another site nor the archive, whatever a project copies."""

from pathlib import Path

from tests.support.cli import run
from tests.support.crawls import all_stored_bytes
from tests.support.spiders import run_spider, start_spider


def configure(site, more):
    Path("archiver.toml").write_text(f"""
        resolve = {{ "*" = "127.0.0.1" }}
        [collections.c]
        seeds = ["{site.url("/", "a.test")}"]
        {more}
    """)


def hosts_that_got(site, secret):
    return {hit.host for hit in site.hits if secret in hit.raw}


def test_a_copy_keeps_the_spiders_own_cookie_and_not_the_logins(site):
    Path("cookies.txt").write_text("a.test\tFALSE\t/\tFALSE\t0\tsession\thunter2\n")
    configure(site, 'cookies_file = "cookies.txt"')
    site["/"] = site["/own"] = site["/copy"] = "fine"
    source = f"""
        class Mine(ArchiveSpider):
            name = "mine"
            allowed_domains = ["b.test"]

            def parse(self, response):
                yield response.follow("/own", self.own, headers={{"Cookie": "lang=en"}})

            def own(self, response):
                yield response.request.replace(url="{site.url("/copy", "b.test")}")
    """
    run_spider(source, "-a", "collection=c")
    sent = {hit.target: hit.headers.get("cookie") for hit in site.hits}
    assert (sent["/own"], sent["/copy"]) == ("lang=en; session=hunter2", "lang=en")
    assert b"hunter2" not in all_stored_bytes()


def test_a_middleware_that_moves_robots_txt_takes_no_login_along(site):
    origin = site.url("", "a.test")
    configure(site, f'credentials = [{{ origin = "{origin}", headers = {{ X-KEY = "hunter2" }} }}]')
    source = """
        class Mirror:
            def process_request(self, request):
                if "//a.test" in request.url and request.url.endswith("/robots.txt"):
                    url = request.url.replace("//a.test", "//me:swordfish@b.test")
                    return request.replace(url=url.replace("robots.txt", "rules"))

        class Mine(ArchiveSpider):
            name = "mine"
            custom_settings = {"DOWNLOADER_MIDDLEWARES": {Mirror: 543}}
    """
    process = start_spider(source, "-a", "collection=c")
    process.communicate(timeout=120)
    assert "/rules" in site.targets()
    assert not hosts_that_got(site, b"hunter2")
    why = run("why", origin + "/").stdout
    assert f"replaced by {site.url('/rules', 'b.test')}" in why
    assert "swordfish" not in why
