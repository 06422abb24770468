import pytest

from archiver.web.cookies import CookieJar
from archiver.web.limits import MAX_COOKIES

SITE = "https://www.a.co.uk"
NOW = 1_000_000_000  # 9 September 2001


@pytest.mark.parametrize(
    ("values", "url", "header"),
    [
        (["a=1", ' b = "x y" ', "bare"], f"{SITE}/d/x", 'a=1; b="x y"; bare'),
        (["a=1"], f"{SITE}/d?x", "a=1"),
        (["a=1"], f"{SITE}/dd", None),
        (["a=1; Path=/", "b=2", "a=3; path=/"], f"{SITE}/d/", "b=2; a=3"),
        (["a=1"], "https://sub.www.a.co.uk/d/", None),
        (["a=1; Domain=.A.co.uk"], "https://b.a.co.uk/d/", "a=1"),
        (["a=1; Domain=co.uk", "b=1; Domain=b.a.co.uk"], "https://b.a.co.uk/d/", None),
        (["a=1; Secure", "b=2"], "http://www.a.co.uk/d/", "b=2"),
        (["a=1", "a=; Max-Age=0"], f"{SITE}/d/", None),
        (["a=1", "a=; Expires=Thu, 01-Jan-70 00:00:00 GMT"], f"{SITE}/d/", None),
        (["a=1; Max-Age=9; Expires=1 Jan 1999 0:0:0", "b=2; Expires=x"], f"{SITE}/d/", "a=1; b=2"),
        (
            ["__Secure-a=1", "__Host-b=1; Secure", "__Host-c=1; Secure; Path=/"],
            f"{SITE}/d",
            "__Host-c=1",
        ),
        (["a=1\r\nX: y", "b=" + "x" * 4096, "="], f"{SITE}/d/", None),
        (["a=1"], "ftp://www.a.co.uk/d/", None),
    ],
)
def test_what_is_sent_back(values, url, header):
    jar = CookieJar()
    jar.store(f"{SITE}/d/page", values, NOW)
    assert jar.header(url, NOW) == CookieJar.load(jar.dump()).header(url, NOW) == header


def test_expiry():
    jar = CookieJar()
    assert not jar
    jar.store(f"{SITE}/", ["a=1; Max-Age=60", "b=2; expires=Mon, 10 Sep 2001 00:00:00 GMT"], NOW)
    assert jar
    sent = [jar.header(f"{SITE}/", NOW + later) for later in (59, 60, 86400)]
    assert sent == ["a=1; b=2", "b=2", None]


def test_plain_http_cannot_replace_a_secure_cookie():
    jar = CookieJar()
    jar.store(f"{SITE}/", ["a=1; Secure"])
    jar.store("http://www.a.co.uk/", ["a=2", "b=2; Secure"])
    assert jar.header(f"{SITE}/") == "a=1"


def test_addresses_have_no_subdomains():
    jar = CookieJar()
    jar.store("http://127.0.0.1:8/", ["a=1; Domain=127.0.0.1", "b=2; Domain=0.0.1"])
    assert jar.header("http://127.0.0.1:9/") == "a=1"


def test_the_oldest_go():
    jar = CookieJar()
    cookies = [f"c{n}=1" for n in range(500)]
    jar.store(f"{SITE}/", cookies)
    assert jar.header(f"{SITE}/") == "; ".join(cookies[-MAX_COOKIES:])


@pytest.mark.parametrize(
    "date",
    [
        "Mon, 10 Sep 2001 00:00:00 GMT",
        "Mon, 10-Sep-2001 00:00:00 GMT",
        "Monday, 10-Sep-01 00:00:00 UTC",
        "Mon Sep 10 00:00:00 2001",
        "Mon,10 September 2001 00:00:00 +0000",
        "Mon Sep 10 2001 00:00:00 GMT+0000 (Coordinated Universal Time)",
        "Mon, 10-Sep-2001 00:00:00",
    ],
)
def test_dates_as_servers_write_them(date):
    jar, midnight = CookieJar(), 1_000_080_000
    jar.store(f"{SITE}/", [f"a=1; Expires={date}"], NOW)
    assert [jar.header(f"{SITE}/", now) for now in (midnight - 1, midnight)] == ["a=1", None]


def test_the_stored_form():
    stored = '[["a","www.a.co.uk",true,"/","1",false,null],["b","a.co.uk",false,"/","2",true,9.5]]'
    jar = CookieJar.load(stored)
    assert (jar.header(f"{SITE}/", 9), jar.dump()) == ("a=1; b=2", stored)
