"""The address bar and the banner follow the frame, and an address opens what it was copied from."""

from datetime import UTC, datetime

import pytest

from tests.support.framed import STAMP, file, picture

ROUTER = """<title>App</title><p id=view></p><button id=go>go</button><a href=/other>other</a>
<script>const route = () => location.href.slice(location.origin.length);
const draw = () => (document.title = view.textContent = `Route ${route()}`);
go.onclick = () => { history.pushState(null, "", "/items/7?tab=2"); draw() };
onpopstate = onhashchange = draw; draw()</script>"""


def test_the_address_follows_links_and_history(reader):
    site = "https://follow.example"
    reader.add(
        picture(f"{site}/i.svg"),
        file("https://away.example/", f"<title>Away</title>away <a href={site}/i.svg>image</a>"),
        file(f"{site}/old", status=301, headers={"Location": "https://away.example/"}),
        file(f"{site}/b?q=%E6%97%A5", "<title>B</title><a id=end href=old>second</a>"),
        file(f"{site}/", '<title>A</title><a href="b?q=日#end">first</a>'),
    )
    reader.open(f"{site}/").click("a")
    reader.is_at(f"{site}/b?q=%E6%97%A5#end")
    reader.page.click("a")
    reader.is_at("https://away.example/")
    reader.wait(
        lambda: reader.tab.title() == "Away" and "away.example" in reader.banner.inner_text()
    )
    reader.page.click("a")
    reader.is_at(f"{site}/i.svg")
    for url in ("https://away.example/", f"{site}/b?q=%E6%97%A5#end", f"{site}/"):
        reader.tab.evaluate("history.back()")
        reader.is_at(url)
    reader.shows("first")
    reader.tab.evaluate("history.forward()")
    reader.shows("second")
    reader.is_at(f"{site}/b?q=%E6%97%A5#end")


def test_the_banner_covers_nothing(reader):
    reader.add(file("https://cover.example/", "<p>a"))
    reader.open("https://cover.example/")
    banner, frame = reader.banner.bounding_box(), reader.tab.locator("#page").bounding_box()
    assert banner["height"] + frame["height"] == pytest.approx(700, abs=1)
    assert frame["y"] >= banner["y"] + banner["height"] or banner["y"] >= frame["height"]


def test_a_closed_banner_comes_back_only_to_warn(reader):
    site = "https://closed.example"
    reader.add(file(f"{site}/b", "<a href=b?q=1>second</a>"), file(f"{site}/", "<a href=b>b</a>"))
    page = reader.open(f"{site}/")
    reader.tab.get_by_label("Close the banner").click()
    reader.settle()
    page.click("a")
    reader.is_at(f"{site}/b")
    assert reader.tab.locator("#page").bounding_box()["height"] == 700
    reader.page.click("a")
    reader.is_at(f"{site}/b?q=1")
    assert reader.banner.get_by_text("Not an exact match").is_visible()


def test_back_leads_from_the_timeline_through_the_frames_pages(reader):
    site = "https://back.example"
    reader.add(file(f"{site}/b", "second"), file(f"{site}/", "<a href=b>first</a>"))
    reader.open(f"{site}/").click("a")
    reader.is_at(f"{site}/b")
    reader.tab.get_by_title("All captures of this address").click()
    reader.tab.wait_for_url("**/url?*")
    for path, text in (("/b", "second"), ("/", "first")):
        reader.tab.evaluate("history.back()")
        reader.shows(text)
        reader.is_at(site + path)


def test_a_page_that_objects_to_frames_is_shown(reader):
    html = """<style id=antiClickjack>body { display: none !important }</style>
        <script>if (self === top) antiClickjack.remove(); else top.location = location</script>
        <p id=p></p><script>p.append(parent === window ? "Alone" : "Framed")</script>"""
    reader.add(file("https://objects.example/", html))
    reader.open("https://objects.example/").get_by_text("Alone").wait_for()
    assert reader.banner.is_visible()


@pytest.mark.parametrize("captured", [True, False])
def test_a_history_route_can_be_reloaded_and_copied(reader, captured):
    site = f"https://router-{captured}.example".lower()
    route = [file(f"{site}/items/7?tab=2", ROUTER)] * captured
    reader.add(*route, file(f"{site}/other", "Another page"), file(f"{site}/", ROUTER))
    reader.open(f"{site}/").click("#go")
    reader.is_at(f"{site}/items/7?tab=2", STAMP if captured else f"{STAMP}pg_Lw")
    reader.wait(lambda: reader.tab.title() == "Route /items/7?tab=2")
    copy = reader.in_new_tab()
    copy.tab.goto(reader.tab.url)
    copy.shows("Route /items/7?tab=2")
    assert copy.tab.url == reader.tab.url
    reader.page.click("a")
    reader.shows("Another page")
    reader.is_at(f"{site}/other")
    reader.tab.evaluate("history.back()")
    reader.shows("Route /items/7?tab=2")
    reader.is_at(f"{site}/items/7?tab=2", STAMP if captured else f"{STAMP}pg_Lw")
    reader.tab.reload()
    reader.shows("Route /items/7?tab=2")


def test_a_fragment_reaches_the_page(reader):
    reader.add(file("https://hash.example/", ROUTER))
    reader.open("https://hash.example/#/guide")
    reader.shows("Route /#/guide")
    reader.tab.goto(reader.address("https://hash.example/#/typed"))
    reader.shows("Route /#/typed")
    reader.page.evaluate("location.hash = '/set'")
    reader.is_at("https://hash.example/#/set")


