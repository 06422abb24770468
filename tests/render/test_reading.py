"""What is read from a finished page."""

import struct

import pytest

from archiver.render import frames, reading
from tests.support.rendering import HOME, answer


def test_the_text_is_what_a_reader_sees(rig):
    page, _ = rig.render("""<style>.gone {display: none}</style><h1>One</h1><p class=gone>No</p>
        <noscript>No</noscript><template>No</template><div id=host><b>three</b></div>
        <iframe srcdoc="Four"></iframe><iframe hidden srcdoc="No"></iframe><script>
        host.attachShadow({mode: 'closed'}).innerHTML = '<a href=in>Two</a> <slot></slot>'
        </script>""")
    assert page.rendering.text.split() == ["One", "Two", "three", "Four"]
    assert page.rendering.links == ((f"{HOME}/in", "Two"),)


def test_text_that_is_folded_or_out_of_view_is_read(rig):
    section = "<section style='content-visibility: auto; margin-top: 5000px'>{}</section>"
    page, _ = rig.render(
        "".join(map(section.format, ["One", "<details><summary>Two</summary>Three</details>"]))
    )
    assert page.rendering.text.split() == ["One", "Two", "Three"]


@pytest.mark.parametrize(
    "frame",
    [
        "sandbox src=inner",
        "sandbox=allow-scripts src=inner",
        "src=//other.test/inner",
        "src=strict",
    ],
)
def test_a_frame_gives_its_text_and_links(rig, frame):
    inner = f"<a href={HOME}/on>Framed</a>"
    strict = answer(inner, Content_Security_Policy="default-src 'none'; sandbox")
    page, _ = rig.render({"/": f"<iframe {frame}></iframe>", "/inner": inner, "/strict": strict})
    assert page.rendering.links == ((f"{HOME}/on", "Framed"),)
    assert page.rendering.text == "Framed"


@pytest.mark.parametrize(
    "policy", ["default-src 'none'", "sandbox", "require-trusted-types-for 'script'"]
)
def test_a_strict_policy_does_not_keep_us_out(rig, policy):
    page, _ = rig.render({"/": answer("Read", Content_Security_Policy=policy)})
    assert page.rendering.text == "Read"


def test_files_that_the_browser_passed_over_are_named(rig):
    page, _ = rig.render("""<base href=/files/><img srcset="1.png 1x, 2.png 2x" src=0.png>
        <video preload=none poster=p.png><source src=a.webm><source src=b.mp4>
        <track src=t.vtt></video><embed src=e.pdf><link rel="shortcut icon" href=i.ico>""")
    names = {url.removeprefix(f"{HOME}/files/") for url in page.embeds}
    assert names == {
        "0.png",
        "1.png",
        "2.png",
        "p.png",
        "a.webm",
        "b.mp4",
        "t.vtt",
        "e.pdf",
        "i.ico",
    }

    assert page.rendering.links == ()


def test_names_in_the_markup_and_broken_text_do_no_harm(rig):
    page, _ = rig.render("""<title>Title</title><img name=title><img name=body>
        <img name=querySelectorAll><img id=departed><form id=read><input name=shadowRoot>
        <input name=innerText><input name=childNodes>Form</form><a href=on>On</a>
        <script>document.forms[0].after('\\ud800\\0')</script>""")
    assert page.rendering.title == "Title"
    assert page.rendering.text.encode().startswith(b"Form")
    assert page.rendering.links == ((f"{HOME}/on", "On"),)


@pytest.mark.parametrize(
    ("mime", "body"),
    [
        ("application/xhtml+xml", "<html xmlns='http://www.w3.org/1999/xhtml'><p>Text</p></html>"),
        ("text/html", "<frameset><frame src=inner></frameset>"),
    ],
)
def test_older_kinds_of_page_are_read(rig, mime, body):
    page, _ = rig.render({"/": answer(body, mime=mime), "/inner": "Text"})
    assert page.rendering.text == "Text"


def test_a_shell_that_is_served_as_not_found_is_rendered(rig):
    page, _ = rig.render({"/": answer("<body><script>document.write('App')</script>", 404)})
    assert page.rendering.text == "App"


def test_too_much_text_and_too_many_links_or_frames_are_said(rig, monkeypatch):
    monkeypatch.setattr(reading, "MAX_TEXT", 10)
    monkeypatch.setattr(reading, "MAX_LINKS", 2)
    page, _ = rig.render("x" * 11)
    assert (page.rendering.text, page.cut) == (
        "x" * 10,
        "The page has more than 10 characters of text.",
    )
    page, _ = rig.render("<a href=1></a><a href=2></a><a href=3></a>")
    assert len(page.rendering.links) == 2
    assert "more links" in page.cut
    monkeypatch.setattr(frames, "MAX_FRAMES", 1)
    assert "frames" in rig.render("<iframe></iframe>" * 2)[0].cut
    assert rig.render("<iframe></iframe>")[0].cut is None


def test_a_screenshot_is_taken_only_if_asked_for(rig):
    assert rig.render("Text")[0].rendering.screenshot is None
    html = "<!doctype html><p style='margin: 900px 0 4000px' onscroll>{}</p>"
    pictures = [
        rig.render(html.format(word), screenshot=True)[0].rendering.screenshot
        for word in ("One", "Two", "One")
    ]
    assert pictures[0] == pictures[2] != pictures[1]
    height_and_width = pictures[0].partition(b"\xff\xc0")[2][3:7]
    assert struct.unpack(">HH", height_and_width) == (1024, 1280)


def test_a_page_takes_the_browser_for_a_desktops(rig):
    facts = "innerWidth, innerHeight, matchMedia('(hover) and (pointer: fine)').matches"
    page, _ = rig.render(f"<script>document.write([{facts}, document.visibilityState])</script>")
    assert page.rendering.text == "1280,1024,true,visible"
