import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archiver.policy.robots import Robots
from archiver.web.limits import MAX_ROBOTS_SIZE

TOKEN = "scrapy-archiver"
ALL = b"User-agent: *\n"
RULES = ALL + b"Disallow: /no\n"

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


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
        # Only a rule ends the list of a group's agents.
        (200, ALL + b"Crawl-delay: 0\nUser-agent: other\nDisallow: /no", "/no", False),
        (200, ALL + b"Sitemap: /s\nHost: a\nUser-agent: other\nDisallow: /no", "/no", False),
        (200, ALL + b"Allow me to explain\nUser-agent: other\nDisallow: /no", "/no", False),
        (200, ALL + b"Disallow:\nUser-agent: other\nDisallow: /no", "/no", True),
        (200, b"Disallow: /no\n" + ALL, "/no", True),
        (200, b"User-agent: *bot\nDisallow: /no", "/no", True),
        (200, b"User-agent: * and all\nDisallow: /no", "/no", False),
        (200, b"User-agent: scrapy-archiver2.0\nDisallow: /no", "/no", False),
        # A rule matches what it says, and no more.
        (200, ALL + b"Disallow: /\nAllow: /index.html", "/", False),
        (200, ALL + b"Disallow: /\nAllow: /d/index.html", "/d/", False),
        (200, ALL + b"Disallow: /\nAllow: /index.html", "/index.html", True),
        (200, ALL + b"Disallow: /*%3F", "/a?b", True),
        (200, ALL + b"Disallow: /*%3F", "/a%3fb", False),
        (200, ALL + b"Disallow: /*?", "/a%3Fb", True),
        (200, ALL + b"Disallow: /*?", "/a?", False),
        (200, ALL + b"Disallow: /a%2Fb", "/a/b", True),
        (200, ALL + b"Disallow: /*a%3Db", "/?a=b", True),
        (200, ALL + b"Disallow: /a;", "/a", True),
        (200, ALL + b"Disallow: //", "/a", True),
        (200, ALL + b"Disallow: //a", "//a", False),
        (200, ALL + b"Disallow: /%7Ea/%62", "/~%61/b", False),
        (200, ALL + b"Disallow: /a b|'", "/a%20b%7c%27", False),
        (200, ALL + b"Disallow: /a-%2A-%24", "/a-*-$", False),
        (200, ALL + b"Disallow: /a$b", "/a$b", False),
        (200, ALL + b"Disallow: /a$", "/a$", True),
        (200, ALL + b"Disallow: /?u=https://b.test", "/?u=https%3A%2F%2Fb.test", False),
        (200, RULES + b"Allow: /no", "/no", True),
        (200, ALL + b"Disallow: /", "/d/robots.txt", False),
        # Damaged files.
        (200, b"\xef\xbb" + RULES, "/no", False),
        (200, b"\xef" + RULES, "/no", False),
        (200, RULES.decode().encode("utf-16") + b"x", "/no", False),
        (200, b"User-agents: *\nDisallowed: /no", "/no", False),
        (200, b"useragent *\ndissalow\t/no", "/no", False),
        (200, b"User agent name : *\nDisallow folder :/no", "/no", False),
        (200, ALL + b"Disallow / is not meant", "/%20is%20not%20meant", True),
        (200, ALL + b"Disallow: /no\0\0\0", "/no", False),
        (200, b"# \xe9\n" + ALL + "Disallow: /я".encode(), "/%D1%8F", False),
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


@pytest.mark.parametrize(
    ("text", "delay"),
    [
        ("User-agent: *\nCrawl-delay: 1\nUser-agent: b\nCrawl-delay: 3600\nDisallow: /", 1),
        ("User-agent: b\nCrawl-delay: 3600\nUser-agent: *\nDisallow: /", None),
        ("User-agent: *\nUser-agent: b\nDisallow: /\nCrawl-delay: 2", 2),
        (f"User-agent: *\nCrawl-delay: 9\nUser-agent: {TOKEN}\nCrawl-delay: 2", 2),
    ],
)
def test_a_delay_is_for_the_agents_above_it(text, delay):
    assert Robots.from_text(text, TOKEN).crawl_delay == delay


@seeded
@given(
    st.lists(st.tuples(st.booleans(), st.text("ab/?*", max_size=5), st.booleans()), max_size=5),
    st.text("ab/?", max_size=7),
)
def test_the_longest_rule_that_matches_decides(rules, path):
    lines, verdicts = ["User-agent: *"], [(0, True)]
    for allows, pattern, anchored in rules:
        written = f"/{pattern}$" if anchored else f"/{pattern}"
        lines.append(f"{'Allow' if allows else 'Disallow'}: {written}")
        if re.match(written.replace("?", r"\?").replace("*", ".*"), f"/{path}"):
            verdicts.append((len(written), allows))
    robots = Robots.from_text("\n".join(lines), TOKEN)
    assert robots.allows(f"http://a.test/{path}") is max(verdicts)[1]


@seeded
@given(st.lists(st.sampled_from([b"\nAllow:", b"\nDisallow: /", b"%", b"$"]) | st.binary()))
def test_any_bytes_give_rules_that_survive_being_shared(pieces):
    robots = Robots.from_response(200, ALL + b"".join(pieces), TOKEN)
    assert Robots.from_text(robots.text, TOKEN).text == robots.text
