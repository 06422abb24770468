import random
from xml.etree import ElementTree

import pytest
from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

from archiver.server.replay.documents import rewritten
from archiver.server.replay.rewrite import Rewriter
from archiver.web.document import parse
from archiver.web.elements import STYLE_ATTRIBUTES, URL_ATTRIBUTES


def rewrite(text, encoding="utf-8", **options):
    result = Rewriter("http://a.test/d/p", "1", encoding=encoding).markup(text, **options)
    return result.replace("/web/1/http://a.test", "@")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<A HREF=x#y class=c>", '<A HREF="@/d/x#y" class=c>'),
        ("<a href=' ../x?a=1&copy=2&amp;b '>", '<a href="@/x?a=1&amp;copy=2&amp;b">'),
        ('<a href="//b.test">', '<a href="/web/1/http://b.test/">'),
        ('<a href="h&#116;tp:\\\\b.test">', '<a href="/web/1/http://b.test/">'),
        ('<a href="http://[">', '<a href="about:invalid">'),
        ('<img srcset="a,b.png 1x, /c.png 2x">', '<img srcset="@/d/a,b.png 1x, @/c.png 2x">'),
        ("<p style='background:url(x)'>", '<p style="background:url(@/d/x)">'),
        (
            '<style>@import "a(1).css";</style>',
            '<style>@import "@/d/a\\0000281\\000029.css";</style>',
        ),
        ('<a href=x><base href="/b/" target=t>', '<a href="@/b/x"><base  target=t>'),
        ("<iframe src=f>", '<iframe src="/web/1if_/http://a.test/d/f">'),
        ('<iframe srcdoc="<img src=i>">', '<iframe srcdoc="&lt;img src=&quot;@/d/i&quot;&gt;">'),
        ("<form action=/s>", '<form action="@/s">'),
        ("<link rel=stylesheet href=s integrity=x>", '<link rel=stylesheet href="@/d/s" >'),
        ("<link rel='stylesheet prefetch' href=s>", '<link rel="stylesheet " href="@/d/s">'),
        ("<link rel=preconnect href=//b.test>", "<link>"),
        ('<meta http-equiv=Content-Security-Policy content="x">', "<meta>"),
        ("<img src=blank data-src=i>", '<img src="@/d/i"  data-src="@/d/i">'),
        ("<img data-original=i.png>", '<img src="@/d/i.png" data-original="@/d/i.png">'),
        ("<img src=i data-lazy=true>", '<img src="@/d/i" data-lazy=true>'),
        ("<p data-bg='url(b.png)'>", '<p data-bg="url(@/d/b.png)">'),
        ('<svg><a xlink:href="/x">', '<svg><a xlink:href="@/x">'),
    ],
)
def test_urls_are_rewritten(before, after):
    assert rewrite(before) == after


@pytest.mark.parametrize(
    "text",
    [
        '<!DOCTYPE HTML PUBLIC "-//W3C//DTD HTML 4.01//EN"><pre>\n\n1 < 2 &nbsp</pre><b><p></b>',
        '<a href="#top"><a href="mailto:a@b.test"><a href><img src="data:image/png;base64,AA">',
        "<style>@media (width < 9px) { a { fill: url(#g) } }</style>",
        "<script>if (a < b) go('http://b.test/')</script>",
    ],
)
def test_the_rest_stays_as_written(text):
    assert rewrite(text) == text


@pytest.mark.parametrize("name", [*URL_ATTRIBUTES, *STYLE_ATTRIBUTES, "xlink:href"])
def test_an_attribute_that_a_crawl_follows_is_rewritten(name):
    tag = f'<object {name}="{"url(x.png)" if name in STYLE_ATTRIBUTES else "x.png"}">'
    document = parse("http://a.test/d/p", None, "text/html", [tag.encode()])
    followed = name not in ("action", "formaction", "cite", "longdesc")
    assert document.links + document.embeds == (["x.png"] if followed else [])
    assert "http://a.test/d/x.png" in Rewriter(document.base, "1").markup(tag)


