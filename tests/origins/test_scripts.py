"""Scripts find what was captured, by every way in which they name a URL."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.framed import file, picture

CORS = {"Access-Control-Allow-Origin": "*"}
LONG = "https://a-bucket-with-a-long-name.s3.dualstack.eu-central-1.provider.example"
OTHERS = {
    "plain": "https://cdn.other-site.example",
    "port": "http://127.0.0.1:81",
    "long": LONG,
    "idn": "https://xn--bcher-kva.example",
}

WAYS = Path(__file__).with_name("ways_to_ask.js").read_text()


def site_that_uses(other, site):
    typed = other.replace("xn--bcher-kva", "bücher")
    imports = json.dumps({"imports": {"leaf": f"{other}/leaf.js"}})
    html = f"""<!doctype html>
        <meta http-equiv="Content-Security-Policy" content="default-src 'none'">
        <script type="importmap">{imports}</script>
        <link rel=stylesheet crossorigin href="{typed}/s.css">
        <style></style><body><img id=markup src="{typed}/i.svg">
        <script>const u = (name) => "{typed}/" + name;
        document.write(`<img id=written src="${{u("i.svg")}}">`)</script>
        <script type=module src=/ways.js></script>"""
    asks = f'fetch("{other}/7.json").then((r) => r.json())'
    names = ("i", "parsed", "style", "text", "rule", "sheet")
    return [
        *(picture(f"{other}/{name}.svg") for name in names),
        file(f"{other}/7.json", "7", headers=CORS | {"X-Total-Count": "7"}),
        file(f"{other}/moved", status=302, headers=CORS | {"Location": f"{other}/7.json"}),
        file(f"{other}/s.css", f"body {{ background: url({other}/sheet.svg) }}"),
        file(f"{other}/classic.js", "done(7)"),
        file(f"{other}/leaf.js", 'export { default } from "./seven.js"'),
        file(f"{other}/seven.js", "export default 7"),
        file(f"{site}/ways.js", WAYS),
        file(f"{site}/imports.js", f'import n from"{other}/leaf.js";export default n'),
        file(f"{site}/worker.js", f"{asks}.then((n) => postMessage(location.search || n))"),
        file(f"{site}/module-worker.js", f'import "{other}/leaf.js"; {asks}.then(postMessage)'),
        file(
            f"{site}/shared.js", f"onconnect = (e) => {asks}.then((n) => e.ports[0].postMessage(n))"
        ),
        file(f"{site}/", html),
    ]


@pytest.mark.parametrize("kind", OTHERS)
def test_each_way_of_naming_a_url_finds_its_capture(reader, kind):
    site = f"https://ways-{kind}.example"
    reader.add(*site_that_uses(OTHERS[kind], site))
    page = reader.open(f"{site}/")
    try:
        reader.until("window.found && !Object.values(found).includes('waiting')")
    finally:
        found = page.evaluate("found")
        assert len(found) > 25 and {way: got for way, got in found.items() if got != 7} == {}


@pytest.mark.parametrize(
    "site", [LONG, "http://[::1]:8000", "http://under_score.example", "https://xn--wgv71a.jp:8443"]
)
def test_a_site_whose_name_fits_no_label_replays(reader, site):
    script = f'fetch("{site}/n.json").then((r) => r.text()).then((n) => document.body.append(n))'
    reader.add(
        file(f"{site}/n.json", "42"),
        file(f"{site}/next", f"<body><script>{script}</script>"),
        file(f"{site}/start", f'<a href="{site}/next">next</a>'),
    )
    page = reader.open(f"{site}/start")
    assert len(page.evaluate("location.hostname").removesuffix(".replay.localhost")) <= 63
    page.click("a")
    reader.shows("42")
    reader.is_at(f"{site}/next")


def test_scripts_and_workers_have_the_date_of_the_capture(reader):
    then = datetime(2011, 3, 4, 12, tzinfo=UTC)
    reader.add(
        file("https://clock.example/w.js", "postMessage(new Date().getUTCFullYear())"),
        file("https://clock.example/", "<p>then", time=then),
    )
    page = reader.open("https://clock.example/", "2020")
    assert page.evaluate("""async () => [
        new Date().toISOString().slice(0, 13), new Date(Date.now()).getUTCFullYear(),
        Date().includes("2011"), new Date(0).getTime(), new (class extends Date {})().getFullYear(),
        new Date() instanceof Date && new Date().constructor === Date,
        new Intl.DateTimeFormat("en", { year: "numeric" }).format(),
        Temporal.Now.plainDateISO().year,
        await new Promise((done) => (new Worker("w.js").onmessage = (event) => done(event.data))),
    ]""") == ["2011-03-04T12", 2011, True, 0, 2011, True, "2011", 2011, 2011]
    started = page.evaluate("Date.now()")
    reader.until(f"Date.now() > {started}")


def test_a_site_keeps_its_storage_and_cookies_and_has_no_other(reader):
    then = datetime(2011, 3, 4, tzinfo=UTC)
    sent = {"Set-Cookie": "sent=1; Domain=store.example; Expires=Fri, 04 Mar 2012 00:00:00 GMT"}
    others = ("https://www.store.example/", "http://store.example:81/", "https://store-example/")
    reader.add(
        *(file(url, "other") for url in others),
        file("https://store.example/b", "b", time=then),
        file("https://store.example/", "<a href=b>b</a>", time=then, headers=sent),
    )
    read = """async () => [localStorage.a, sessionStorage.a, document.cookie.split("; ").sort(),
        (await indexedDB.databases()).length]"""
    page = reader.open("https://store.example/")
    page.evaluate("""async () => {
        localStorage.a = sessionStorage.a = "kept";
        document.domain = "store.example";
        const day = new Date(Date.now() + 864e5).toUTCString();
        document.cookie = `dated=1; domain=.store.example; path=/; expires=${day}; SameSite=Lax`;
        document.cookie = "wide=1; domain=replay.localhost";
        document.cookie = "gone=1";
        document.cookie = "gone=; expires=Thu, 01 Jan 1970 00:00:00 GMT";
        const expires = Date.now() + 864e5;
        await cookieStore.set({ name: "set", value: "1", domain: "store.example", expires });
        await new Promise((done) => (indexedDB.open("d").onsuccess = done));
    }""")
    page.click("a")
    reader.is_at("https://store.example/b")
    reader.tab.reload()
    reader.shows("b")
    cookies = ["dated=1", "sent=1", "set=1", "wide=1"]
    assert reader.page.evaluate(read) == ["kept", "kept", cookies, 1]
    for url in others:
        assert reader.open(url).evaluate(read) == [None, None, [""], 0]
    assert reader.tab.evaluate("[localStorage.length, document.cookie]") == [0, ""]


def test_a_script_reads_of_another_site_only_what_it_could_then(reader):
    reader.add(
        file("https://private.example/open.json", "1", headers=CORS),
        file("https://private.example/closed.json", "2"),
        file("https://api.curious.example/own.json", "3"),
        file("https://curious.example/", "<p>a"),
    )
    read = "(url) => fetch(url).then((r) => r.ok ? r.json() : r.status, () => 'refused')"
    page = reader.open("https://curious.example/")
    urls = [f"https://private.example/{name}.json" for name in ("open", "closed", "missing")]
    urls.append("https://api.curious.example/own.json")
    assert [page.evaluate(read, url) for url in urls] == [1, "refused", 404, 3]
