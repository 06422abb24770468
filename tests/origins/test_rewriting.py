"""Labels, and what is changed in a file, with no browser."""

import random
import re

import pytest

from archiver.server.origins.names import Site, Wildcards
from archiver.server.origins.rewrite import Rewriter, as_bytes, as_text
from archiver.web.urls import normalize, origin_of

STAMP = "20260115120000"
SITE = Site("https://a.example", STAMP)
THERE = f"//{STAMP}-s-b-example.replay.localhost"
OURS = "<script ours></script>"


@pytest.fixture
def wildcard():
    return Wildcards(None, ()).of_dashboard("localhost")


def rewritten(wildcard, data, content_type="text/html"):
    page = as_bytes(Rewriter(wildcard, SITE, content_type, data).page(as_text(data), OURS, "http"))
    page = re.sub(rb'<script type="importmap">.*?</script>', b"", page, count=1)
    assert page.count(OURS.encode()) == 1
    return page.replace(OURS.encode(), b"")


def test_each_origin_has_a_label_of_its_own_that_leads_back_to_it(wildcard):
    chance, seen = random.Random(1), {}
    for _ in range(5000):
        host = "".join(
            chance.choices(["a", "-", ".", "1", "_", "ü", "long" * 5], k=chance.randint(1, 6))
        )
        scheme = chance.choice(["http", "https", "ftp"])
        if url := normalize(f"{scheme}://{host}{chance.choice(['', ':1', ':443'])}/"):
            site = Site(origin_of(url), STAMP)
            label = wildcard.labels.label(site)
            assert re.fullmatch("[a-z0-9][a-z0-9-]{0,61}[a-z0-9]", label)
            assert wildcard.labels.site(label) == site == seen.setdefault(label, site)
    assert len(seen) > 2000


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<img src=https://b.example/i>", '<img src="@/i">'),
        ("<a href=' HTTPS://B.example:443'>", '<a href="@/">'),
        ("<a href='https:&#47;/b.example/?a&amp;b'>", '<a href="@/?a&amp;b">'),
        ("<img srcset='i 1x, //b.example/j 2x'>", '<img srcset="i 1x, @/j 2x">'),
        ("<style>@import '//b.example/s';</style>", "<style>@import '@/s';</style>"),
        ("<script>import '//b.example/m'</script>", "<script>import '@/m'</script>"),
        ("<script>f('//b.example/m')</script>", None),
        ("<!-- <img src=//b.example/i> -->", None),
        ("<textarea><img src=//b.example/i></textarea>", None),
        ("<a href=/own data-url=//b.example/>//b.example/</a>", None),
    ],
)
def test_only_the_urls_that_a_browser_loads_are_changed(wildcard, html, expected):
    assert rewritten(wildcard, html.encode()).decode() == (expected or html).replace(
        "@/", f"{THERE}/"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "cp1251", "shift_jis", "iso2022_jp", "gb18030"])
def test_text_keeps_its_bytes(wildcard, encoding):
    word = "Привет" if encoding == "cp1251" else "表示の日本語"
    html = f'<title>{word}</title><p title="{word}">{word}<img src="//b.example/i">'
    expected = html.replace("//b.example", THERE).encode(encoding)
    assert rewritten(wildcard, html.encode(encoding)) == expected


def test_any_markup_without_an_absolute_url_stays_as_it_is(wildcard):
    pieces = [*b"< > / = ' \" & ; \\ <a <img <script </script> <style <!-- --> src href x".split()]
    pieces += [b" ", b"\n", b"\xff", b"\xe6\x97", b"\0", b"<title>", b"url("]
    chance = random.Random(1)
    for _ in range(3000):
        data = b"".join(chance.choices(pieces, k=chance.randint(0, 25)))
        if not re.search(rb"[/\\][\n]*[/\\]", data):
            assert rewritten(wildcard, data) == data