def test_a_query_is_written_in_the_encoding_of_the_page():
    assert rewrite('<a href="é?é">', "windows-1252") == '<a href="@/d/%C3%A9?%E9">'


def test_a_refresh_becomes_a_link():
    rewriter = Rewriter("http://a.test/", "1")
    assert rewriter.markup('<meta http-equiv=refresh content="0; url=n">') == "<meta>"
    assert rewriter.forwards_to == "/web/1/http://a.test/n"


def test_xhtml_can_be_read_as_html():
    assert rewrite("<script/><br/><p>", xhtml=True) == "<script></script><br/><p>"


def test_svg_stays_well_formed():
    svg = (
        '<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg" xmlns:data="urn:x" '
        'viewBox="0 0 1 1"><title/><style><![CDATA[a>b{fill:url(p?a&b)}]]></style>'
        '<style>c{fill:url(p?a&amp;b)}</style><image href="i?a&amp;b"/>'
        '<set attributeName="href" to="http://b.test/"/></svg>'
    )
    _, cdata, escaped, image, animation = ElementTree.fromstring(rewrite(svg, xml=True))
    assert (cdata.text, escaped.text) == ("a>b{fill:url(@/d/p?a&b)}", "c{fill:url(@/d/p?a&b)}")
    assert (image.attrib, animation.attrib) == ({"href": "@/d/i?a&b"}, {})


def test_no_jumble_of_markup_keeps_a_live_link():
    """lexbor builds the tree that a browser would."""
    pieces = ["<a href=//live.test>", '<a href="//live.test', "<link rel=preconnect href=//x>"]
    names = "svg math script style title textarea xmp iframe noembed noframes noscript p select"
    pieces += [f"<{form}>" for n in names.split() for form in (n, f"/{n}", f"{n}/", f"x:{n}")]
    pieces += ["<!--", "-->", "--!>", "<![CDATA[", "]]>", '"', "'", "<", ">", " ", "=", "<?", "</"]
    pieces += ['<p title="', '</p a="', "<é ", "<_ ", "<a ", "href=//live.test", "<b", "\0", "/"]
    pieces += ["<?xml-stylesheet ", "ping", "<base ", "<meta charset=x "]
    chance, links = random.Random(1), 0
    for _ in range(20_000):
        text = "".join(chance.choices(pieces, k=chance.randint(2, 14)))
        for node in LexborHTMLParser(rewrite(text)).css("a[href], link[href], base[href]"):
            links += 1
            assert node.tag == "a" and not (node.attrs["href"] or "").startswith("//"), text
    assert links > 500


def test_no_live_link_appears_when_a_browser_chooses_another_encoding():
    pieces = [b"<a href=//live.test>", b"<a ", b"href=//live.test", b'<p title="', b"<!--", b"-->"]
    pieces += [b"<style>", b"</style>", b'"', b"<", b">", b" ", b"=", b"\\", b"a", b"0", b"\0"]
    pieces += [b"\x81", b"\x83", b"\xa1", b"\xfe", b"\xff", b"\x1b$B", b"\x1b(B", b"\xef\xbb\xbf"]
    labels = ["shift_jis", "gb18030", "big5", "euc-kr", "euc-jp", "cp1252", "utf-8", "iso-2022-jp"]
    chance, kept = random.Random(2), 0
    for _ in range(3000):
        data, ours = (
            b"".join(chance.choices(pieces, k=chance.randint(2, 12))),
            chance.choice(labels),
        )
        rewriter = Rewriter("http://a.test/", "1", owner="~")
        document = rewritten(rewriter, data, "text/html", f"text/html; charset={ours}", "")
        sent, kept = document.encoded(), kept + bool(document.codec)
        if document.codec and b"<" not in data:
            assert sent == data
        for theirs in labels if document.codec else ["utf-8"]:
            text = html_to_unicode(f"text/html; charset={theirs}", sent)[1]
            for node in LexborHTMLParser(text).css("a[href]"):
                assert not (node.attrs["href"] or "").startswith("//"), (data, ours, theirs)
    assert 1000 < kept < 3000
