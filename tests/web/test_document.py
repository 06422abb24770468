import gzip

import brotli
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from archiver.web import limits
from archiver.web.css import sheet_text
from archiver.web.decompress import zstd
from archiver.web.document import Document, has_links, parse
from archiver.web.head import Head
from archiver.web.links import Kind, LinkResolver
from archiver.web.urls import normalize

FOLDER = "http://a.test/d/"
URL = f"{FOLDER}page"


def read(body, mime="text/html", fields=(), url=URL, **options):
    data = body.encode() if isinstance(body, str) else body
    return parse(url, Head("HTTP/1.1", 200, "OK", list(fields)), mime, [data], **options)


def found(document, kind=Kind.PAGE):
    links = LinkResolver().resolve(document).links
    return sorted(url.removeprefix(FOLDER) for url, its_kind in links.items() if its_kind == kind)


@pytest.mark.parametrize(
    ("markup", "links", "embeds"),
    [
        ("<a href=\"a#x\"><A HREF='b'><area href = c><a/href=d href=e>", "a b c d", ""),
        ('<a href="a"><base href="sub/"><base href="no/"><img src=i>', "sub/a", "sub/i"),
        ('<base href="javascript:0"><a href="a">', "a", ""),
        ('<picture><source srcset="a,1 1x,b 2x"><img src=c srcset=d></picture>', "", "a,1 b c d"),
        ("<video src=v poster=p><track src=t></video><audio src=a>", "", "a p t v"),
        ('<img data-src=a data-srcset="b 2x"><p data-bg="c.png"><p data-bg=dark>', "", "a b c.png"),
        ('<p style="background:url(&quot;a&quot;)"><style>@import "b";</style>', "", "a b"),
        ('<link rel="Shortcut Icon" href=i><link rel=next href=n>', "n", "i"),
        ('<link rel=preload imagesrcset="a 1x"><link rel=manifest href=m>', "", "a m"),
        ('<link rel=preconnect href="//b.test"><form action=f>', "", ""),
        ("<frameset><frame src=f><noframes><a href=n></noframes></frameset>", "n", "f"),
        ("<object data=o><param name=movie value=m></object><embed src=e>", "", "e m o"),
        ("<applet codebase=c code=A.class archive='x.jar,y.jar'>", "", "c/A.class c/x.jar c/y.jar"),
        ("<body background=b><input type=image src=i><script src=s></script>", "", "b i s"),
        ("<meta http-equiv=Refresh content=\"0; URL='next'\">", "next", ""),
        ("<meta http-equiv=refresh content=30>", "", ""),
        ("<noscript><img src=n></noscript><template><a href=t></template>", "t", "n"),
        ('<iframe src=f srcdoc="<img src=i><a href=&quot;a&quot;>"></iframe>', "a", "f i"),
        ('<iframe srcdoc="<base href=s/><img src=i>"></iframe><img src=j>', "", "j s/i"),
        ('<svg><use href="s#i"/><use href="#j"/><image xlink:href=i /></svg>', "", "i s"),
        ("<!-- <a href=a> --><script>'<a href=b>'</script><textarea><a href=c></textarea>", "", ""),
        ('<p title="<!--"><a href=a><p title="<a href=b>">', "a", ""),
        ('<script src="s"/><a href=a>', "a", "s"),
        ("<title>never closed<a href=a>x</a>", "a", ""),
        ('<a href="?a&amp;b&copy=1&#38;c&region">', "page?a&b&copy=1&c&region", ""),
        ('<a href="mailto:x"><a href=" java\nscript:0"><a href="#x"><img src="data:,">', "", ""),
        ('<a href="file:///x"><a href="ftp://b.test">', "file:///x ftp://b.test/", ""),
        ('<a href="i"><img src="./i">', "", "i"),
        ('<a href="a"><a href="cut', "a", ""),
    ],
)
def test_markup(markup, links, embeds):
    document = read(markup)
    assert (found(document), found(document, Kind.EMBED)) == (links.split(), embeds.split())
    assert document.problem is None


