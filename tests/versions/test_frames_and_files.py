"""PDF files, framesets, old encodings and lazy images."""

import codecs
import socket
from urllib.parse import quote

import pytest

from tests.support.visitor import svg

PDF = (
    "%PDF-1.1\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
    "2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
    "3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]>>endobj\ntrailer<</Root 1 0 R>>\n"
)
RUSSIAN = "Маяки Белого моря стоят на островах, и каждый из них виден с берега в ясную погоду."
JAPANESE = "日本の灯台は岬の先に立っていて、夜になると遠くの船に表を照らします。"
AFTER = "getComputedStyle(document.querySelector('p'), '::after').content"


def shows_pdf(tab):
    """Chromium's viewer is an extension, which starts only for a file that may be shown."""
    return any(frame.url.startswith("chrome-extension:") for frame in tab.frames)


def test_a_pdf_opens_in_a_new_tab(visitor):
    v = visitor
    v.add(v.file("/a.pdf", PDF), v.file("/", "<a href=a.pdf target=_blank>report</a>"))
    v.open("/")
    with v.tab.context.expect_page() as opened:
        v.click("report")
    v.wait(lambda: shows_pdf(opened.value))


@pytest.mark.parametrize(
    "markup",
    [
        "<iframe src=a.pdf></iframe>",
        "<iframe src=/get?id=1></iframe>",
        "<embed src=a.pdf type=application/pdf>",
        "<object data=a.pdf></object>",
    ],
)
def test_a_pdf_is_shown_inside_a_page(visitor, markup):
    v = visitor
    v.add(v.file("/a.pdf", PDF), v.redirect("/get?id=1", "/a.pdf"), v.file("/", markup))
    v.open("/")
    v.wait(lambda: shows_pdf(v.tab))


@pytest.mark.parametrize(
    "outer",
    [
        "<frameset cols=200,*><frame src=menu><frame name=main src=one></frameset>",
        "<iframe src=menu></iframe><iframe name=main src=one></iframe>",
    ],
)
def test_a_menu_in_one_frame_changes_another(visitor, outer):
    v = visitor
    menu = "<base target=main><a href=two>next</a> <a href=two target=_top>whole</a>"
    v.add(
        v.file("/menu", menu),
        v.file("/one", "<p>One</p>"),
        v.file("/two", "<p>Two</p>"),
        v.file("/", outer),
    )
    v.open("/")
    v.reads("One", frame="main")
    v.page.child_frames[0].get_by_text("next").click()
    v.reads("Two", frame="main")
    assert v.tab.frame("main").locator("archiver-banner").count() == 0
    v.page.child_frames[0].get_by_text("whole").click()
    v.wait(lambda: v.tab.url == v.address("/two"))  # and so it has a banner


@pytest.mark.parametrize(
    ("text", "codec", "label", "mime"),
    [
        (RUSSIAN, "cp1251", "", "text/html"),
        (JAPANESE, "shift_jis", "", "text/html"),
        (RUSSIAN, "koi8-r", "<meta charset=koi8-r>", "text/html"),
        (
            "Łódź",
            "iso8859-2",
            '<meta http-equiv=Content-Type content="text/html; charset=iso-8859-2">',
            "text/html",
        ),
        (JAPANESE, "euc-jp", "", "text/html; charset=euc-jp"),
    ],
    ids=["undeclared", "two bytes", "meta", "http-equiv", "header"],
)
def test_a_page_keeps_its_encoding_and_its_files_inherit_it(visitor, text, codec, label, mime):
    v = visitor
    word = text[:2]
    html = f"{label}<link rel=stylesheet href=s.css><p>{text}</p><img src={word}.svg>"
    html += "<script src=s.js></script>"
    v.add(
        v.file("/s.css", f'p::after {{ content: "{word}" }}'.encode(codec)),
        v.file("/s.js", f'var word = "{word}"'.encode(codec)),
        v.file(f"/{quote(word)}.svg", svg(11)),
        v.file("/", html.encode(codec), mime=mime),
    )
    v.open("/")
    v.reads(text)
    v.sees("window.word", word if v.kind == "origins" else None)
    v.sees(AFTER, f'"{word}"')
    v.sees("document.images[0].naturalWidth", 11)
    assert codecs.lookup(v.page.evaluate("document.characterSet")).name == codecs.lookup(codec).name


