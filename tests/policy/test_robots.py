import pytest

from archiver.policy.robots import Robots
from archiver.web.limits import MAX_ROBOTS_SIZE

TOKEN = "scrapy-archiver"
RULES = b"User-agent: *\nDisallow: /no\n"


@pytest.mark.parametrize(
    ("status", "body", "path", "allowed"),
    [
        (200, RULES, "/no/x", False),
        (200, RULES, "/yes", True),
        (404, RULES, "/no", True),
        (200, b"\xef\xbb\xbf" + RULES, "/no", False),
        (200, RULES.decode().encode("utf-16"), "/no", False),
        (200, RULES.replace(b"\n", b"\r"), "/no", False),
        (200, b"# caf\xe9\n" + RULES, "/no", False),
        (200, RULES + b"Disallow: /caf\xe9", "/caf%C3%A9", False),
        (200, RULES + b"Disallow: /caf\xe9", "/caf%E9", False),
        (200, b"<!doctype html><html><p>Disallow: /</p></html>", "/no", True),
        (200, RULES + b"Allow: /no/but", "/no/but", True),
        (200, RULES + b"Disallow: /*.gif$", "/a.gif", False),
        (200, RULES + b"Disallow: /*.gif$", "/a.gif?x", True),
        (200, RULES + b"Disallow: /", "/robots.txt", True),
        (200, RULES + b"User-agent: Scrapy-Archiver/1.0\nDisallow:", "/no", True),
        (200, RULES + b"User-agent: scrapy\nAllow: /", "/no", False),
        (200, b"User-agent: *\n\nUser-agent: b\nDisallow: /no", "/no", False),
        (200, RULES + b"User-agent: b\nDisallow: /b\nUser-agent: *\nDisallow: /c", "/c", False),
        (200, RULES + b"User-agent: b\nDisallow: /b", "/b", True),
    ],
)
def test_rules(status, body, path, allowed):
    robots = Robots.from_response(status, body, TOKEN)
    assert robots.allows(f"http://a.test{path}") is allowed
    assert Robots.from_text(robots.text, TOKEN).allows(f"http://a.test{path}") is allowed


def test_a_rule_that_the_size_limit_cuts_is_dropped():
    body = RULES.ljust(MAX_ROBOTS_SIZE - len(b"\nDisallow: /"), b"#") + b"\nDisallow: /private"
    robots = Robots.from_response(200, body, TOKEN)
    assert robots.allows("http://a.test/page")
    assert not robots.allows("http://a.test/no")


@pytest.mark.parametrize(
    ("value", "delay"),
    [("2", 2), ("0.5", 0.5), ("86400", 86400), ("-1", None), ("nan", None), ("inf", None)],
)
def test_crawl_delay(value, delay):
    robots = Robots.from_text(f"User-agent: *\nCrawl-delay: {value}", TOKEN)
    assert robots.crawl_delay == Robots.from_text(robots.text, TOKEN).crawl_delay == delay


def test_sitemaps():
    text = "Sitemap: http://a.test/1\nUser-agent: b\nSITEMAP:/2 # x\nSitemap: http://a.test/1"
    shared = Robots.from_text(text, TOKEN).text
    assert Robots.from_text(shared, TOKEN).sitemaps == ["http://a.test/1", "/2"]
