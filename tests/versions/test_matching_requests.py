"""Requests that differ from the ones that were captured."""

from tests.support.visitor import svg

FORM = "application/x-www-form-urlencoded"


def test_a_form_is_answered_by_its_body(visitor):
    v = visitor
    buttons = "".join(f"<button name=q value={q}>{q}</button>" for q in ("Cat", "cat", "dog"))
    v.add(
        v.file("/find", "<p>Upper</p>", sent=(FORM, b"q=Cat")),
        v.file("/find", "<p>Lower</p>", sent=(FORM, b"q=cat")),
        v.file("/", f"<form method=post action=/find>{buttons}</form>"),
    )
    for button, text in (("Cat", "Upper"), ("cat", "Lower")):
        v.open("/")
        v.click(button)
        v.reads(text)
    v.open("/")
    v.click("dog")
    v.sees("document.querySelector('h1')?.innerText", "Not in the archive")


def test_a_cache_buster_is_matched_loosely_and_an_id_is_not(visitor):
    v = visitor
    v.add(
        v.file("/i.svg?_=1768478400123", svg(11)),
        v.file("/i.svg?id=1", svg(22)),
        v.file("/", '<img src="i.svg?_=1799999999999"><img src="i.svg?id=2">'),
    )
    v.open("/")
    v.sees("[...document.images].map(i => i.complete && i.naturalWidth)", [11, 0])


def test_a_page_with_a_query_is_the_bare_page_and_says_so(visitor):
    v = visitor
    v.add(v.file("/search.html", "<p>Search</p>"))
    for stamp in ("20260115120000", ""):
        v.open("/search.html?q=bridge", stamp)
        v.reads("Search")
        v.sees("location.search", "?q=bridge")
        v.banner_says("Not an exact match. This address was not captured with its query")
    v.open("/search.html")
    v.reads("Search")
    assert "exact" not in v.banner.inner_text()


def test_a_path_in_another_case_is_another_resource(visitor):
    v = visitor
    v.add(v.file("/api/response.html", "<p>The function</p>"))
    assert v.open("/api/Response.html").status == 404
    assert v.tab.inner_text("h1") == "Not in the archive"
