"""One site with the sloppy servers, odd markup and traps of the real web, crawled once."""

import gzip
import hashlib
import os
import ssl
import sys
import zlib
from base64 import b64encode
from pathlib import Path
from types import SimpleNamespace

import brotli
import pytest
import trustme

from archiver.reasons import sentence_for
from archiver.warc.reader import zstd
from tests.support.cli import finish, get, run, run_json
from tests.support.crawls import (
    ANY_HOST,
    FILLER,
    all_stored_bytes,
    captures,
    crawl,
    image,
    links,
    pages_hit,
    payload,
    reasons,
    records,
    redirect,
    setting,
    start_crawl,
    text,
    urls,
)
from tests.support.ftp import ftp_server
from tests.support.proxy import Proxy
from tests.support.site import Raw, Reply, Site

OK = b"HTTP/1.1 200 OK\r\n"
BODY = b"0123456789" * 100
CAP = 100_000
ODD_HEAD = b"HTTP/1.0 200 Tr\xe8s bien\r\nSet-Cookie: a=1\r\nx-MiXed:  caf\xc3\xa9 \r\nno colon\n"
ODD_HEAD += b"Set-Cookie: b=2\r\nContent-Length: 2\r\nContent-Length: 2\r\nX-Long: " + b"x" * 20_000
ODD_HEAD += b"\r\n\r\n"
MARKUP = """<base href="/m/"><link rel="icon" href="icon"><link rel=stylesheet href="a.css">
<meta http-equiv=refresh content="5; url=refreshed"><img srcset="s1 1x, s2 2x" data-src="lazy">
<picture><source srcset="source"></picture><video poster="poster"></video><object data="object">
</object><iframe src="frame"></iframe><p style="background: url(styled)">
<a href="\\m\\back"></a><a href="ta\tb\nbed"></a><a href="é?q=é"></a><a href="./x/../dot#f"></a>
<a href="http://[::1/"></a><a href="http://a.test:99999/"></a><a href="file:///etc/passwd"></a>
<a href="dir"></a><a href="dir/"></a>"""
FOUND = """icon a.css b.css escaped%20one refreshed s1 s2 lazy source poster object frame styled
back tabbed %C3%A9?q=%E9 dot dir dir/""".split()  # noqa: SIM905
CODINGS = {"gzip": gzip.compress, "br": brotli.compress, "zstd": zstd.compress}
CODINGS |= {"deflate": zlib.compress}


def chunked(size):
    pieces = (BODY[at : at + size] for at in range(0, len(BODY), size))
    framed = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)
    return OK + b"Transfer-Encoding: chunked\r\n\r\n" + framed


def trap(hit):
    if hit.target.startswith("/loop/"):
        return links("again/")
    if hit.target.startswith("/calendar"):
        year, month = map(int, hit.target.partition("=")[2].split("-"))
        months = (year * 12 + month - 1 + step for step in (1, -1))
        return links(*(f"/calendar?month={n // 12}-{n % 12 + 1:02}" for n in months))
    if hit.target.startswith("/list"):
        page = int(hit.target.partition("=")[2])
        return links(f"/list?page={page + 1}") if page < 120 else "the end"
    if hit.target.startswith("/shop"):
        return links(*(f"/shop{n}?PHPSESSID={os.urandom(16).hex()}" for n in range(3)))
    return None