SOUP = [*"<<>>\"'=/ \n-!&#", "<a href=", '<a href="', '<a class="c" href="', "<img src=", "u", "v"]
SOUP += ['">', '<p id="', "<div ", "</a", "<!--", "-->", "<?", "&amp;", "&lt", "&#65", "é", " src="]
SOUP += ["<script>", "</script>", "<STYLE>", "</style ", "<textarea>", "</textarea>", " href="]


@settings(derandomize=True, database=None, deadline=None, max_examples=1000)
@given(st.lists(st.sampled_from(SOUP), max_size=25).map("".join))
def test_tag_soup_gives_the_links_of_a_real_parser(markup):
    expected = Document(URL)
    for node in LexborHTMLParser(markup).css("[href], [src]"):
        expected.links += filter(None, [node.attrs.get("href"), node.attrs.get("src")])
    ours, theirs = (LinkResolver().resolve(d).links for d in (read(markup), expected))
    assert ours.keys() == theirs.keys()


def test_title_and_description():
    document = read(
        "<title> vector<int> &amp;\n more </title><title>no</title>"
        "<meta property=og:description content=no><meta name=Description content=' a\tb '>"
    )
    assert (document.title, document.description) == ("vector<int> & more", "a b")
    assert read("<svg><title>icon</title></svg>").title is None
    assert read(f"<title>{'x' * 5000}</title>").title == "x" * limits.MAX_TITLE


def test_nofollow():
    document = read('<a rel="ugc nofollow" href="a"><a href="b#1" rel=nofollow><a href="b#2">')
    assert (document.nofollow_links, document.nofollow) == ({"a"}, False)
    assert found(document) == ["a", "b"]
    assert read("<meta name=ROBOTS content='noindex, NOFOLLOW'>").nofollow
    assert read("", fields=[("X-Robots-Tag", "none")]).nofollow
    assert not read("", fields=[("X-Robots-Tag", "otherbot: noindex, nofollow")]).nofollow
    assert not read("", fields=[("X-Robots-Tag", "max-image-preview: none")]).nofollow


def test_headers_ignore_the_base_element():
    link = '<a,1>; title="x, <no>"; rel="preload", <Ã©>; rel=next, <//b.test>; rel=preconnect'
    document = read("<base href=/other/>", fields=[("Link", link), ("Refresh", "0;url=r")])
    assert (found(document), found(document, Kind.EMBED)) == (["%C3%A9", "r"], ["a,1"])


@pytest.mark.parametrize(
    ("prefix", "codec", "header", "query"),
    [
        ("", "koi8-r", "text/html; charset=KOI8-R", "%D1"),
        ("<meta charset=utf-8>", "cp1251", 'text/html;charset="cp1251"', "%FF"),
        ("<!--<meta charset=utf-8>--><meta charset='cp1251'>", "cp1251", "text/html", "%FF"),
        ('<meta content="a; charset=sjis" http-equiv=Content-Type>', "sjis", "", "%84%91"),
        (" " * 2000 + "<meta charset=cp1251>", "cp1251", "text/html; charset=junk", "%FF"),
        ("\ufeff", "utf-16-le", "text/html; charset=latin1", "%D1%8F"),
        ("<meta charset=utf-16>", "utf-8", "", "%D1%8F"),
        ("", "utf-8", "", "%D1%8F"),
    ],
)
def test_encodings(prefix, codec, header, query):
    body = f'{prefix}<title>я</title><a href="я?я">'.encode(codec)
    document = read(body, fields=[("Content-Type", header)])
    assert (document.title, found(document)) == ("я", [f"%D1%8F?{query}"])


