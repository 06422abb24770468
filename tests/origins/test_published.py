"""Scripts run for readers on other machines: behind the manual's nginx, and over plain HTTP."""

import re

import pytest
import trustme

from benchmarks.harness import nginx
from tests.support.browser import chromium
from tests.support.cli import ROOT
from tests.support.framed import STAMP, Reader, file, picture, publish
from tests.support.in_process import call
from tests.support.ports import free_port
from tests.support.serving import Served

MANUAL = (ROOT / "docs/replay.md").read_text()
OPTIONS = re.search(r"\$ archiver serve (--name \S+ --replay-domain \S+)", MANUAL)[1].split()
DASHBOARD, DOMAIN = OPTIONS[1::2]
RULES = f"MAP {DASHBOARD} 127.0.0.1, MAP *{DOMAIN} 127.0.0.1, MAP * ~NOTFOUND"
SITE = "https://published.example"
APP = """<body><img src=https://cdn.example/i.svg><a href="/b//c?d=%2F">next</a><script type=module>
    import word from "https://cdn.example/m.js";
    const answer = await fetch("/api", { method: "POST", body: "which=2" });
    document.cookie = "c=kept"; localStorage.l = "stored";
    document.body.append(` ${word} ${await answer.text()} ${document.cookie} ${localStorage.l}`);
    </script>"""


@pytest.fixture(scope="module")
def server(served, tmp_path_factory):
    with Served(served.archive.store.location, *OPTIONS, cwd=tmp_path_factory.mktemp("w")) as own:
        text = "text/plain;charset=UTF-8"
        many = {f"X-Header-{n}": "v" * 500 for n in range(60)}  # more than nginx takes by default
        pages = [
            *(
                file(f"{SITE}/api", f"n{n}", sent=(text, b"which=%d" % n), headers=many)
                for n in (1, 2)
            ),
            picture("https://cdn.example/i.svg"),
            file("https://cdn.example/m.js", "export default 'module'"),
            file(f"{SITE}/b//c?d=%2F", "Second page"),
            file(f"{SITE}/", APP),
        ]
        publish(served.archive, own, pages)
        yield own


@pytest.fixture(scope="module")
def browser():
    with chromium(RULES) as running:
        yield running


@pytest.fixture
def reader(browser, served, server):
    with browser.new_context(ignore_https_errors=True) as context:
        yield Reader(context.new_page(), served.archive, server)


def read_the_site(reader, start, then):
    """`then` is where the tab is once the page has its cookies."""
    reader.tab.goto(f"{start}/web/{STAMP}/{SITE}/")
    reader.shows("module n2 c=kept stored")
    reader.wait(lambda: reader.tab.url == f"{then}/web/{STAMP}/{SITE}/")
    reader.until("document.images[0].naturalWidth == 7")
    assert reader.page.evaluate("location.hostname") == f"{STAMP}-s-published-example.{DOMAIN}"
    reader.page.click("a")
    reader.shows("Second page")
    reader.wait(lambda: reader.tab.url == f"{then}/web/{STAMP}/{SITE}/b//c?d=%2F")

    # A page is never left in a tab with no frame around it.
    reader.tab.goto(reader.page.url, wait_until="commit")
    reader.wait(lambda: f"/web/{STAMP}/{SITE}/b//c?d=%2F" in reader.tab.url)
    reader.shows("Second page")


def test_the_manuals_nginx_example(reader, server, tmp_path):
    certificate = trustme.CA().issue_cert(DASHBOARD, DOMAIN, f"*.{DOMAIN}")
    certificate.private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "all.pem")
    port, example = free_port(), re.search(r"```nginx\n(.*?)```", MANUAL, re.S)[1]
    example = example.replace("listen 443", f"listen 127.0.0.1:{port}")
    example = re.sub(r"/etc/\S+\.pem", str(pem), example).replace(":8080", f":{server.port}")
    with nginx(example, port):
        read_the_site(reader, *[f"https://{DASHBOARD}:{port}"] * 2)


def test_over_plain_http_the_tab_moves_to_where_the_frame_has_cookies(reader, server):
    read_the_site(reader, f"http://{DASHBOARD}:{server.port}", f"http://{DOMAIN}:{server.port}")


def test_a_browser_that_cannot_reach_the_wildcard_gets_no_scripts(reader, served):
    with Served(served.archive.store.location, *OPTIONS[:3], "*.Nowhere.test.") as lost:
        start = f"http://{DASHBOARD}:{lost.port}/web/{STAMP}"
        reader.tab.goto(f"{start}/{SITE}/b//c?d=%2F#end", wait_until="commit")
        reader.wait(lambda: reader.tab.url == f"{start}ns_/{SITE}/b//c?d=%2F#end")
        reader.wait(lambda: "Second page" in reader.tab.inner_text("body"))


@pytest.mark.parametrize(
    ("domain", "cause"),
    [
        ("example.org", "is under the replay domain"),
        ("replay.example.net:8443", "leave the port out"),
        ("replay.example.net/web", "expected a domain"),
        ("192.0.2.1", "expected a domain"),
    ],
)
def test_a_domain_that_cannot_work_is_refused(archive, domain, cause):
    arguments = ("--port", 0, "--name", "archive.example.org", "--replay-domain", domain)
    assert cause in call("serve", *arguments, code=2).stderr
