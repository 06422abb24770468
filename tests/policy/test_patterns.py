"""A user's pattern means what it does in Python, and cannot take long."""

import json
import random
import re
import urllib.error
import urllib.request
from urllib.parse import quote

import pytest

from archiver import open_archive
from archiver.archive.blocks import compile_pattern, host_of_pattern
from archiver.config.collection import Override
from archiver.patterns import Pattern, SlowPatternError, search_any
from archiver.policy.overrides import Overrides
from tests.support.archives import Page, add_segment
from tests.support.cli import finish, ls, run, run_json, start

ENDLESS = "(a|aa)+$"  # on HARD, in any engine that backtracks
HARD = "http://a.test/" + "a" * 90 + "!"
PDF = r"(.+/?)+\.pdf$"
PIECES = [
    *"ab/.^$|*+?(){}",
    *("(a|b)", "(?:ab)", "(?=a)", "(?!b)", "(?<=a)", "(?<!/)", r"\1", r"\b", r"\w", r"\d", r"\{"),
    *("[ab]", "[^/]", "[[:alpha:]]", "[:a]", "{2}", "{1,2}", "{,2}", "{s}", "{e<=1}", "*?", "++"),
    *("(?i:A)", "(?>a*)", r"\Z", r"\N{DIGIT ONE}"),
]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_both_engines_agree_with_python():
    chance, compared = random.Random(1), 0
    for _ in range(1500):
        source = "".join(chance.choices(PIECES, k=chance.randint(1, 5)))
        try:
            python = re.compile(source)
        except re.error:
            with pytest.raises(ValueError):
                Pattern(source)
            continue
        pattern = Pattern(source)
        for length in (0, 3, 8, 8):
            text = "".join(chance.choices([*"aab/1:]A", "{s}"], k=length))
            assert pattern.search(text) == bool(python.search(text)), (source, text)
            for method in ("search", "match"):
                expected = bool(getattr(python, method)(text))
                assert pattern._with_deadline(method, text) == expected, (source, text)
            compared += 1
    assert compared > 2000


@pytest.mark.parametrize("source", [r"\.pdf$", "/(tag|login)/", r".*\?", r"/\d+/(?!x)"])
def test_ordinary_patterns_do_not_load_the_slower_engine(source):
    pattern = Pattern(source)
    pattern.search(HARD)
    assert "_timed" not in vars(pattern)


@pytest.mark.parametrize(
    "source", [ENDLESS, "(a|a)" * 40 + "$", r"(?=(a|aa)+\1$)", "(?:(?:a?){5000}){5000}$"]
)
def test_an_endless_search_is_ended(source):
    pattern = Pattern(source)
    pattern._reserve = 0.05
    with pytest.raises(SlowPatternError, match="takes too long"):
        pattern.search(HARD)
    assert search_any([pattern, Pattern("!")], HARD)


def test_many_hard_texts_share_one_reserve(monkeypatch):
    pattern, allowed, attempt = Pattern(ENDLESS), [], Pattern._attempt
    monkeypatch.setattr(Pattern, "_attempt", lambda *a: allowed.append(a[-1]) or attempt(*a))
    for _ in range(20):
        with pytest.raises(SlowPatternError):
            pattern.search(HARD)
    assert sum(allowed) < 3
    assert pattern.search("http://a.test/aa")


def test_stars_in_a_block_are_cheap():
    search = compile_pattern("a.test/" + "a*" * 30 + "b")[0].search
    assert not search(HARD) and search(HARD + "b")


def test_a_slow_override_warns_and_does_not_apply(caplog):
    overrides = Overrides([Override(match=ENDLESS, max_depth=1)])
    assert overrides.get("max_depth", 5, "a.test", HARD) == 5
    assert overrides.get("max_depth", 5, "a.test", "http://a.test/a") == 1
    assert ENDLESS in caplog.text


@pytest.fixture
def pages(archive):
    add_segment(archive, [Page(HARD, b"secret"), Page("http://a.test/b.pdf", b"open")])