@pytest.mark.parametrize(
    ("codec", "title", "image", "asked"),
    [
        ("cp1251", "Маяки Белого моря", "фото", "%D1%84%D0%BE%D1%82%D0%BE"),
        ("shift_jis", "日本語のページ", "写真", "%E5%86%99%E7%9C%9F"),
        ("cp1252", "Brücke für 5 €", "café", "caf%C3%A9"),
    ],
)
def test_a_page_that_declares_no_encoding(codec, title, image, asked):
    document = read(f'<title>{title}</title><img src="/{image}.png">'.encode(codec))
    assert (document.title, found(document, Kind.EMBED)) == (title, [f"http://a.test/{asked}.png"])


@pytest.mark.parametrize(
    ("label", "data", "title"),
    [
        ("euc-jp", b"\xc1\xb0\xad\xa1\xc6\xfc\xcb\xdc\xb8\xec", "前①日本語"),
        ("latin1", b"\x80\x81\xe9", "€\x81é"),
        ("gbk", "中😀".encode("gb18030"), "中😀"),
        ("iso-2022-jp", "日本語".encode("iso-2022-jp"), "日本語"),
        ("iso-2022-kr", b"browsers show nothing", "browsers show nothing"),
    ],
)
def test_a_label_means_what_it_does_to_a_browser(label, data, title):
    body = b"<title>%b</title><a href=a>" % data
    document = read(body, fields=[("Content-Type", f"text/html; charset={label}")])
    assert (document.title, found(document)) == (title, ["a"])


@pytest.mark.parametrize(
    ("sheet", "codec", "content_type"),
    [
        ("a", "utf-8-sig", None),
        ('@charset "koi8-r";я', "koi8-r", "text/css"),
        ('@charset "koi8-r";я', "shift_jis", "text/css; charset=sjis"),
        ("p{x:url(café.png)}", "cp1252", "text/css"),
    ],
)
def test_the_text_of_a_style_sheet(sheet, codec, content_type):
    assert sheet_text(sheet.encode(codec), content_type) == sheet


@pytest.mark.parametrize(
    ("coding", "encode"),
    [
        ("gzip", gzip.compress),
        ("br", brotli.compress),
        ("zstd", zstd.compress),
        ("gzip", bytes),
    ],
)
def test_content_codings(coding, encode):
    assert found(read(encode(b"<a href=a>"), fields=[("Content-Encoding", coding)])) == ["a"]


def test_a_failed_decode_keeps_the_links_before_it():
    document = read(gzip.compress(b"<a href=a>")[:-4], fields=[("Content-Encoding", "gzip")])
    assert (found(document), document.problem) == (["a"], "undecodable")


@pytest.mark.parametrize(
    ("mime", "body", "links"),
    [
        (None, "\n<!DOCTYPE html><a href=a>", ["a"]),
        ("unknown/unknown", "<html><a href=a>", ["a"]),
        (None, "words <a href=a>", []),
        ("text/plain", "<html><a href=a>", []),
        ("text/xml", '<?xml version="1.0"?><html><a href="a"/></html>', ["a"]),
        ("application/xhtml+xml", '<html><title/><a href="a"/></html>', ["a"]),
        ("image/svg+xml", '<svg><a xlink:href="a"/></svg>', ["a"]),
        ("text/uri-list", "# no\r\na\r\n", ["a"]),
        ("application/xml", "<data><link>a</link><loc>b</loc></data>", []),
    ],
)
def test_types(mime, body, links):
    assert found(read(body, mime)) == links


@pytest.mark.parametrize("mime", ["text/css", "text/plain", "text/html", None])
def test_a_style_sheet_under_any_type(mime):
    document = read('@import "a";p{x:url(a),url(b)}', mime, url=f"{FOLDER}s.css", kind=Kind.EMBED)
    assert found(document, Kind.EMBED) == ["a", "b"]


def test_a_body_with_no_links_is_not_read():
    chunks = iter([b"x"])
    assert parse(URL, None, "image/png", chunks) == Document(URL)
    assert list(chunks) == [b"x"]
    assert not has_links("image/png")
    assert has_links("application/atom+xml")


