"""Which capture answers a request."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from archiver.archive.blocks import add_block
from archiver.archive.core import Archive
from archiver.archive.lookup import Lookup
from archiver.archive.matching import Inexact, Matcher, RedirectLoopError, Wanted, crawl_mark
from archiver.archive.reader import ArchiveReader
from archiver.config.settings import Settings
from archiver.errors import HiddenError
from archiver.web.equivalence import body_fields, same_resource
from tests.support.archives import Page, add_segment

SITE = "https://a.test"
START = datetime(2026, 1, 15, 12, tzinfo=UTC)
CLOCK = int(START.timestamp() * 1000)
JSON, FORM = "application/json", "application/x-www-form-urlencoded"
LONG = "q" * 5000


def at(seconds):
    return START + timedelta(seconds=seconds)


def page(path, text="", second=0, **more):
    return Page(SITE + path, (text or path).encode(), at(second), **more)


def moved(path, target, second=0):
    return page(path, "moved", second, status=302, headers={"Location": target})


def post(text, body, mime=JSON, path="/api"):
    return page(path, text, sent=(mime, body.encode()), mime=JSON)


def multipart(boundary, value):
    part = f'Content-Disposition: form-data; name="a"\r\n\r\n{value}'
    body = f"--{boundary}\r\n{part}\r\n--{boundary}--\r\n"
    return body, f"multipart/form-data; boundary={boundary}"


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matching")
    archive = Archive.open(str(folder / "archive"), create=True)
    plain = [
        *("/api/response.html", "/a/b", "/q?k=a&z=1", "/list?a=1&a=2", "/topic?t=12"),
        *("/watch?v=abcdef123", "/app.js?v=1.2", "/feed?page=2&_=5", "/nameless?1700000000000"),
        *(f"/own?moment={CLOCK}", f"/item?id={CLOCK}", "/old?moment=1500000000000", "/data"),
        *("/search.html", "/article", "/article?id=1", "/secret", f"/more?before={CLOCK}"),
    ]
    first = add_segment(
        archive,
        [
            *map(page, plain),
            page("/search.html?q=tried", "/search.html"),
            page("/file.json", mime=JSON),
            post("lower", '{"q": "a", "n": 1}'),
            post("upper", '{"q": "A", "n": 1}'),
            post("list 1", "[1]"),
            post("list 2", "[2]"),
            post("long 1", json.dumps({"query": LONG, "variables": {"n": 1}})),
            post("long 2", json.dumps({"query": LONG, "variables": {"n": 2}})),
            post("timed", f'{{"q": "t", "timestamp": {CLOCK}}}'),
            post("form", "a=1&b=x+y", FORM),
            post("parts", *multipart("one", "x")),
            post("busted", "a=1", FORM, "/busted?_=1"),
            post("classified", "a=1", FORM, "/secret"),
            *(moved("/story", "/gate", 1), moved("/gate", "/story", 2), page("/story", "story", 3)),
            *(moved("/x", "/y", 1), moved("/y", "/z", 2), moved("/z", "/x", 3)),
            *(moved("/x", "/data", 4), moved("/round", "/about"), moved("/about", "/round")),
            page("/s.css", "old sheet"),
            page("/flaky.css", "busy", status=503),
            page("/news", "good", 5),
            page("/late", second=990),
        ],
    )
    second = [page("/s.css", "new sheet", 1000), page("/flaky.css", "whole", 1000)]
    second += [page("/news", "better", 1000), page("/news", "down", 2000, status=503)]
    add_segment(archive, [*second, page("/new.css", second=1000)], crawl="c2")
    add_block(archive.store, r"/secret$", hide=True)
    reader = ArchiveReader(archive, lookup=Lookup(archive, Settings(lookup_folder=str(folder))))

    def ask(path, **more):
        match = Matcher(reader).match(Wanted(path if "://" in path else SITE + path, **more))
        ask.match = match
        return match and (b"".join(reader.open(match.capture).raw()).decode(), match.inexact)

    ask.crawl, ask.reader = crawl_mark(first[0]), reader
    return ask


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ("http://www.a.test/api/response.html", "/api/response.html"),
        ("/api/respons%65.html", "/api/response.html"),
        ("/a/b/", "/a/b"),
        ("/q?z=1&k=a", "/q?k=a&z=1"),
        (f"/a/b?PHPSESSID={'a1' * 16}", "/a/b"),
    ],
)
def test_another_form_of_an_address_is_an_exact_match(held, asked, found):
    assert held(asked) == (found, None)


@pytest.mark.parametrize(
    "asked",
    [
        *("/api/Response.html", "/API/response.html?_=1", "/a%2Fb", "/a//b", "/q?k=A&z=1"),
        *("/q?k=a%26z=1", "/list?a=2&a=1", "/topic?t=13", "/watch?v=abcdef124", "/feed?page=3&_=5"),
        *(f"/item?id={CLOCK + 1}", f"/old?moment={CLOCK}", f"/more?before={CLOCK + 1}"),
        *("/article?id=2", "/file.json?page=2"),
    ],
)
def test_a_different_resource_is_never_given(held, asked):
    assert held(asked, is_page=True) is None
    assert held.reader.choose(SITE + asked) is None


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ("/feed?_=6&page=2", "/feed?page=2&_=5"),
        ("/feed?page=2", "/feed?page=2&_=5"),
        ("/app.js?v=1.3", "/app.js?v=1.2"),
        ("/nameless?1700000000999", "/nameless?1700000000000"),
        (f"/own?moment={CLOCK + 99}", f"/own?moment={CLOCK}"),
        *[(f"/data?{noise}", "/data") for noise in (f"t={CLOCK}", "r=0.123456789", "cb=k3x9")],
    ],
)
def test_cache_busters_and_clocks_match_loosely(held, asked, found):
    assert held(asked) == (found, Inexact.NOISE)
    assert held(asked, exact=True) is None


def test_a_page_stands_for_itself_with_a_query_that_only_its_scripts_read(held):
    assert held("/search.html?q=new", is_page=True) == ("/search.html", Inexact.BARE_PAGE)
    assert held.match.moved_from(f"{SITE}/search.html?q=new") is None
    assert held.match.moved_from("http://a.test/search.html?q=new") == f"{SITE}/search.html?q=new"
    assert held("/search.html?q=new") is None


@pytest.mark.parametrize(
    ("body", "mime", "found"),
    [
        ('{"q":"a","n":1}', JSON, ("lower", None)),
        ('{"n": 1, "q": "A"}', JSON, ("upper", None)),
        ("[2]", JSON, ("list 2", None)),
        (json.dumps({"query": LONG, "variables": {"n": 1}}), JSON, ("long 1", None)),
        ("b=x%20y&a=1", FORM, ("form", None)),
        (*multipart("two", "x"), ("parts", None)),
        (f'{{"q": "t", "timestamp": {CLOCK + 7}}}', JSON, ("timed", Inexact.NOISE)),
        *[(body, JSON, None) for body in ('{"q": "b", "n": 1}', '{"q": "a", "n": "1"}', "[3]", "")],
        (json.dumps({"query": LONG, "variables": {"n": 3}}), JSON, None),
        (*multipart("one", "X"), None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_post_is_matched_by_its_body(held, body, mime, found):
    assert held("/api", method="POST", body=body.encode(), content_type=mime) == found


def test_methods_do_not_answer_for_each_other(held):
    form = {"method": "POST", "body": b"a=1", "content_type": FORM}
    assert held("/busted?_=2", **form) == ("busted", Inexact.NOISE)
    assert held("/data", **form) is None
    assert held("/busted?_=1") is None
    assert held("/busted?_=1", is_page=True) == ("busted", Inexact.OTHER_METHOD)
    assert held("/data", method="HEAD") == ("/data", None)


def test_no_loose_match_uncovers_what_is_hidden(held):
    assert held("/secret?_=1", is_page=True) is None
    assert held("/secret?_=1", method="POST", body=b"a=1", content_type=FORM) is None
    for method in ("GET", "POST"):
        with pytest.raises(HiddenError):
            held("/secret", method=method)


def test_an_embed_comes_from_the_crawl_of_its_page_if_that_has_it(held):
    assert held("/s.css", at=at(990))[0] == "new sheet"
    assert held("/s.css", at=at(990), crawl=held.crawl)[0] == "old sheet"
    assert held("/new.css", at=at(990), crawl=held.crawl)[0] == "/new.css"
    assert held("/flaky.css", at=at(0), crawl=held.crawl)[0] == "whole"


@pytest.mark.parametrize("second", range(5))
def test_a_redirect_that_comes_back_yields_to_what_the_site_answered_next(held, second):
    assert held("/story", at=at(second))[0] == "story"
    for path, target in (("/gate", "/story"), ("/x", "/data"), ("/y", "/z")):
        held(path, at=at(second))
        assert held.match.capture.location == target


def test_a_loop_with_no_way_out_is_named(held):
    with pytest.raises(RedirectLoopError):
        held("/round")


def test_an_error_names_the_last_good_capture(held):
    assert held("/news")[0] == "down" and held.match.last_good.time == at(1000)
    assert held("/flaky.css", at=at(0))[0] == "busy" and held.match.last_good.time == at(1000)
    assert held("/news", at=at(5))[0] == "good" and held.match.last_good is None


def test_any_text_can_be_compared():
    rng = random.Random(14)
    pieces = [*'/?&=%;{}[]":,aA1 \0é', "%2F", "%ff", "--b", "\r\n"]
    for _ in range(2000):
        text = "".join(rng.choices(pieces, k=rng.randrange(12)))
        url = f"{SITE}/p{text}"
        assert same_resource(url, url.replace("https://", "http://www."))
        assert not same_resource(url, url.replace("/p", "/P", 1))
        for mime in (JSON, FORM, "multipart/form-data; boundary=b", ""):
            assert body_fields(text.encode(), mime) != body_fields(b"other=1", mime)
