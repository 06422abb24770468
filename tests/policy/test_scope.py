import re

import pytest

from archiver.errors import UsageError
from archiver.policy.scope import MODES, Scope, same_site
from archiver.web.links import Kind

ROOT = "http://a.site.test/docs/index.html?from=/x/"


def scope_of(mode, **options):
    scope = Scope(mode, **options)
    scope.add_root(ROOT)
    return scope


@pytest.mark.parametrize(
    ("url", "narrowest"),
    [
        (ROOT, "page"),
        ("https://a.site.test/docs/deep/er", "prefix"),
        ("http://a.site.test/docs/", "prefix"),
        ("http://a.site.test/docs", "host"),
        ("http://a.site.test/docs2/?/docs/", "host"),
        ("http://a.site.test:81/docs/", "domain"),
        ("ftp://a.site.test/docs/", "domain"),
        ("http://www.a.site.test/docs/", "domain"),
        ("http://a.site.test@other.test/docs/", "any"),
        ("http://a.site.test.other.test/docs/", "any"),
    ],
)
def test_modes(url, narrowest):
    first = MODES.index(narrowest)
    verdicts = [scope_of(mode).judge(url, Kind.PAGE) for mode in MODES]
    assert verdicts == ["out-of-scope"] * first + [None] * (len(MODES) - first)


def test_embeds_and_sitemaps():
    closed = scope_of("prefix", offsite_embeds=False)
    assert closed.judge("http://a.site.test/i.png", Kind.EMBED) is None
    assert closed.judge("http://cdn.site.test/i.png", Kind.EMBED) == "offsite-embed"
    assert scope_of("page").judge("http://other.test/i.png", Kind.EMBED) is None
    assert closed.judge("http://a.site.test/map.xml", Kind.SITEMAP) is None
    assert closed.judge("http://other.test/map.xml", Kind.SITEMAP) == "out-of-scope"
    assert scope_of("page").judge("http://a.site.test/map.xml", Kind.SITEMAP) == "out-of-scope"


@pytest.mark.parametrize(
    ("url", "verdicts"),
    [
        ("http://a.test/yes", [None, None, None]),
        ("http://a.test/other", ["not-included", None, None]),
        ("http://a.test/yes/no", ["excluded", "excluded", None]),
        ("http://a.test/yes/mine", ["my-rule"] * 3),
        ("file:///yes", ["scheme"] * 3),
    ],
)
def test_rules(url, verdicts):
    rules = [lambda url, kind: "my-rule" if "mine" in url else None]
    scope = Scope("any", [re.compile("yes")], [re.compile("/no")], rules=rules)
    assert [scope.judge(url, kind) for kind in (Kind.PAGE, Kind.EMBED, Kind.SEED)] == verdicts


def test_roots_are_counted():
    scope, other = scope_of("prefix"), "http://a.site.test/docs/other"
    scope.add_root(other)
    scope.remove_root("http://a.site.test/never/added")
    scope.remove_root(ROOT)
    assert scope.covers(ROOT)
    scope.remove_root(other)
    assert not scope.covers(ROOT)
    assert not scope.on_site(ROOT)


def test_same_site():
    assert same_site("http://a.test/", "https://www.a.test:8443/x")
    assert not same_site("http://a.test/", "http://www2.a.test/")
    assert not same_site("urn:a", "urn:b")


def test_unknown_mode():
    with pytest.raises(UsageError, match="page, prefix"):
        Scope("site")