def test_extractors():
    def extract(data, document):
        document.links.append(data.decode())
        raise KeyError

    options = {"fields": [("Content-Encoding", "gzip")], "extractors": {"a/b": extract}}
    document = read(gzip.compress(b"a"), "a/b", **options)
    assert (found(document), document.problem) == (["a"], "extractor-failed")


def test_only_bad_links_are_rejected():
    long = "x" * 9000
    markup = f'<a href="http://[::1"><a href=a><a href="//u:p@b:99999"><a href="{long}">'
    links, rejected = LinkResolver().resolve(read(markup))
    assert links == {f"{FOLDER}a": Kind.PAGE}
    assert sorted(rejected) == [
        ("//b:99999", "invalid-url"),
        ("http://[::1", "invalid-url"),
        ((FOLDER + long)[:500], "url-too-long"),
    ]


@pytest.mark.parametrize("cache_size", [0, 1 << 20])
def test_the_cache_never_changes_an_answer(cache_size):
    resolver = LinkResolver(cache_size)
    hrefs = ["?q", " ?q", "http:", "http:?q", "a", "a/b.c", "..", "a/../b", "/é?é", "//b", "a//b"]
    for base in [URL, f"{FOLDER}other?x=/y", FOLDER, "https://a.test/d/page", URL]:
        for encoding in ("utf-8", "windows-1252"):
            links = resolver.resolve(Document(base, encoding, hrefs)).links
            assert links.keys() == {normalize(h, base, encoding) for h in hrefs} - {None}


def test_too_many_links():
    document = read("".join(f'<a href="{n}">' for n in range(limits.MAX_LINKS + 1)))
    assert (len(document.links), document.problem) == (limits.MAX_LINKS, "too-many-links")


def test_a_long_base_cannot_multiply_links():
    document = Document(f"{FOLDER}{'x' * 8000}/", links=[str(n) for n in range(5000)])
    links, rejected = LinkResolver().resolve(document)
    assert 2000 < len(links) < 2200
    assert [reason for _, reason in rejected] == ["too-many-links"]


def test_a_bomb_is_read_up_to_the_limit():
    bomb = gzip.compress(b"<a href=a>") + gzip.compress(b" " * limits.MIB) * 10_000
    document = read(bomb, fields=[("Content-Encoding", "gzip")])
    assert (found(document), document.problem) == (["a"], "decoded-size")


def test_nesting():
    assert found(read("<div><b>" * 100_000 + "<a href=a>")) == ["a"]
    markup = ""
    for level in range(8):
        inner = markup.replace("&", "&amp;").replace('"', "&quot;")
        markup = f'<a href={level}><iframe srcdoc="{inner}"></iframe>'
    document = read(markup)
    assert (found(document), document.problem) == (list("34567"), "nesting")


@pytest.mark.parametrize(
    "name",
    ["data-lazyload", "data-echo", "data-img", "data-cfsrc", "nitro-lazy-src", "data-original-set"],
)
def test_lazy_images(name):
    assert read(f'<img class="a" {name}="a.png"><p data-img="none">').embeds == ["a.png"]


@pytest.mark.parametrize(
    ("start", "encoding", "fields"),
    [
        ("", "cp1251", []),
        ('@charset "koi8-r";', "koi8-r", []),
        ("\ufeff", "utf-8", []),
        ("", "utf-8", [("Content-Type", "text/css; charset=utf-8")]),
    ],
)
def test_a_style_sheet_that_declares_no_encoding_has_its_pages(start, encoding, fields):
    page = read("<meta charset=windows-1251><link rel=stylesheet href=a>")
    body = f"{start}a{{b:url(я)}}".encode(encoding)
    sheet = read(body, "text/css", fields, page_encoding=page.encoding_for_sheets)
    imported = read("url(ю)".encode(encoding), "text/css", page_encoding=sheet.encoding_for_sheets)
    assert (sheet.embeds, imported.embeds) == (["я"], ["ю"])