def build(site):
    site.default = trap
    site.pages |= {
        "/plain": Reply(BODY, mime=None),
        "/chunks1": Raw(chunked(7), b"0\r\n\r\n"),
        "/chunks2": Raw(chunked(400), b"0\r\n\r\n"),
        "/no-last-chunk": Raw(chunked(400)),
        "/short": Raw(OK + b"Content-Length: 1000\r\n\r\n", BODY[:400]),
        "/odd": Raw(b"HTTP/1.1 103 Early Hints\r\n\r\n", ODD_HEAD, b"hi"),
        "/not-http": Raw(b"SSH-2.0-OpenSSH\r\n\r\n"),
        "/huge-head": Raw(OK + b"X: " + b"x" * 300_000 + b"\r\n\r\n"),
        "/closes": Raw(OK + b"Content-Length: 2\r\n\r\nok"),
        "/false-gzip": Reply(links("/from-false-gzip"), headers={"Content-Encoding": "gzip"}),
        "/broken-gzip": Reply(gzip.compress(BODY)[:20], headers={"Content-Encoding": "gzip"}),
        "/markup": Reply(
            MARKUP.encode("cp1252"),
            headers={"Link": "</from-header>; rel=preload; as=style"},
            mime="text/html; charset=iso-8859-1",
        ),
        "/hosts": links(
            *(site.url("/h", h) for h in ("bü.a.test", "xn--b-eha.a.test", "_.a.test"))
        ),
        "/too-long": links("/" + "x" * 9000),
        "/private": text("secret"),
        "/round": redirect("/round"),
        "/loop/": trap,
        "/calendar?month=2026-06": trap,
        "/list?page=1": trap,
        "/shop0": trap,
    }
    for step in (-1, 0, 1):
        site[f"/cap{step}"] = image(b"c" * (CAP + step))
    for name, encode in CODINGS.items():
        body = encode(links(f"/from-{name}").encode())
        site[f"/{name}"] = Reply(body, headers={"Content-Encoding": name})
    site["/"] = links(*site.pages)
    site["/robots.txt"] = text("User-agent: *\nDisallow: /private")
    site["slow.test", "/"] = links("/drip", "/mute")
    site["/drip"], site["/mute"] = Raw(OK + b"\r\n", *[b"x", 0.2] * 100), Raw(60.0)
    sheet = '@import "b.css"; /* url(commented) */ p { background: URL( escaped\\ one ) }'
    site["/m/a.css"] = Reply(sheet, mime="text/css")
    site["/m/b.css"] = Reply('@import "a.css";', mime="text/css")


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    archive = str(tmp_path_factory.mktemp("mixed") / "archive")
    options = *ANY_HOST, "--archive", archive, "--per-domain", 4, *setting(retries=1)
    # The short time-outs have a crawl of their own, since they could hit any page.
    hasty = "--collection", "hasty", *setting(idle_timeout=1, total_timeout=2)
    with Site() as site:
        build(site)
        home, slow = site.url("", "a.test"), site.url("", "slow.test")
        waiting = start_crawl(slow + "/", *options, *hasty)
        crawl(home + "/", *options, "--scope", "domain", *setting(max_size=CAP))
        finish(waiting)
    rows = {row.url.removeprefix(home): row for row in captures(archive)}
    left = {url.removeprefix(home): reason for url, reason in reasons(archive).items()}
    return SimpleNamespace(site=site, archive=archive, rows=rows, left=left, home=home, slow=slow)


def test_it_verifies(mixed):
    run("verify", "--archive", mixed.archive)
    files = Path(mixed.archive).rglob("*.warc.gz")
    assert "failed" not in run("check", *files, program="warcio").stdout


def test_one_body_has_one_digest_however_it_was_framed(mixed):
    rows = [mixed.rows[path] for path in ("/plain", "/chunks1", "/chunks2")]
    assert {row.digest for row in rows} == {"sha256:" + hashlib.sha256(BODY).hexdigest()}
    assert sorted(row.type for row in rows) == ["response", "revisit", "revisit"]
    assert b"X-Crawler-Transfer-Encoding: chunked" in all_stored_bytes(mixed.archive)


def test_records_hold_the_bytes_of_the_socket(mixed):
    blocks = {r.type: r.block.read() for r in records(mixed.archive) if r.url.endswith("/odd")}
    (hit,) = (hit for hit in mixed.site.hits if hit.target == "/odd")
    early = b"http-head: HTTP/1.1 103 Early Hints\r\n\r\n"
    assert blocks == {"request": hit.raw, "response": ODD_HEAD + b"hi", "metadata": early}


def test_cut_bodies_are_marked(mixed):
    cut = {path: row.truncated for path, row in mixed.rows.items() if row.truncated}
    lost = dict.fromkeys(["/short", "/no-last-chunk"], "disconnect")
    assert cut == lost | {mixed.slow + "/drip": "time", "/cap1": "length"}
    assert mixed.site.targets().count("/short") == 3  # with its retry, and its last try
    assert mixed.rows["/cap1"].size == mixed.rows["/cap0"].size == CAP
    assert mixed.rows["/cap1"].type == "response"


def test_coded_bodies_are_stored_as_sent_and_read_for_links(mixed):
    assert {f"/from-{name}" for name in (*CODINGS, "false-gzip")} <= mixed.rows.keys()
    where = "--archive", mixed.archive
    for path in ("/br", "/broken-gzip"):
        assert get(mixed.home + path, "--raw", *where) == mixed.site[path].body
    assert get(mixed.home + "/zstd", *where) == links("/from-zstd").encode()


def test_links_are_requested_as_a_browser_would_and_once(mixed):
    assert sorted(t[3:] for t in mixed.site.targets() if t.startswith("/m/")) == sorted(FOUND)
    assert "/from-header" in mixed.rows
    hosts = [hit.host for hit in mixed.site.hits if hit.target == "/h"]
    assert sorted(hosts) == ["_.a.test", "xn--b-eha.a.test"]


def test_traps_end_and_long_lists_do_not(mixed):
    targets = {*mixed.site.targets()}  # any page may be asked for again, as a witness
    assert sum(t.startswith("/shop") for t in targets) == 3
    assert sum(t.startswith("/loop") for t in targets) < 10
    assert sum(t.startswith("/calendar") for t in targets) < 300
    assert "/list?page=120" in targets