def test_match_answers_or_names_the_slow_pattern(pages):
    assert [row["url"] for row in ls("--match", PDF, timeout=30)] == ["http://a.test/b.pdf"]
    assert ENDLESS in run("export", "--match", ENDLESS, "-o", "x.cdxj", code=2, timeout=30).stderr


def test_a_slow_block_hides_and_says_so(pages):
    run("block", ENDLESS, "--hide")
    assert [row.url for row in open_archive().captures()] == ["http://a.test/b.pdf"]
    done = run("export", "-o", "x.cdxj", "--json", timeout=30)
    assert json.loads(done.stdout)["hidden"] == 1 and "count as hidden" in done.stderr


def test_the_server_outlives_a_slow_filter(pages):
    server = start("serve", "--port", 0, "--json")
    try:
        base = json.loads(server.stdout.readline())["url"] + "cdx?url=a.test/*&filter=~url:"
        with urllib.request.urlopen(base + quote(PDF), timeout=30) as answer:
            assert answer.read().count(b"\n") == 1
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(base + quote(".*" + ENDLESS), timeout=30)
        assert refusal.value.code == 400 and b"takes too long" in refusal.value.read()
        server.terminate()
        finish(server, None, 30)
    finally:
        server.kill()


@pytest.mark.parametrize("way", ["--exclude", "--include", "block"])
def test_a_crawl_counts_a_url_that_a_pattern_cannot_judge_as_a_gap(site, way):
    hard = "/" + "a" * 90 + "!"
    site["/"] = "".join(f'<a href="{path}">x</a>' for path in (hard, "/ba", "/b"))
    for path in (hard, "/ba", "/b"):
        site[path] = "page"
    options = [way, ENDLESS]
    if way == "block":
        run("block", options.pop())
        options.clear()
    done = run("crawl", site.url("/"), "--delay", 0, *options, timeout=60)
    assert "Gaps: 1 URL missing" in done.stdout + done.stderr and ENDLESS in done.stderr
    assert run_json("why", site.url(hard))["reason"] == "slow-pattern"
    assert ls(site.url("/ba" if way == "--include" else "/b"))


@pytest.mark.parametrize("still_linked", [False, True])
def test_an_adaptive_crawl_logs_a_known_url_that_a_pattern_cannot_judge(site, still_linked):
    hard = "/" + "a" * 90 + "!"
    site["/"] = "".join(f'<a href="{path}">x</a>' for path in (hard, "/ba", "/b"))
    for path in (hard, "/ba", "/b"):
        site[path] = "page"
    command = ["crawl", site.url("/"), "--delay", 0, "-s", "recrawl=adaptive", "--clean"]
    run(*command)
    if not still_linked:
        site["/"] = "no links"
    done = run(*command, "--exclude", ENDLESS)
    assert "Gaps: 1 URL missing" in done.stdout + done.stderr
    logged = open_archive("archive").sql("SELECT url FROM log WHERE reason = 'slow-pattern'")
    assert logged["url"].to_pylist() == [site.url(hard)]
    assert [len(ls(site.url(path))) for path in (hard, "/ba", "/b")] == [1, 1, 2]


def test_the_host_of_a_pattern_is_in_every_url_that_it_matches():
    assert host_of_pattern(f"^{re.escape('https://a-b.test:8/x y?z=(1)')}$") == "a-b.test"
    chance, urls = random.Random(1), ["http://b.test/x", "http://b.test/", "http://a.test/x"]
    pieces = ["x", "|", "\\|", "\\\\", ".*", "?", "(", ")", "\\.", "http://b\\.test/", "$", "^"]
    narrowed = 0
    for _ in range(3000):
        pattern = "^http://a\\.test/" + "".join(chance.choices(pieces, k=chance.randrange(4))) + "$"
        if host := host_of_pattern(pattern):
            narrowed += 1
            assert all(host in url for url in urls if re.search(pattern, url)), pattern
    assert narrowed > 100