@pytest.mark.parametrize("codec", ["utf-16", "iso-2022-jp"])
def test_an_encoding_that_hides_tags_is_still_read(visitor, codec):
    v = visitor
    html = f"<p>{JAPANESE}</p><a href=https://live.example/>a</a>".encode(codec)
    v.add(v.file("/", html, mime=f"text/html; charset={codec}"))
    v.open("/")
    v.reads(JAPANESE)
    v.click("a")
    v.wait(lambda: v.tab.url == f"{v.server.url}/web/20260115120000/https://live.example/")


@pytest.mark.parametrize("visitor", ["plain"], indirect=True)
def test_a_browser_is_sent_the_bytes_that_the_site_sent(visitor):
    v = visitor
    text = b"<p>\x81\x8d caf\xe9 \xff\xfe</p>"
    v.add(v.file("/", text + b"<a href=a title='&#26085;\xe9<'>"))
    answer = v.server.get(f"/web/2026/{v.site}/", {"Sec-Fetch-Dest": "document"})
    assert answer.headers["Content-Type"] == "text/html"
    assert answer.body.startswith(text) and b'title="&#26085;\xe9&lt;"' in answer.body


@pytest.mark.parametrize("visitor", ["plain"], indirect=True)
def test_lazy_images_are_shown_with_scripts_off(visitor):
    v = visitor
    html = """<style>.lazyload { opacity: 0 }</style>
        <img src="data:," data-lazy-src=1.svg><img data-original=2.svg>
        <img class="wide lazyload" data-src=3.svg>"""
    v.add(*(v.file(f"/{n}.svg", svg(n)) for n in (1, 2, 3)), v.file("/", html))
    v.open("/")
    v.sees("[...document.images].map(i => i.naturalWidth * getComputedStyle(i).opacity)", [1, 2, 3])


@pytest.mark.parametrize("visitor", ["plain"], indirect=True)
def test_a_page_that_leaves_the_sandbox_runs_no_script_and_reaches_nothing(visitor):
    v = visitor
    with socket.create_server(("127.0.0.1", 0)) as listener:
        live = f"http://127.0.0.1:{listener.getsockname()[1]}"
        html = f"""<title>Untouched</title><meta http-equiv=refresh content="0; url={live}">
            <meta charset=utf-8 http-equiv=refresh content="0; url={live}">
            <noscript><p>No scripts</p></noscript><script>document.title = "Ran"</script>
            <img src=x onerror="document.title = 'Ran'"><iframe name=f src={live}/f></iframe>
            <iframe src="data:text/html,<script>top.document.title = 'Ran'</script>"></iframe>
            <iframe srcdoc="<script>top.document.title = 'Ran'</script>"></iframe>
            <embed src={live}/e><a href="javascript:document.title = 'Ran'">run</a>
            <a href={live}/tab target=_blank>tab</a>"""
        v.add(v.file("/", html))
        v.open("/")
        assert v.tab.evaluate("origin") == v.server.url
        v.reads("No scripts")
        v.click("run")
        with v.tab.context.expect_page() as opened:
            v.click("tab")
        assert opened.value.inner_text("h1") == "Not in the archive"
        assert v.tab.title() == "Untouched"
        assert v.tab.evaluate("fetch('/').then(() => 'read', () => 'refused')") == "refused"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("visitor", ["plain"], indirect=True)
@pytest.mark.parametrize("unsandboxed", ["", "<iframe name=f></iframe>"])
def test_no_frame_shows_a_document_whose_links_are_live(visitor, unsandboxed):
    v = visitor
    live = "<a href=https://live.example/ target=_top>out</a>"
    up = "/.." * 9  # to a browser, an address that starts with a no-break space is relative
    sources = [
        f"data:text/html,{live}",
        *(f"&nbsp;{scheme}:{up}/web/2026id_/{v.site}/raw" for scheme in ("data", "mailto")),
    ]
    tags = ('<iframe src="{}"></iframe>', '<object data="{}"></object>', '<embed src="{}">')
    html = "".join(tag.format(source) for source in sources for tag in tags)
    v.add(v.file("/raw", live), v.file("/", f"{html}<iframe src=raw></iframe>{unsandboxed}"))
    v.open("/")
    links = [frame.evaluate("[...document.links].map((a) => a.href)") for frame in v.tab.frames]
    found = [link for some in links for link in some if "live.example" in link]
    assert found == [f"{v.server.url}/web/20260115120000/https://live.example/"]
