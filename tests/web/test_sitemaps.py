import gzip
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archiver.web.document import parse
from archiver.web.links import Kind
from archiver.web.sitemaps import read_xml

A, B = "http://a.test/a?x=1&y=2", "http://a.test/é"
XML = f"<urlset><url><loc>{escape(A)}</loc></url><url><loc>{B}</loc></url></urlset>"


def read(*chunks, mime="application/xml", kind=Kind.SITEMAP, name="map"):
    return parse(f"http://a.test/{name}", None, mime, chunks, kind)


@pytest.mark.parametrize("mime", ["text/xml", "text/html", "text/plain", "application/gzip", None])
@pytest.mark.parametrize(
    "body",
    [
        XML.encode(),
        gzip.compress(XML.encode()),
        XML.encode("utf-16"),
        f'<?xml version="1.0" encoding="ISO-8859-1"?>{XML}'.encode("latin-1"),
        f"\ufeff\n\n<br><b>Warning</b>{XML}".encode(),
        f"<!-- {'x' * 5000} <loc>no</loc> -->{XML}".encode(),
        f"<s:urlset><s:loc>\n {A} </s:loc><S:LOC><![CDATA[{B}]]>".encode(),
        f"\ufeff{A}\r\n\r\nprose\r\n {B}".encode(),
        gzip.compress(f"{A}\n{B}\n".encode()),
    ],
    ids=range(9),
)
def test_forms(body, mime):
    document = read(body, mime=mime)
    assert (document.links, document.problem) == ([A, B], None)


def test_a_sitemap_that_is_only_linked_to():
    assert read(XML.encode(), kind=Kind.PAGE).links == [A, B]
    options = {"mime": "application/gzip", "kind": Kind.SEED, "name": "sitemap.xml.gz"}
    assert read(gzip.compress(XML.encode()), **options).links == [A, B]


def test_index():
    document = read(b"<sitemapindex><sitemap><loc>/map</loc></sitemap></sitemapindex>")
    assert (document.sitemaps, document.links) == (["/map"], [])


def test_extensions():
    body = b'<urlset><url><loc>a</loc><image:loc>i</image:loc><xhtml:link href="de"/></url>'
    assert read(body).links == ["a", "i", "de"]


def test_fifty_thousand_urls():
    urls = [f"http://a.test/{n}" for n in range(50_000)]
    body = f"<urlset>{''.join(f'<url><loc>{url}</loc></url>' for url in urls)}</urlset>"
    document = read(gzip.compress(body.encode(), 1))
    assert (document.links, document.problem) == (urls, None)


def test_feeds():
    rss = b"""<rss><channel><title>News &amp; more</title><item><title>no</title><link>a</link>
    <description><![CDATA[<link>no</link>]]></description><enclosure url="b.mp3"/></item>"""
    document = read(rss, mime="application/rss+xml", kind=Kind.PAGE)
    assert (document.links, document.title) == (["a", "b.mp3"], "News & more")
    atom = b'<feed xml:base="/x/"><icon>i</icon><entry><link href="a?b&amp;c"/></entry></feed>'
    document = read(atom, mime="application/atom+xml", kind=Kind.PAGE)
    assert (document.base, document.links, document.embeds) == (
        "http://a.test/x/",
        ["a?b&c"],
        ["i"],
    )


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.lists(
        st.tuples(
            st.text("ab&<é;=", min_size=1, max_size=8),
            st.booleans(),
            st.sampled_from(["", "\n", "<!-- <loc>no</loc> -->", "<x><![CDATA[<loc>no]]></x>"]),
        ),
        max_size=6,
    ),
    st.integers(1, 60),
)
def test_every_entry_is_found_wherever_the_stream_is_cut(entries, size):
    text = "".join(
        f"<url><loc>{f'<![CDATA[{url}]]>' if raw else escape(url)}</loc>{noise}</url>"
        for url, raw, noise in entries
    )
    document = read()
    read_xml([text[i : i + size] for i in range(0, len(text), size)], document, "urlset")
    assert document.links == [url for url, *_ in entries]


