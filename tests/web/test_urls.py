import pytest
from ada_url import URL
from hypothesis import given, settings
from hypothesis import strategies as st
from surt import surt

from archiver.web.urls import (
    domain_of,
    host_of,
    normalize,
    origin_of,
    redact,
    seen_key,
    surt_of,
)

HEX = "0123456789abcdef" * 2


@pytest.mark.parametrize(
    ("href", "url"),
    [
        ("..\\x\\y", "http://a.test/x/y"),
        (" \tp\nage\r.html ", "http://a.test/dir/page.html"),
        ("é ü?é", "http://a.test/dir/%C3%A9%20%C3%BC?%C3%A9"),
        ("HTTP://A.test:80/./b/../c#part", "http://a.test/c"),
        ("//bücher.test", "http://xn--bcher-kva.test/"),
        ("//XN--bcher-kva.test", "http://xn--bcher-kva.test/"),
        ("//my_host.test", "http://my_host.test/"),
        ("?b=2&a=1", "http://a.test/dir/page?b=2&a=1"),
        ("\ud800", "http://a.test/dir/%EF%BF%BD"),
        ("file:///x", "file:///x"),
        ("http://[::1/", None),
        ("http://a.test:99999/", None),
    ],
)
def test_normalize(href, url):
    assert normalize(href, "http://a.test/dir/page") == url


@pytest.mark.parametrize(
    ("href", "encoding", "rest"),
    [
        ("é?q=é#é", "windows-1252", "%C3%A9?q=%E9"),
        ("?q=日本", "shift_jis", "?q=%93%FA%96{"),
        ("?q=日", "windows-1252", "?q=%26%2326085%3B"),
        ("?q=é", "utf-16le", "?q=%C3%A9"),
        ("?q=中😀", "gbk", "?q=%D6%D0%26%23128512%3B"),
        ("x#é?", "windows-1252", "x"),
    ],
)
def test_query_is_in_the_encoding_of_the_page(href, encoding, rest):
    assert normalize(href, "http://a.test/", encoding) == f"http://a.test/{rest}"


@pytest.mark.parametrize(
    ("url", "origin", "host", "domain"),
    [
        ("https://a.b.co.uk/x", "https://a.b.co.uk", "a.b.co.uk", "b.co.uk"),
        ("http://x.me.github.io/", "http://x.me.github.io", "x.me.github.io", "me.github.io"),
        ("http://u:p@a.site1.test:81/@", "http://a.site1.test:81", "a.site1.test", "site1.test"),
        ("HTTP://WWW.A.org.:80", "http://www.a.org.", "www.a.org.", "a.org"),
        ("http://127.0.0.1:8/", "http://127.0.0.1:8", "127.0.0.1", "127.0.0.1"),
        ("http://[::1]:8/", "http://[::1]:8", "::1", "::1"),
        ("http://localhost/", "http://localhost", "localhost", "localhost"),
        ("dns:a.test", "", "", ""),
        ("file:///x", "", "", ""),
        ("", "", "", ""),
    ],
)
def test_parts(url, origin, host, domain):
    assert (origin_of(url), host_of(url), domain_of(url)) == (origin, host, domain)


@pytest.mark.parametrize(
    ("noisy", "clean"),
    [
        ("p;jsessionid=A1.node2?x=1", "p?x=1"),
        ("p?PHPSESSID=abc", "p"),
        ("p?PHPSESSID=abc&x=1", "p?x=1"),
        (f"p?x=1&sid={HEX}&y=2", "p?x=1&y=2"),
        ("p?CFID=1&CFTOKEN=2", "p"),
        ("(S(lit3py55t21z5v55vlm25s55))/p.aspx", "p.aspx"),
    ],
)
def test_session_ids_are_not_in_the_seen_key(noisy, clean):
    assert seen_key(f"http://a.test/{noisy}") == seen_key(f"http://a.test/{clean}")


def test_different_pages_have_different_keys():
    rests = ["dir", "dir/", "Dir", "dir?", "?sid=1", "?sid=2", "?session_id=7", "?a=1&b", "?b&a=1"]
    rests += ["", f"?newsid={HEX}", f"?sid={HEX}0", "(x)/", "?q=phpsessid=1", "?q="]
    urls = [f"http://{host}.a.test/{rest}" for host in ("www", "www2") for rest in rests]
    keys = set(map(seen_key, urls))
    assert len(keys) == len(urls)
    assert -(2**63) <= min(keys) < 0 < max(keys) < 2**63


def test_redact():
    assert redact("http://u:p@ss@a.test/@x") == "http://a.test/@x"
    assert redact("http://a.test/?to=u@b") == "http://a.test/?to=u@b"


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://www.Example.org/A/?b=2&a=1", "org,example)/a?a=1&b=2"),
        ("http://127.0.0.1:8080/", "1,0,0,127:8080)/"),
        ("dns:example.org", "dns:example.org"),
        ("http://a.test:x/", "http://a.test:x/"),
        ("http://1.2.3.999/", "http://1.2.3.999/"),
    ],
)
def test_surt(url, key):
    assert surt_of(url) == key


PIECES = [*"/////aB1.?&=;-~%#(' é", "..", "%20", "%2F", "%25", "%C3%a9", "%41", "%23", "%7F"]
PIECES += [f"sid={HEX}", "cfid=1&cftoken=2", f"(S({HEX[:24]}))/x.aspx", "a=", "a-b", "&a"]


@settings(derandomize=True, database=None, deadline=None, max_examples=1000)
@given(
    st.sampled_from(["http://", "https://", "ftp://", "HTTP://", "http://u@"]),
    st.sampled_from(["", "", "www.", "www2.", "www.www.", "wwwx."]),
    st.sampled_from(["a.test", "A_b.c.org", "org", "www", "a.test.", "a..b", "1.a", "x.b1"]),
    st.sampled_from(["", "", ":80", ":443", ":8080", ":0", ":"]),
    st.lists(st.sampled_from(PIECES), max_size=8),
)
def test_surt_is_the_same_as_the_package_gives(scheme, www, host, port, pieces):
    url = f"{scheme}{www}{host}{port}/{''.join(pieces)}"
    assert surt_of(url) == surt(url)


@settings(derandomize=True, database=None, deadline=None, max_examples=1000)
@given(
    st.sampled_from(["http://", "https://", "HTTP://", "http:/"]),
    st.lists(st.sampled_from(["a", "org", "a-b", "xn--a", "0x1", "7", "A", "", "-"]), max_size=3),
    st.lists(st.sampled_from([*"////aB1_.~+-#??='@%^\\ é", "..", "%2e"]), max_size=8),
    st.sampled_from([None, "https://b.test/c/d"]),
)
def test_an_absolute_url_is_what_the_parser_gives(scheme, labels, pieces, base):
    url = f"{scheme}{'.'.join(labels)}/{''.join(pieces)}"
    try:
        expected = URL(url, base).href.partition("#")[0]
    except ValueError:
        expected = None
    assert normalize(url, base) == expected
