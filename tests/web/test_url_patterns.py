import random
import re

import pytest

from archiver.web.url_patterns import pattern_of, regex_of
from archiver.web.urls import normalize


@pytest.mark.parametrize(
    ("url", "pattern"),
    [
        ("https://a.org/", "a.org/"),
        ("https://a.org/news/a-long-title.html", "a.org/news/*.html"),
        ("http://a.org:81/2026/12/25", "a.org:81/#/#/#"),
        ("https://a.org/search.php?q=tides&page=2", "a.org/search.php?q=*&page=*"),
        ("https://a.org/s/3f2a9c01d4e5b6a7/cart", "a.org/s/*/*"),
        ("https://a.org/a/b/a/b/a/b/c", "a.org/a/b/a/b/…"),
    ],
)
def test_patterns(url, pattern):
    assert pattern_of(url) == pattern


@pytest.mark.parametrize("seed", range(5))
def test_a_patterns_regex_finds_its_url_and_none_of_another_site(seed):
    rng = random.Random(seed)
    pieces = [*"///??&&==.-*(+[$a", "12", "news", ".html", "é", "0123456789abcdef01"]
    for _ in range(500):
        rest = "".join(rng.choices(pieces, k=rng.randrange(25)))
        url = normalize(f"http://a.org/{rest}")
        regex = regex_of(pattern_of(url))
        assert re.search(regex, url), (url, regex)
        assert not re.search(regex, url.replace("a.org", "aaorg", 1))