@pytest.mark.parametrize(
    "body",
    [
        "<urlset><url>http://a.test/a</url></urlset>",
        "<urlset><url><loc>a.test/a</loc></url></urlset>",
        "<urls><page><loc>http://a.test/a</loc></page></urls>",
        "<urlset><url><video:player_loc>http://a.test/a</video:player_loc></url></urlset>",
    ],
)
def test_untidy_sitemaps(body):
    assert read(body.encode()).links == ["http://a.test/a"]


@pytest.mark.parametrize(
    ("items", "links"),
    [
        (f"<item><guid>{B}</guid></item>", [B]),
        (f"<item><link/><guid isPermaLink='true'><![CDATA[ {B} ]]></guid></item>", [B]),
        (f"<item><guid isPermaLink='false'>{B}</guid><item><link>a</link>", [B, "a"]),
        (f"<item><guid isPermaLink='false'>{B}</guid><link>a</link></item>", ["a"]),
        ("<item><guid>12345</guid></item><item><guid>tag:a.test,2020:1</guid></item>", []),
        (f"<entry><id>{B}</id><link rel='enclosure' href='a'/></entry>", ["a", B]),
        (f"<id>{A}</id><entry><id>{B}</id><link href='a'/></entry>", ["a"]),
        (f"<item rdf:about='{B}'></item>", [B]),
        (f"<item><comments>{B}</comments><slash:comments>3</slash:comments></item>", [B]),
        (f"<item><feedburner:origLink>{B}</feedburner:origLink></item>", [B]),
        ("<itunes:image href='a'/><item><podcast:transcript url='b'/></item>", ["a", "b"]),
        (
            "<entry xml:base='/x/'><link href='a'/><link xml:base='y/' href='b'/></entry>"
            "<entry><link href='c'/></entry>",
            ["http://a.test/x/a", "http://a.test/x/y/b", "c"],
        ),
    ],
)
def test_untidy_items(items, links):
    assert read(f"<rss>{items}".encode(), kind=Kind.PAGE).links == links


@pytest.mark.parametrize(
    ("start", "mime", "name"),
    [
        ("<channel>", "text/xml", "a"),
        ("<br><b>Warning</b><?xml version='1.0'?><rss version='2.0'>", "text/html", "a"),
        ("<b>Notice</b><rss>", "application/rss+xml", "a"),
        ("<rss>", "text/plain", "news.rss"),
        ("<rss>", "application/octet-stream", "feed"),
    ],
)
def test_untidy_feeds(start, mime, name):
    body = f"{start}<item><link>a</link></item>".encode()
    assert read(body, mime=mime, kind=Kind.PAGE, name=name).links == ["a"]


def test_a_json_feed():
    body = b'{"version": "https://jsonfeed.org/version/1", "items": [{"url": "a"}, {"url": "b"}]}'
    assert read(body, mime="application/feed+json", kind=Kind.PAGE).links == ["a", "b"]


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(
    st.lists(
        st.sampled_from(
            [
                *("<link>{0}</link>", "<guid>{0}</guid>", "<id>{0}</id>"),
                "<guid isPermaLink='false'>{0}/no</guid><link href='{0}'/>",
            ]
        ),
        max_size=6,
    ),
    st.integers(1, 60),
)
def test_each_item_gives_its_address_wherever_the_stream_is_cut(items, size):
    urls = [f"http://a.test/{n}" for n in range(len(items))]
    text = "".join(
        f"<item>{item.format(url)}</item>" for item, url in zip(items, urls, strict=True)
    )
    document = read()
    read_xml([text[i : i + size] for i in range(0, len(text), size)], document, "rss")
    assert document.links == urls


def test_a_sitemap_in_an_encoding_that_browsers_refuse():
    start = b'<?xml version="1.0" encoding="iso-2022-kr"?>'
    body = start + b"<urlset><url><loc>http://a.test/1</loc></url></urlset>"
    assert read(body).links == ["http://a.test/1"]