def test_why_explains_everything_that_was_left_out(mixed):
    expected = {
        "/private": "robots",
        mixed.slow + "/mute": "timeout",
        "/not-http": "bad-response",
        "/huge-head": "header-size",
        "/round": "redirect-loop",
        "/broken-gzip": "undecodable",
        "http://[::1/": "invalid-url",
        "http://a.test:99999/": "invalid-url",
        "file:///etc/passwd": "scheme",
    }
    assert expected.items() <= mixed.left.items()
    assert {"trap-repeat", "trap-calendar", "url-too-long"} <= {*mixed.left.values()}
    one_of_each = {reason: path for path, reason in mixed.left.items()}
    one_of_each |= {"url-too-long": "/" + "x" * 9000, "session-id": f"/shop1?PHPSESSID={'a' * 32}"}
    for reason, path in one_of_each.items():
        url = mixed.home + path if path[0] == "/" else path
        assert run_json("why", url, "--archive", mixed.archive)["reason"] == reason
        assert sentence_for(reason)


def test_cookies_stay_in_their_domain_and_credentials_at_their_origin(site):
    others = [site.url("/i", host) for host in ("img.a.test", "b.test")]
    cookies = [("Set-Cookie", "wide=1; Domain=a.test"), ("Set-Cookie", "own=2")]
    site["/"] = Reply("".join(f'<img src="{u}">' for u in ("/i", *others)), headers=cookies)
    Path("archiver.toml").write_text(f"""
        [collections.members]
        seeds = ["{site.url("/", "a.test")}"]
        headers = {{ Accept-Language = "de" }}
        [[collections.members.credentials]]
        origin = "{site.url("", "a.test")}"
        user = "me"
        password_env = "SITE_PASSWORD"
        headers = {{ X-Token = "hunter3" }}
    """)
    assert "SITE_PASSWORD" in crawl("--collection", "members", code=2).stderr
    log = "-s", "LOG_LEVEL=DEBUG"
    done = crawl("--collection", "members", *ANY_HOST, *log, env={"SITE_PASSWORD": "hunter2"})
    basic = b64encode(b"me:hunter2").decode()
    names = ("cookie", "authorization", "x-token", "accept-language")
    assert {h.host: [h.headers.get(n) for n in names] for h in site.hits if h.target == "/i"} == {
        "a.test": ["wide=1; own=2", f"Basic {basic}", "hunter3", "de"],
        "img.a.test": ["wide=1", None, None, "de"],
        "b.test": [None, None, None, "de"],
    }
    files = (path.read_bytes() for path in Path("archive").rglob("*") if path.is_file())
    kept = b"".join([all_stored_bytes(), *files, done.stderr.encode()])
    assert b"X-Token" in kept
    assert b"hunter" not in kept
    assert basic.encode() not in kept


def test_tls_through_a_proxy_verified_or_not():
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    with Site(tls=context) as site, Proxy() as proxy:
        site["/"] = "secure"
        crawl(site.url(), "--crawl-id", "unknown")
        assert "certificate" in crawl(site.url(), *setting(strict_tls=True), code=1).stderr
        crawl(site.url(), *setting(ca_file="ca.pem"), env={"https_proxy": proxy.url()})
        assert proxy.log
    first, second = captures(url=site.url())
    assert (bool(first.unverified), second.unverified) == (True, None)
    assert payload(second) == b"secure"


def test_ftp_files_are_resources_under_the_same_scope_and_dedup(tmp_path):
    for name in ("pub/a.txt", "pub/deep/é b.bin", "private.txt"):
        (path := tmp_path / "ftp" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(BODY)
    with ftp_server(tmp_path / "ftp") as server:
        crawl(server.url("/pub/"), "--delay", "0.1")
    paths = ("/pub/", "/pub/a.txt", "/pub/deep/", "/pub/deep/%C3%A9%20b.bin")
    assert [row.url for row in captures()] == [server.url(path) for path in paths]
    assert (captures()[1].type, captures()[3].type) == ("resource", "revisit")
    assert get(server.url(paths[3])) == BODY
    run("verify")


def test_the_example_plugins_add_a_protocol_an_extractor_and_a_rule(site):
    examples = Path(__file__).parents[2] / "examples"
    site["/"] = links("/list.m3u", "/print/page", "memo://desk/today") + FILLER
    site["/list.m3u"] = Reply("#EXTM3U\nsong.mp3\n", mime="audio/x-mpegurl")
    plugins = setting(
        extractors="audio/x-mpegurl=plugins.playlist",
        scope_rules="plugins.no_print_views",
        protocols="memo=plugins.MemoClient",
    )
    path = os.pathsep.join([str(examples), *sys.path])
    crawl(site.url(), "memo://desk/", *plugins, env={"PYTHONPATH": path})
    assert "/song.mp3" in pages_hit(site)
    assert reasons() == {site.url("/print/page"): "print-view"}
    assert "memo://desk/today" in urls()
