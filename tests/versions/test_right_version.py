"""Which capture a reader gets."""

from tests.support.visitor import january, svg

COLOUR = "getComputedStyle(document.querySelector('p')).color"


def test_going_home_and_back_gives_the_same_version(visitor):
    v = visitor
    v.add(
        v.file("/", "<p>Home</p><a href=/news>news</a>", january(2)),
        v.file("/news", "<p>Old</p>", january(2)),
        v.redirect("/home", "/", january(2)),
    )
    v.add(v.file("/news", "<p>New</p><a href=/home>home</a>", january(20)), crawl="c2")
    v.open("/news", stamp="")
    v.reads("New")
    v.click("home")
    v.reads("Home")
    v.banner_says("2 Jan 2026")
    v.click("news")
    v.reads("New")


def test_another_form_of_an_address_keeps_the_readers_time(visitor):
    v = visitor
    v.add(v.file("/folder/", "<p>Folder</p>", january(2)))
    v.open("/folder", "20260120000000")
    v.reads("Folder")
    assert v.tab.url == v.address("/folder/", "20260120000000")


def two_crawls(v):
    """The first crawl came to its page just before the second began."""

    def embeds(at, red, width):
        return [
            v.file("/a.css", '@import "b.css";', at),
            v.file("/b.css", f"p {{ color: rgb({red}, 0, 0) }}", at),
            v.redirect("/moved.svg", "/i.svg", at),
            v.file("/i.svg", svg(width), at),
            v.file("/inner", f"<p>Frame {red}</p><img src=i.svg>", at),
        ]

    html = "<link rel=stylesheet href=a.css><p>{}</p><img src=moved.svg><iframe name=f src=inner>"
    html += "</iframe>"
    v.add(*embeds(january(1), 1, 11), v.file("/", html.format("Old"), january(9)))
    v.add(*embeds(january(10), 2, 22), v.file("/", html.format("New"), january(18)), crawl="c2")


def test_embeds_come_from_their_pages_own_crawl(visitor):
    v = visitor
    two_crawls(v)
    for stamp, text, red, width in (("20260111", "Old", 1, 11), ("20260118", "New", 2, 22)):
        v.open("/", stamp)
        v.reads(text)
        v.sees(COLOUR, f"rgb({red}, 0, 0)")
        v.sees("document.images[0].naturalWidth", width)
        v.reads(f"Frame {red}", frame="f")
        v.sees("document.images[0].naturalWidth", width, frame="f")


def test_an_embed_that_its_crawl_lacks_is_the_one_nearest_to_the_page(visitor):
    v = visitor
    v.add(v.file("/i.svg", svg(11), january(1)), crawl="c0")
    v.add(v.file("/", "<img src=i.svg>", january(2)))
    v.add(v.file("/i.svg", svg(22), january(20)), crawl="c2")
    v.open("/", "2026")
    v.sees("document.images[0].naturalWidth", 11)


def test_a_story_behind_a_cookie_gate_is_shown(visitor):
    v = visitor
    v.add(
        v.file("/", "<a href=/story>story</a>", january(15)),
        v.redirect("/story", "/gate", january(15, second=1)),
        v.redirect("/gate", "/story", january(15, second=2), **{"Set-Cookie": "seen=1"}),
        v.file("/story", "<p>The story</p>", january(15, second=3)),
    )
    for path in ("/story", "/gate"):
        v.open(path, "20260115120001")
        v.reads("The story")
    v.open("/")
    v.click("story")
    v.reads("The story")
    # A program that follows redirects would go round too. One that names the record gets it.
    assert "The story" in v.server.get(f"/web/20260115120001/{v.site}/story").text
    assert v.server.get(f"/web/20260115120001id_/{v.site}/story").status == 302


def test_a_loop_with_no_way_out_is_explained(visitor):
    v = visitor
    v.add(v.redirect("/a", "/b"), v.redirect("/b", "/a"))
    assert v.open("/a").status == 404
    assert "only as a redirect that leads back" in v.tab.inner_text("main")
    assert v.server.get(f"/web/2026/{v.site}/a").status == 302


def test_the_banner_of_an_error_offers_the_last_good_capture(visitor):
    v = visitor
    v.add(
        v.file("/", "<p>First</p>", january(1)),
        v.file("/", "<p>Good</p>", january(2)),
        v.file("/", "<p>Gone</p>", january(3), status=404),
        v.file("/", "<p>Down</p>", january(4), status=503),
    )
    v.open("/", stamp="")
    v.reads("Down")
    v.banner_says("The site answered 503 Service Unavailable.")
    v.banner.get_by_role("link", name="See the last good capture, of 2 Jan 2026").click()
    v.reads("Good")
    assert "answered" not in v.banner.inner_text()


def test_an_error_with_no_page_of_its_own_has_a_banner_too(visitor):
    v = visitor
    for path, body, mime in (("/empty", "", "text/html"), ("/text", "No", "text/plain")):
        v.add(
            v.file(path, "<p>Good</p>", january(2)),
            v.file(path, body, january(4), status=502, mime=mime),
        )
        v.open(path, stamp="")
        v.banner_says("The site answered 502 Bad Gateway.")
        v.banner.get_by_role("link", name="See the last good capture").click()
        v.reads("Good")


def test_a_program_gets_the_links_and_the_encoding_that_it_always_did(visitor):
    v = visitor
    v.add(v.file("/", b"<meta charset=cp1251><a href=a>\xff</a><img src=i>", january(2)))
    answer = v.server.get(f"/web/2026/{v.site}/")
    at = f"/web/20260102120000/{v.site}"
    assert answer.text.startswith(f'<meta><a href="{at}/a">я</a><img src="{at}/i">')
    assert answer.headers["Content-Type"] == "text/html; charset=utf-8"
    assert v.server.get(f"/web/2026/{v.site}/?q=1").status == 404