def test_two_tabs_stay_at_their_own_times(reader):
    site = "https://times.example"
    script = "fetch('/n.json').then(async (r) => document.body.append(`data of ${await r.text()}`))"
    for year in (2020, 2024):
        time = datetime(year, 1, 1, tzinfo=UTC)
        reader.add(
            file(f"{site}/n.json", str(year), time=time),
            file(f"{site}/b", f"<body>b of {year}, <script>{script}</script>", time=time),
            file(f"{site}/", "<a href=b>b</a>", time=time),
            crawl=f"c{year}",
        )
    tabs = {2020: reader, 2024: reader.in_new_tab()}
    for year, tab in tabs.items():
        tab.open(f"{site}/", f"{year}0102000000")
    for year, tab in tabs.items():
        tab.page.click("a")
        tab.shows(f"b of {year}, data of {year}")
        tab.is_at(f"{site}/b", f"{year}0102000000")


@pytest.mark.parametrize(
    "html",
    [
        "<script>location.href = 'URL'</script>",
        "<script>onload = () => location.replace('URL')</script>",
        "<meta http-equiv=refresh content=\"0; url='URL'\">",
        "<form action=URL></form><script>document.forms[0].submit()</script>",
        "<a href=URL target=_top>a</a><script>document.links[0].click()</script>",
        "<form action=URL target=_top></form><script>document.forms[0].submit()</script>",
        "<script>open('URL', '_parent')</script>",
    ],
)
def test_a_page_that_leaves_for_another_site_arrives_in_the_archive(reader, html, request):
    start = f"https://leaves.example/{request.node.callspec.indices['html']}"
    target = "https://arrives.example/here"
    reader.add(file(target, "Arrived"), file(start, html.replace("URL", target)))
    reader.tab.goto(reader.address(start))
    reader.shows("Arrived")
    reader.wait(lambda: reader.tab.url.rstrip("?") == reader.address(target))


def test_new_tabs_get_the_banner_too(reader):
    site = "https://tabs.example"
    html = "<a target=_blank href=b#x>link</a><button onclick=\"window.open('/b#x')\">open</button>"
    reader.add(file(f"{site}/b", "In a tab"), file(f"{site}/", html))
    page = reader.open(f"{site}/")
    for selector in ("a", "button"):
        with reader.tab.context.expect_page() as opened:
            page.click(selector)
        opened.value.wait_for_url(reader.address(f"{site}/b#x"))
        opened.value.close()
    # As "Copy link address" gives it.
    reader.tab.goto(page.evaluate("document.links[0].href"))
    reader.shows("In a tab")
    assert reader.tab.url == reader.address(f"{site}/b#x").replace("127.0.0.1", "localhost")


def test_a_framesets_menu_works(reader):
    site = "http://frames.example"
    menu = """<base target=main><a id=link href=two>two</a><a id=top href=two target=_top>top</a>
        <form action=three><input name=q value=x><button>find</button></form>"""
    reader.add(
        file(f"{site}/menu", menu),
        *(file(f"{site}/{name}", f"Page {name}") for name in ("one", "two", "three?q=x")),
        file(
            f"{site}/", "<frameset cols=200,*><frame name=menu src=menu><frame name=main src=one>"
        ),
    )
    reader.open(f"{site}/")
    for selector, text in (("#link", "Page two"), ("button", "Page three?q=x")):
        reader.tab.frame("menu").click(selector)
        reader.until(f"frames.main.document.body?.innerText == '{text}'")
    assert reader.tab.url == reader.address(f"{site}/") and reader.banner.is_visible()
    reader.tab.frame("menu").click("#top")
    reader.is_at(f"{site}/two")


def test_the_banner_is_that_of_the_answer_to_a_form(reader):
    url, form = "https://posts.example/", "application/x-www-form-urlencoded"
    buttons = "".join(f"<button name=q value={q}>{q}</button>" for q in ("cat", "owl", "dog"))
    days = {day: datetime(2026, 1, day, tzinfo=UTC) for day in (3, 4, 5)}
    reader.add(
        file(url, "Cats", sent=(form, b"q=cat"), time=days[4]),
        file(url, "No owls", sent=(form, b"q=owl"), time=days[5], status=500),
        file(url, f"<form method=post>{buttons}</form>", time=days[3]),
    )
    reader.open(url)
    for button, text, words in (
        ("cat", "Cats", ["4 Jan 2026", "the answer to a form"]),
        ("owl", "No owls", ["5 Jan 2026", "The site answered 500"]),
        ("dog", "captured for the same entries", ["No capture"]),
    ):
        reader.settle()
        reader.page.get_by_text(button).click()
        reader.shows(text)
        for word in words:
            reader.banner.get_by_text(word).wait_for()
        reader.tab.evaluate("history.back()")
        reader.banner.get_by_text("3 Jan 2026").wait_for()
        assert "form" not in reader.banner.inner_text()


def test_a_missing_page_has_no_date_in_its_banner(reader):
    reader.add(file("https://lacks.example/", "<a href=日>link</a>"))
    reader.open("https://lacks.example/").click("a")
    reader.shows("https://lacks.example/日")
    reader.banner.get_by_text("No capture").wait_for()
    assert "2026" not in reader.banner.inner_text()
