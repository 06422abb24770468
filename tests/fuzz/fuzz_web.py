"""Fuzzes one parser of archiver.web: `python -m tests.fuzz.fuzz_web css -max_total_time=45`."""

import contextlib
import gzip
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["archiver"]):
    from archiver.errors import UsageError
    from archiver.policy.traps import TrapDetector
    from archiver.web.css import css_urls
    from archiver.web.document import parse
    from archiver.web.head import Head
    from archiver.web.links import Kind, LinkResolver
    from archiver.web.seeds import parse_seed, parse_seeds
    from archiver.web.srcset import srcset_urls
    from archiver.web.urls import domain_of, seen_key

MIMES = ["text/html", "text/css", "text/xml", "image/svg+xml", "text/uri-list", None]
CODINGS = ["", "", "", "gzip", "deflate", "br", "zstd"]
CHARSETS = ["", "", "shift_jis", "utf-16", "iso-2022-jp", "gbk", "latin1", "x-user-defined"]
RESOLVER = LinkResolver()


def checked_spans(find, data):
    text = data.decode("utf-8", "replace")
    position = 0
    for url, start, end in find(text):
        assert position <= start < end <= len(text)
        assert "\\" in text[start:end] or url == text[start:end]
        position = end


def seeds(data):
    urls = []
    with contextlib.suppress(UsageError):
        urls = parse_seeds(data).urls
    for url in urls:
        assert parse_seed(url) == url


def document(data):
    """The first four bytes choose the headers."""
    mime, coding, charset, kind = data[:4].ljust(4, b"\0")
    fields = [
        ("Content-Type", f"a/b; charset={CHARSETS[charset % len(CHARSETS)]}"),
        ("Content-Encoding", CODINGS[coding % len(CODINGS)]),
        *((name, data[4:60].decode("latin-1")) for name in ("Link", "Refresh", "X-Robots-Tag")),
    ]
    head, chunks = Head("HTTP/1.1", 200, "", fields), [data[4:20], data[20:]]
    page = "http://a.test/2020/01/"
    found = parse(page, head, MIMES[mime % len(MIMES)], chunks, Kind(kind % len(Kind)))
    links, rejected = RESOLVER.resolve(found)
    f"{found.title}{found.description}{[*dict(rejected)]}".encode()  # all of it can be stored
    for url in links:
        assert url.isascii()
        assert "#" not in url
        seen_key(url), domain_of(url), TrapDetector().judge(url, page)


PAGE = (
    b'<meta charset=koi8-r><title>&amp;</title><base href="/b/"><a href="?year=2030&amp;m=1#x">'
    b'<img srcset="a 1x,b" style="x:url(c)"><iframe srcdoc="<a href=&quot;/cal/2030-01-02&quot;>">'
    b"<meta http-equiv=refresh content='0;url=\xe9?\xe9'><style>@import 'd'</style><!-- -->"
)
SITEMAP = b"<urlset><url><loc><![CDATA[http://a.test/]]>&#38;</loc></url><!-- --></urlset>"
FEED = b'<feed xml:base="/"><title>t</title><entry><link href="a"/></entry></feed>'
TARGETS = {
    "srcset": (lambda data: checked_spans(srcset_urls, data), [b"a,b 1x, c (d,e) 2w,, f"]),
    "css": (
        lambda data: checked_spans(css_urls, data),
        [b"@namespace a url(b);@import 'c';/**/p{x:url( d\\29 ) image-set(\"e\" type('f'))}"],
    ),
    "seeds": (
        seeds,
        [
            b'sep=;\r\nName;URL\r\n"a\nb";http://u:p@a.test/\r\nc;[::1]:8 # d',
            b"a.test,localhost:1\n'ftp://b.test/x,y'\t1.2.3.4",
            "url\nbücher.test".encode("utf-16"),
        ],
    ),
    "document": (
        document,
        [
            b"\0\0\0\0" + PAGE,
            b"\0\3\0\0" + gzip.compress(PAGE),
            b"\2\0\0\2" + SITEMAP,
            b"\2\0\0\0" + FEED,
        ],
    ),
}


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"Usage: fuzz_web.py {'|'.join(TARGETS)} [libFuzzer options]")
    target, samples = TARGETS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus:
        for number, sample in enumerate(samples):
            Path(corpus, str(number)).write_bytes(sample)
        atheris.Setup([sys.argv[0], "-timeout=5", *sys.argv[2:], corpus], target)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
